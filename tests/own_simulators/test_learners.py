"""A plug-in's algorithm and feature extractor, from the API through real workers' children."""

import json
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from mifi_backend.queue.slots import Slot
from mifi_backend.server import running
from mifi_backend.store.tables import Queue
from mifi_worker.runtime.process import Child
from mifi_worker.runtime.worker import JobTaker
from tests.api.support import ok
from tests.support.plugins import LEARNERS, require_package
from tests.support.servers import http_client

STUDY = {
    "algorithms": ["TQC", "A2C"],
    "lofi_percent": [0, 50],
    "seeds": [1],
    "total_steps": 120,
    "eval_episodes": 2,
    "eval_every": 60,
    "high_fidelity": "twin",
    "keep_buffer": False,
    "task": {"episode_steps": 10},
    "hyperparameters": {
        "TQC": {
            "batch_size": 8,
            "learning_starts": 10,
            "train_freq": 10,
            "policy_kwargs": {"net_arch": [8]},
        },
        "A2C": {"policy_kwargs": {"net_arch": [8], "features_extractor_class": "Squeeze"}},
    },
}


@pytest.fixture
def lab(sqlite_store, monkeypatch):
    require_package("sb3_contrib")
    monkeypatch.setenv("MIFI_PLUGINS", LEARNERS)
    child = Child(sqlite_store.settings)

    def work(queue=Queue.SHORT):
        """One child serves both queues, so that torch and BlueSky start once."""
        taker = JobTaker(sqlite_store, Slot(queue=queue))
        taker._child = child
        taker.take_jobs()

    with (
        running(sqlite_store.settings) as url,
        http_client(url) as site,
        http_client(f"{url}/api") as api,
    ):
        yield SimpleNamespace(work=work, site=site, api=api)
    child.kill()


def test_they_get_all_that_the_built_in_ones_do(lab):
    api = lab.api
    study_id = ok(api.post("/studies", json=STUDY), 201)["id"]
    lab.work()
    lab.work(Queue.TRAIN)
    study = f"/studies/{study_id}"
    assert ok(api.get(study))["state"] == "finished", api.get(f"{study}/log").text

    summary = ok(api.get(f"{study}/summary"))
    switched = [cell for cell in summary["cells"] if cell["lofi_percent"]]
    assert [cell["algorithm"] for cell in switched] == ["A2C", "TQC"]
    assert all(cell["fidelity_gap"] and cell["train_seconds"] for cell in switched)
    heatmap = ok(api.get(f"{study}/figures/eval_reward"))["data"]
    assert [trace["uid"] for trace in heatmap[:2]] == ["On-policy", "Off-policy"]
    robustness = ok(api.get(f"{study}/statistics"))["verdicts"][2]
    assert robustness["findings"][0]["n"] == 1
    assert "buffer" in api.get(f"{study}/figures/lofi_share.csv").text

    run = next(run for run in ok(api.get(f"{study}/runs")) if run["algorithm"] == "TQC")
    (attempt,) = ok(api.get(f"/runs/{run['id']}"))["provenance"]["attempts"]
    assert attempt["plugins"]["learners.py"].startswith("sha256:")
    assert attempt["plugins"]["sb3_contrib"] == version("sb3_contrib")
    replay = ok(api.post(f"{study}/replays", json={"run_id": run["id"]}))
    sweeps = {"density_factor": [2], "separation_nm": [], "wind_kt": []}
    stress = ok(api.post(f"{study}/stress-tests", json={"run_id": run["id"], **sweeps}))
    lab.work()
    assert ok(api.get(f"/replays/{replay['id']}"))["state"] == "finished"
    assert ok(api.get(f"/stress-tests/{stress['id']}"))["state"] == "finished"

    archive = {"file": ("study.zip", api.get(f"{study}/archive.zip").content)}
    assert api.delete(study).is_success
    study = f"/studies/{ok(api.post('/imports', files=archive), 201)['id']}"
    assert json.dumps(ok(api.get(f"{study}/summary"))["cells"]).count("TQC") == 2
    for tab in ("", "/heatmaps", "/statistics", "/runs", "/export"):
        assert lab.site.get(f"{study}{tab}").is_success, tab
