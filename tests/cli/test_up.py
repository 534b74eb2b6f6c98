import signal
import socket

import pytest

from mifi_backend.store.tables import State, Study, Worker
from tests.support.jobs import launch, rows
from tests.support.lab import mifi, running_lab
from tests.support.watching import ENDLESS, Watch


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_stopping_checkpoints_and_leaves_no_process(sqlite_store, how):
    watch = Watch(sqlite_store, launch(sqlite_store, **ENDLESS))
    settings = sqlite_store.settings.model_copy(update={"checkpoint_seconds": 3600})
    with running_lab(settings, "--workers", 1, "--demo") as lab:
        watch.until(lambda: watch.episodes, "training")
        if how == "Ctrl-C":
            lab.signal_group(signal.SIGINT)
        else:
            lab.process.kill()
        assert lab.wait_until_gone() == (0 if how == "Ctrl-C" else -signal.SIGKILL)
        assert "Traceback" not in lab.output()
    assert (watch.study.state, rows(sqlite_store, Worker)) == (State.QUEUED, [])
    assert set(watch.checkpoints[0]["episodes"].values()) == {watch.episodes}
    assert [study.name for study in rows(sqlite_store, Study)] == ["Tiny"]


def test_the_demo_is_queued_the_address_printed_and_a_second_lab_refused(sqlite_store):
    with running_lab(sqlite_store.settings, "--workers", 0, "--demo") as lab:
        assert lab.url in lab.output()
        second = mifi(sqlite_store.settings, "up", "--port", 0)
        assert (second.returncode, "already running with the home" in second.stderr) == (1, True)
    assert [study.name for study in rows(sqlite_store, Study)] == ["Demo"]


def test_a_busy_port_is_a_clear_error(sqlite_store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = mifi(sqlite_store.settings, "up", "--port", port, "--workers", 1)
    assert result.returncode == 1
    assert f"port {port}: Address already in use" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("command", [("worker", "--until-idle", "--queue", "train"), ("resume", 1)])
def test_no_command_waits_for_a_study_that_is_too_large_for_its_workers(sqlite_store, command):
    launch(sqlite_store)
    small = sqlite_store.settings.model_copy(update={"worker_memory_gb": 0.5})
    result = mifi(small, *command, "--workers", 1)
    assert result.returncode == 1
    assert (
        "study 1 cannot go on. A job needs 0.7 GiB and the largest worker has 0.5" in result.stderr
    )
