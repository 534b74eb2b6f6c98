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

from mifi.spec import parse_spec
from mifi_backend.features.exchange.sheets import episodes_csv
from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.features.studies.summary import read_summary
from mifi_backend.queue import control
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.tables import Generation, Job, Run, State, Study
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
PAUSED = [
    {"name": "Paused, off-policy", "total_steps": 2400, "variants": VARIANTS},
    {"name": "Paused, on-policy", "total_steps": 9600, "algorithms": ["PPO"]},
    {"name": "Paused, stock SB3", "total_steps": 800, "engine": "sb3", "lofi_percent": [50]},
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
            lines = "".join(episodes_csv(store.engine, study.id)).splitlines()
            episodes = "".join(",".join(line.split(",")[:EPISODE_FACTS]) + "\n" for line in lines)
            results = [run.model_dump(include=RUN_FACTS) for run in list_runs(connection, study.id)]
    return {"state": study.state, "episodes": episodes, "results": results}


def fill(store):
    attentive = store.settings.model_copy(update={"checkpoint_seconds": 0.1})
    with started(attentive, "worker", "--workers", 1) as workers:
        finished = Watch(store, launch(store, **COMMON, name="Finished", algorithms=["PPO", "SAC"]))
        finished.until_state(State.FINISHED)
        replay_id = request_replay(store, finished.study_id, ReplayRequest(run_id=1))
        wait_for(lambda: rows(store, Job, id=replay_id, state=State.FINISHED), "the replay")
        evolved = HIERARCHY | {"name": "Finished, hierarchy", "generations": 10}
        Watch(store, control.launch_study(store, parse_spec(evolved))).until_state(State.FINISHED)
        evolving = HIERARCHY | {"name": "Paused, hierarchy", "modes": ["hierarchy"]}
        for values in [*(TINY | COMMON | changes for changes in PAUSED), evolving, SEARCH]:
            watch = Watch(store, control.launch_study(store, parse_spec(values)))
            watch.until(lambda watch=watch: watch.episodes >= 8, "some training")
            control.pause_study(store, watch.study_id)
            watch.until_state(State.PAUSED)
            assert not watch.runs[0].weights_path, "it was paused too late; run this again"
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
        with closing(Store(settings)) as store:
            migrate(store)
            fill(store)
            shutil.copytree(settings.home / "artifacts", packed / "artifacts")
            (packed / "facts.json").write_text(json.dumps(facts(store)))
        with closing(sqlite3.connect(settings.home / "mifi.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(packed / "mifi.sqlite")])
        print(shutil.make_archive(target, "zip", packed))


if __name__ == "__main__":
    main()
