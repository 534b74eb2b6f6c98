import csv
import io
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import update

from mifi.spec import SpecError
from mifi_backend.features.exchange import from_logs, staging
from mifi_backend.features.studies.queries import list_studies
from mifi_backend.queue.control import delete_study
from mifi_backend.store import trash
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import Trash
from tests.exchange.labs import contents, export, import_path, summary_of
from tests.formats.log_files import (
    GYM_NAME,
    gym_log,
    monitor_log,
    phase_path,
    rewards,
    run_rewards,
    write,
    write_experiments,
)
from tests.support.lab import environment


@pytest.fixture
def logs(tmp_path):
    return write_experiments(tmp_path / "experiments", ["SAC"], [0, 50], [1, 2], episodes=300)


def episodes_in(store, study_id):
    return list(csv.DictReader(io.StringIO(export(store, study_id, "csv").decode())))


def make_trash_due(store):
    with store.write() as session:
        session.exec(update(Trash).values(due_at=datetime(2000, 1, 1, tzinfo=UTC)))


def test_an_experiment_folder_gives_its_episodes_penalties_and_times(store, logs, monkeypatch):
    monkeypatch.setattr(from_logs, "CHUNK_EPISODES", 128)
    imported = import_path(store, logs)
    assert (imported.name, imported.duplicate) == ("experiments", False)
    assert len(imported.origin.files) == 2 * 4

    rows = episodes_in(store, imported.id)
    own = [row for row in rows if (row["lofi_percent"], row["seed"]) == ("50", "2")]
    assert len(rows) == 1200
    assert [float(row["reward"]) for row in own] == run_rewards(300, "SAC", 50, 2)
    assert [int(row["step"]) for row in own] == list(range(150, 45_001, 150))
    assert [row["simulator"] for row in own] == ["lofi"] * 150 + ["bluesky"] * 150
    assert {row["intrusion_steps"] + row["mean_drift_rad"] for row in rows} == {""}

    pure, mixed = summary_of(store, imported.id)["cells"]
    runs = np.array([run_rewards(300, "SAC", 50, seed) for seed in (1, 2)])
    penalty = runs[:, 150:250].mean() - runs[:, 50:150].mean()
    assert mixed["transfer_penalty"]["mean"] == pytest.approx(penalty)
    assert (pure["train_seconds"]["mean"], mixed["train_seconds"]["mean"]) == (600, 375)
    assert pure["transfer_penalty"] is pure["eval_reward"] is mixed["eval_reward"] is None


def test_what_a_log_does_not_say_is_absent_unless_it_is_given(store, tmp_path):
    path = write(tmp_path / "logs/monitor.csv", monitor_log([(-1.5, 20, 0.5)]))
    study_id = import_path(store, path).id
    assert export(store, study_id, "csv").endswith(b",,,,base,0,20,,-1.5,,,20\n")
    delete_study(store, study_id)

    imported = import_path(store, path, algorithm="tqc", seed=3, lofi_percent=40, name="Mine")
    assert export(store, imported.id, "csv").endswith(b",TQC,40,3,base,0,20,,-1.5,,,20\n")
    (cell,) = summary_of(store, imported.id)["cells"]
    assert (imported.name, cell["algorithm"], cell["transfer_penalty"]) == ("Mine", "TQC", None)


def test_the_same_logs_are_imported_once(sqlite_store, logs, tmp_path):
    first = import_path(sqlite_store, logs)
    before = contents(sqlite_store)
    saved = shutil.copytree(logs, tmp_path / "saved")
    for path in saved.rglob("*.csv"):
        rounded = re.sub(r"-\d+\.\d+", lambda m: f"{float(m[0]):.9g}", path.read_text())
        write(path, "\ufeff" + rounded.replace(",", ";").replace(".", ","))
    packed = shutil.make_archive(tmp_path / "packed", "zip", logs)
    for copy in (logs, saved, tmp_path / packed):
        again = import_path(sqlite_store, copy, name="Another name")
        assert (again.id, again.duplicate, again.name) == (first.id, True, first.name)
    assert contents(sqlite_store) == before

    changed = phase_path(logs / "ATC_RL.2", "HiFi", "SAC", 50.0)
    write(changed, re.sub(r"(?m)^(300,2,).*", r"\1-1.0", changed.read_text()))
    assert not import_path(sqlite_store, logs).duplicate


def test_one_changed_value_in_a_long_log_makes_a_new_study(sqlite_store, tmp_path):
    earlier = [(-1310.25, 200, float(episode)) for episode in range(1, 100_000)]

    def is_duplicate(last_reward):
        text = monitor_log([*earlier, (last_reward, 200, 100_000.0)])
        return import_path(sqlite_store, write(tmp_path / "monitor.csv", text)).duplicate

    assert not is_duplicate(-1007.123456)
    assert is_duplicate(-1007.12346)
    assert not is_duplicate(-1007.623456)


@pytest.mark.parametrize("changed", ["-1.5,20,0.5,1", "-1.5,20,0.7,0"])
def test_logs_that_differ_only_in_intrusions_or_time_are_not_the_same(store, tmp_path, changed):
    for line in ("-1.5,20,0.5,0", changed):
        path = write(tmp_path / "monitor.csv", f"r,l,t,total_intrusions\n{line}\n")
        assert not import_path(store, path).duplicate


def test_a_renamed_log_is_known_until_its_study_is_deleted(sqlite_store, tmp_path):
    text = gym_log(rewards(5))
    first = import_path(sqlite_store, write(tmp_path / GYM_NAME, text))
    assert import_path(sqlite_store, write(tmp_path / "copy.csv", text)).duplicate
    delete_study(sqlite_store, first.id)
    assert contents(sqlite_store) == {"trash": 1}
    assert not import_path(sqlite_store, tmp_path / "copy.csv").duplicate


def test_two_imports_at_once_make_one_study(store, logs, monkeypatch):
    both_are_writing, publish = threading.Barrier(2, timeout=120), staging.Staging.publish

    def publish_together(*arguments):
        both_are_writing.wait()
        return publish(*arguments)

    monkeypatch.setattr(staging.Staging, "publish", publish_together)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(import_path, [store] * 2, [logs] * 2)
    assert (one.id, one.duplicate) == (other.id, not other.duplicate)
    left = contents(store)
    assert (left["study"], left["run"], left["episode"], left["files"]) == (1, 4, 1200, 1)


def test_a_bad_line_in_the_last_file_stores_nothing(sqlite_store, logs):
    path = phase_path(logs / "ATC_RL.2", "HiFi", "SAC", 50.0)
    write(path, path.read_text() + "22650,151,none\n")
    with pytest.raises(
        SpecError, match=r"ATC_RL\.2/HiFi-SAC/SAC_50\.0/logs/results\.csv, line 152"
    ):
        import_path(sqlite_store, logs)
    assert contents(sqlite_store) == {}


KILLED = """
import os, sys
from mifi_backend.cli import main
from mifi_backend.features.exchange import from_logs
write = from_logs._write_run
def write_or_die(staging, run_id, run):
    write(staging, run_id, run)
    if run_id == 2:
        os._exit(9)
from_logs._write_run = write_or_die
main()
"""


def test_a_killed_import_shows_nothing_and_is_swept_up(sqlite_store, logs):
    command = [sys.executable, "-c", KILLED, "import", logs]
    assert subprocess.run(command, env=environment(sqlite_store.settings)).returncode == 9
    assert contents(sqlite_store)["episode"] == 600
    with sqlite_store.engine.connect() as connection:
        assert list_studies(connection) == []
    study_id = import_path(sqlite_store, logs).id

    make_trash_due(sqlite_store)
    trash.empty_due(sqlite_store)
    left = contents(sqlite_store)
    assert (left["run"], left["episode"], left.get("trash")) == (4, 1200, None)
    assert len(episodes_in(sqlite_store, study_id)) == 1200


def test_an_import_that_was_taken_for_dead_is_undone(store, logs, monkeypatch):
    write_run = from_logs._write_run

    def write_and_stall(*arguments):
        write_run(*arguments)
        make_trash_due(store)  # which shows, too, that others can write meanwhile

    monkeypatch.setattr(from_logs, "_write_run", write_and_stall)
    with pytest.raises(ConflictError, match="stood still"):
        import_path(store, logs)
    assert contents(store) == {}
