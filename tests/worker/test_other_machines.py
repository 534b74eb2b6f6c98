"""Two machines that share only Postgres, Redis and an S3 bucket."""

import signal
from contextlib import closing

import httpx

from mifi_backend.store import Store
from mifi_backend.store.tables import Episode, State, Worker
from tests.support.gate import gated
from tests.support.jobs import rows
from tests.support.lab import running_lab, started, wait_for
from tests.support.servers import AUTHORIZATION, cluster_settings, s3_bucket
from tests.support.watching import Watch, spec_file


def test_a_study_interrupted_on_one_machine_ends_on_another(tmp_path, postgres, redis, monkeypatch):
    spec = spec_file(tmp_path, engine="sb3", seeds=[1], lofi_percent=[50], total_steps=2000)
    with s3_bucket(monkeypatch) as url, gated(tmp_path) as gate:
        gate.close()
        here = cluster_settings(tmp_path, postgres, redis, artifacts_url=url)
        there = here.model_copy(update={"home": tmp_path / "there"})
        with closing(Store(here)) as store:
            watch = Watch(store, 1)
            with started(here, "run", spec) as run:
                wait_for(lambda: "Study 1" in run.output(), "the launch")
                watch.until(lambda: watch.episodes, "training")
                run.signal_group(signal.SIGINT)
                assert run.wait_until_gone() == 130
                assert "mifi resume 1" in run.output()
            assert (watch.study.state, rows(store, Worker)) == (State.QUEUED, [])
            saved = watch.episodes
            assert saved == watch.checkpoints[0]["episodes"]["1"] < 100

            worker = ("worker", "--workers", 1, "--queue", "train", "--until-idle")
            with running_lab(here, command="serve") as api, started(there, *worker) as job:
                watch.until(lambda: watch.episodes > saved, "the resume")
                api.kill()
                with running_lab(here, command="serve") as restarted:
                    gate.open()
                    assert job.wait_until_gone() == 0
                    model = httpx.get(
                        f"{restarted.url}/api/runs/1/model.zip",
                        headers=AUTHORIZATION,
                        trust_env=False,
                    )
            assert model.content.startswith(b"PK")
            assert [row.episode for row in rows(store, Episode)] == list(range(100))
            assert watch.study.state == State.FINISHED
            assert (watch.job.attempt, watch.study.rewinds) == (2, 0)
            assert not store.artifacts.names(watch.checkpoint_folder)
    assert not list(tmp_path.rglob("*.safetensors"))
