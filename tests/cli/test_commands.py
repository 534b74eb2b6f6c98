"""Commands that start no worker, run in this process."""

import json
import logging
import subprocess
import sys
from functools import partial

import pytest

from mifi_backend.store.tables import State, Study
from tests.scenario_sets.files import head_on, meeting, recording, write
from tests.support.jobs import launch, rows, run_states, study_row
from tests.support.lab import invoke
from tests.support.servers import PASSWORD, free_port
from tests.support.watching import spec_file


@pytest.fixture
def cli(sqlite_store):
    return partial(invoke, sqlite_store.settings)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mifi_backend.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "add-seeds" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "sqlalchemy", "pydantic", "celery"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", "--set", "algorithms=DQN"], "algorithms: "),
        (["demo", "--set", "lofi_percent=0,120"], "lofi_percent: "),
        (["demo", "--set", "seeds=1,1"], "seeds: 1 is listed more than once"),
        (["demo", "--set", "total_step=9"], "did you mean total_steps?"),
        (["demo", "--set", "hyperparameters.sac.batch=9"], "hyperparameters.SAC.batch: "),
        (["demo", "--set", "total_steps=10"], "total_steps: is too small"),
        (["dmeo"], "No such file or directory. The presets are demo,"),
        (["/dev/zero"], "over the limit"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_queued(cli, sqlite_store, arguments, cause):
    result = cli("run", *arguments, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert rows(sqlite_store, Study) == []


def test_a_detached_study_is_queued_and_says_that_it_has_no_worker(cli, sqlite_store, tmp_path):
    changes = ("--set", "algorithms=sac", "--set", "total_steps=3e6", "--set", "name=[red]x[/b]")
    result = cli("run", spec_file(tmp_path), *changes, "--detach", "--json")
    assert json.loads(result.stdout)["id"] == 1
    assert "No worker is online" in result.stderr
    assert study_row(sqlite_store, 1).spec["total_steps"] == 3_000_000
    assert "[red]x[/b]" in cli("status").stdout
    assert json.loads(cli("status", "--json").stdout)["studies"][0]["waiting_for_worker"]


def test_studies_are_paused_resumed_extended_cancelled_and_deleted(cli, sqlite_store):
    launch(sqlite_store)
    for arguments, states in [
        (["pause", 1], [State.PAUSED] * 4),
        (["resume", "--detach"], [State.QUEUED] * 4),
        (["add-seeds", 1, 8, 9, "--detach"], [State.QUEUED] * 8),
        (["cancel", "--run", 1], [State.CANCELLED] + [State.QUEUED] * 7),
        (["cancel", 1], [State.CANCELLED] * 8),
    ]:
        assert cli(*arguments).exit_code == 0
        assert run_states(sqlite_store, 1) == states
    assert "was cancelled, so it cannot be paused" in cli("pause", 1).stderr
    assert cli("cancel").exit_code == 2

    assert cli("delete", 1, answer="n\n").exit_code == 1
    assert cli("delete", 1, answer="y\n").exit_code == 0
    gone = cli("status", 1)
    assert (gone.exit_code, gone.stderr) == (1, "Error: There is no study 1.\n")


def test_errors_name_their_cause_and_no_password(cli, postgres, tmp_path):
    database, nowhere = postgres.new_database(), f"127.0.0.1:{free_port()}"
    (file := tmp_path / "file").touch()
    for variables, cause in [
        ({"MIFI_DATABASE_URL": database}, "run `mifi migrate`"),
        ({"MIFI_DATABASE_URL": database.replace("@", "-typo@")}, "authentication failed"),
        ({"MIFI_DATABASE_URL": f"postgres://lab:{PASSWORD}@{nowhere}/x"}, "Connection refused"),
        ({"MIFI_BROKER_URL": f"amqp://lab:{PASSWORD}@{nowhere}"}, "MIFI_BROKER_URL: should be"),
        ({"MIFI_CHECKPOINT_SECONDS": "soon"}, "MIFI_CHECKPOINT_SECONDS: "),
        ({"MIFI_HOME": str(file / "home")}, "Not a directory"),
    ]:
        result = cli("status", **variables)
        assert result.exit_code != 0
        assert cause in result.stderr
        assert PASSWORD not in result.output

    result = cli("run", "demo", MIFI_ARTIFACTS_URL=f"s4://lab:{PASSWORD}@{nowhere}")
    assert f"cannot use the artifacts at s4://lab:***@{nowhere}" in result.stderr


def test_a_logged_traceback_holds_no_password(cli, caplog, monkeypatch):
    def complain(*_):
        logging.getLogger("a.library").error("Tried %s.", PASSWORD, exc_info=ValueError(PASSWORD))

    monkeypatch.setattr("mifi_backend.cli.display.print_overview", complain)
    cli("status", MIFI_BROKER_URL=f"redis://:{PASSWORD}@127.0.0.1:{free_port()}")
    assert "Tried ***.\nValueError: ***" in caplog.text


def test_scenario_sets_are_added_named_in_a_spec_and_removed(cli, sqlite_store, tmp_path):
    files = {"a.scn": head_on(1), "b.scn": "nonsense", "c.csv": recording(*meeting())}
    adding = ["scenarios", "add", *write(tmp_path / "files", files), "--name"]
    added = cli(*adding, "mine", "--max-scenarios", 1).stdout
    assert "The task sector flies 2 of 2 scenarios.\n  b.scn: left out: " in added
    assert cli(*adding, "mine").exit_code == 1
    refused = cli(*adding, "other", "--radius-nm", 1)
    assert (refused.exit_code, "radius_nm: " in refused.stderr) == (2, True)
    assert cli("scenarios", "rename", "mine", "2027").exit_code == 0
    (listed,) = json.loads(cli("scenarios", "list", "--json").stdout)
    assert f"2027@{listed['digest']} holds 2" in cli("scenarios", "show", "2027").stdout

    running = ["run", "demo", "--set", "eval_scenarios=2027", "--detach"]
    assert "b.scn: left out" in cli(*running).stderr
    assert study_row(sqlite_store, 1).spec["eval_episodes"] == 2
    assert cli("scenarios", "remove", "2027").exit_code == 0
    assert "eval_scenarios: there is no scenario set 2027" in cli(*running).stderr
