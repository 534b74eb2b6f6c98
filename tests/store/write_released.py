"""Write this version's store, which every later version must open: `test_released.py` checks.

Run `python -m tests.store.write_released` once for a release. Never change an earlier one's file.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from mifi.core.scenario_sets import ScenarioSet, WrittenScenario
from mifi.spec import parse_spec
from mifi_backend.features.exchange.sheets import as_csv, episode_sheet
from mifi_backend.features.library.editing import StudyChanges, edit_study
from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.features.sharing.links import LinkRequest, make_link
from mifi_backend.features.stress.jobs import StressRequest, request_stress_test
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.features.studies.summary import read_summary
from mifi_backend.queue import control
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.tables import Generation, Job, Run, State, Study
from tests.scenario_sets.files import airspace_scenario
from tests.support.gate import gated
from tests.support.jobs import launch, rows
from tests.support.lab import TINY, started, wait_for
from tests.support.servers import local_settings
from tests.support.watching import Watch

RELEASED = Path(__file__).with_name("released")
RUN_FACTS = {"id", "state", "episodes", "eval_reward", "transfer_penalty", "train_seconds"}
EPISODE_FACTS = 11
"""The columns of `episodes.csv` that every release has."""
SMALL = {"batch_size": 16, "policy_kwargs": {"net_arch": [16]}}
COMMON = {
    "seeds": [1],
    "hyperparameters": {"SAC": SMALL, "PPO": SMALL | {"n_steps": 24, "n_epochs": 4}},
}
HIERARCHY = {
    "kind": "hierarchy",
    "seeds": [1],
    "population": 6,
    "lofi_generations": 20,
    "eval_starts": 3,
    "noise_offsets": [2],
}
VARIANTS = {"flushed": {"keep_buffer": False}, "mixed": {"schedule": "interleave"}}
SEARCH = {key: (TINY | COMMON)[key] for key in ("n_envs", "task", "seeds", "hyperparameters")} | {
    "kind": "search",
    "name": "Paused, search",
    "trials": 2,
    "total_steps": 1600,
    "validation_episodes": 4,
    "space": {"tau": {"low": 0.01, "high": 0.1}},
}
SET_ENCODER = {"encoder": "set", "encoder_arch": [8], "net_arch": [8]}
ROUTES = ScenarioSet.of(
    "routes", [WrittenScenario("json", airspace_scenario(goal)) for goal in (52.2, 52.3)]
)
AIRSPACE = {
    "task": {"name": "airspace", "aircraft": 2, "training_seconds": 100},
    "lofi_percent": [50],
    "total_steps": 2400,
    "eval_scenarios": ROUTES,
    "eval_episodes": 2,
    "validation_episodes": 1,
    "hyperparameters": {"SAC": SMALL | {"train_freq": 20, "policy_kwargs": SET_ENCODER}},
}
CART_POLE = {
    "task": {"name": "gymnasium"},
    "low_fidelity": {"name": "CartPole-v1", "parameters": {"sutton_barto_reward": True}},
    "high_fidelity": "CartPole-v1",
    "algorithms": ["PPO"],
    "total_steps": 2400,
    "final_policy": "best",
    "validation_episodes": 2,
}
METHODS = {
    "calibrated": {"low_fidelity": {"name": "lofi", "calibrate": {"delay_seconds": [0, 20]}}},
    "adaptive": {"schedule": "adaptive"},
    "on conflict": {"lofi_percent": [100], "schedule": "on_conflict"},
}
FEWER_STEPS = {
    "algorithms": ["PPO"],
    "lofi_percent": [75],
    "total_steps": 640,
    "calibration_episodes": 3,
    "validation_episodes": 2,
    "variants": METHODS,
}
PAUSED = [
    {"name": "Paused, off-policy", "total_steps": 640, "variants": VARIANTS},
    {"name": "Paused, on-policy"} | CART_POLE,
    {"name": "Paused, stock SB3", "total_steps": 480, "engine": "sb3", "lofi_percent": [50]},
    {"name": "Paused, airspace"} | AIRSPACE,
    {"name": "Paused, fewer steps"} | FEWER_STEPS,
]


def facts(store):
    """What a user could read from the store, by study."""
    return {study.name: _facts_of(store, study) for study in rows(store, Study)}


def as_recorded(value):
    """Facts without the generation of convergence, which each release derives for itself."""
    if isinstance(value, dict):
        return {
            key: as_recorded(own) for key, own in value.items() if key != "converged_generation"
        }
    return list(map(as_recorded, value)) if isinstance(value, list) else value


def _facts_of(store, study):
    with store.engine.connect() as connection:
        if study.spec["kind"] == "hierarchy":
            runs = rows(store, Run, study_id=study.id)
            generations = [row for run in runs for row in rows(store, Generation, run_id=run.id)]
            episodes = "\n".join(
                json.dumps(row.model_dump(), sort_keys=True) for row in generations
            )
            results = read_summary(connection, study.id).model_dump(mode="json")["cells"]
        else:
            lines = "".join(as_csv(episode_sheet(store.engine, study.id))).splitlines()
            episodes = "".join(",".join(line.split(",")[:EPISODE_FACTS]) + "\n" for line in lines)
            results = [run.model_dump(include=RUN_FACTS) for run in list_runs(connection, study.id)]
    return {"state": study.state, "episodes": episodes, "results": results}


def _finish(store, study_id):
    Watch(store, study_id).until_state(State.FINISHED)
    return study_id


def _await_job(store, job_id):
    wait_for(lambda: rows(store, Job, id=job_id, state=State.FINISHED), f"job {job_id}")


def _add_finished(store):
    first = _finish(store, launch(store, **COMMON, name="Finished", algorithms=["PPO", "SAC"]))
    _await_job(store, request_replay(store, first, ReplayRequest(run_id=1)))
    evolved = HIERARCHY | {"name": "Finished, hierarchy", "generations": 10}
    _finish(store, control.launch_study(store, parse_spec(evolved)))

    kept = _finish(store, launch(store, **COMMON, name="Finished, extended", total_steps=320))
    control.extend_study(store, kept, 160)
    run_id = Watch(store, _finish(store, kept)).runs[0].id
    sweeps = StressRequest(run_id=run_id, density_factor=[], separation_nm=[], wind_kt=[20])
    _await_job(store, request_stress_test(store, kept, sweeps))
    edit_study(store, kept, StudyChanges(tags=["kept"], notes="For the paper.", priority=1))
    make_link(store, kept, LinkRequest(label="Reviewer"), "http://127.0.0.1")


def _add_paused(store):
    evolving = HIERARCHY | {"name": "Paused, hierarchy", "modes": ["hierarchy"]}
    for values in [*(TINY | COMMON | changes for changes in PAUSED), evolving, SEARCH]:
        watch = Watch(store, control.launch_study(store, parse_spec(values)))
        watch.until(lambda watch=watch: watch.episodes >= 8, "some training")
        control.pause_study(store, watch.study_id)
        watch.until_state(State.PAUSED)
        assert not any(run.weights_path for run in watch.runs), f"{values['name']} ended too soon"


def fill(store, gate):
    with started(store.settings, "worker", "--workers", 1) as workers:
        _add_finished(store)
        gate.close()
        _add_paused(store)
        workers.process.terminate()
        workers.wait_until_gone()


def new_release(folder):
    """Where this version's zip goes, without its suffix."""
    target = folder / version("mifi-lab")
    if Path(f"{target}.zip").exists():
        raise SystemExit(f"{target}.zip exists. Raise the version, and run `make install`.")
    return target


def main():
    target = new_release(RELEASED)
    with tempfile.TemporaryDirectory() as folder:
        settings, packed = local_settings(Path(folder)), Path(folder, "packed")
        with closing(Store(settings)) as store, gated(Path(folder)) as gate:
            migrate(store)
            fill(store, gate)
            shutil.copytree(settings.home / "artifacts", packed / "artifacts")
            (packed / "facts.json").write_text(json.dumps(facts(store)))
        with closing(sqlite3.connect(settings.home / "mifi.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(packed / "mifi.sqlite")])
        print(shutil.make_archive(target, "zip", packed))


if __name__ == "__main__":
    main()
