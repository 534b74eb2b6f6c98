"""A plug-in task whose episodes terminate, from real workers to the API and its exports."""

import io
import zipfile
from contextlib import closing

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mifi_backend.queue import control
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.tables import State
from tests.api.support import ok, rows_of, serving
from tests.support import plugins
from tests.support.gate import gated
from tests.support.lab import started
from tests.support.servers import local_settings
from tests.support.watching import BRISK, Watch

DOCKING = {
    "algorithms": ["PPO"],
    "lofi_percent": [0, 50],
    "seeds": [1, 2],
    "total_steps": 16_000,
    "n_envs": 4,
    "eval_episodes": 4,
    "task": {"name": "docking"},
    "low_fidelity": "instant",
    "high_fidelity": {"name": "sluggish", "parameters": {"lag": 0.8}},
    "hyperparameters": {"PPO": {"n_steps": 64, "policy_kwargs": {"net_arch": [16]}}},
}
UNDISTURBED, DISTURBED = "/api/studies/1", "/api/studies/2"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """With one study that was left alone, and the same one paused and then killed."""
    folder = tmp_path_factory.mktemp("uneven")
    settings = local_settings(folder, plugins=plugins.DOCKING, **BRISK | {"lease_seconds": 60})
    with closing(Store(settings)) as store:
        migrate(store)
        worker = ("worker", "--workers", 1, "--queue", "train")
        with serving(settings) as api, gated(folder) as gate, started(settings, *worker):
            Watch(store, ok(api.post("/api/studies", json=DOCKING), 201)["id"]).until_state(
                State.FINISHED
            )
            gate.close()
            watch = Watch(store, ok(api.post("/api/studies", json=DOCKING), 201)["id"])
            watch.until(lambda: watch.episodes, "its first episodes")
            control.pause_study(store, watch.study_id)
            watch.until_state(State.PAUSED)
            control.resume_study(store, watch.study_id)
            watch.until_unsaved_episodes(attempt=2)
            watch.processes()[1].kill()
            gate.open()
            watch.until_state(State.FINISHED)
            assert watch.job.attempt == 3
            yield api


def results(api, study):
    own = ("id", "run_id", "study_id", "train_seconds", "clock_seconds")
    listed = (ok(api.get(f"{study}/runs")), rows_of(api.get(f"{study}/episodes.csv")))
    drawn = [api.get(f"{study}/figures/{name}.csv").text for name in ("curves", "transfer")]
    return [
        [{k: v for k, v in row.items() if k not in own} for row in rows] for rows in listed
    ], drawn


def test_a_pause_and_a_kill_change_nothing(api):
    assert results(api, DISTURBED) == results(api, UNDISTURBED)


def test_each_run_has_its_own_switch_and_steps(api):
    episodes, runs = rows_of(api.get(f"{DISTURBED}/episodes.csv")), ok(api.get(f"{DISTURBED}/runs"))
    assert len({run["episodes"] for run in runs}) > 1
    for run in runs[2:]:
        own = [row for row in episodes if int(row["run_id"]) == run["id"]]
        switch = [row["simulator"] for row in own].index("sluggish(lag=0.8)")
        rewards = np.array([row["reward"] for row in own], float)
        lofi_steps = sum(int(row["episode_length"]) for row in own[:switch])
        assert (run["switch_episode"], run["hifi_steps"]) == (switch, 16_000 - lofi_steps)
        assert 8000 <= lofi_steps < 8000 + 4 * 30
        penalty = rewards[switch : switch + 100].mean() - rewards[switch - 100 : switch].mean()
        assert run["transfer_penalty"] == pytest.approx(penalty)
        assert run["paired_penalty"] is not None
        low, high = ok(api.get(f"/api/runs/{run['id']}"))["usage"]
        assert (low["steps"], low["episodes"] + high["episodes"]) == (lofi_steps, len(own))
        assert min(low["seconds"], high["seconds"]) > 0


def test_tensorboard_gets_the_mean_at_each_step_where_episodes_end(api, tmp_path):
    zipfile.ZipFile(io.BytesIO(api.get(f"{UNDISTURBED}/tensorboard.zip").content)).extractall(
        tmp_path
    )
    events = EventAccumulator(str(next(tmp_path.glob("*run1")))).Reload()
    own = [row for row in rows_of(api.get(f"{UNDISTURBED}/episodes.csv")) if row["run_id"] == "1"]
    for name in ("reward", "fuel", "episode_length"):
        steps, values = np.array([(row["step"], row[name]) for row in own], float).T
        expected = {step: values[steps == step].mean() for step in steps}
        found = {point.step: point.value for point in events.Scalars(f"episode/{name}")}
        assert found == pytest.approx(expected, rel=1e-6)


def test_its_archive_opens_whole_elsewhere(api, sqlite_store):
    archive = api.get(f"{UNDISTURBED}/archive.zip").content
    with serving(sqlite_store.settings) as other:
        ok(other.post("/api/imports", files={"file": ("study.zip", archive)}), 201)
        assert results(other, UNDISTURBED) == results(api, UNDISTURBED)
