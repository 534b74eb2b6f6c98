"""A worker's child, with the processes that a simulator starts in it."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mifi_backend.queue.leases import claim
from mifi_backend.store.tables import Job
from mifi_worker.runtime import runner
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware
from mifi_worker.runtime.process import Child, CrashError
from tests.support.jobs import join, launch, rows
from tests.support.servers import local_settings, wait_for

BUSY = "import time\nfor _ in range(50): sum(range(400_000)), time.sleep(0.05)"


def start_a_program(link, code):
    return subprocess.Popen([sys.executable, "-c", code]).pid


def wait_for_a_program(link, code):
    return subprocess.run([sys.executable, "-c", code]).returncode


def die(link):
    os._exit(3)


@pytest.fixture
def child(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    yield (started := Child(local_settings(tmp_path, stall_seconds=1)))
    started.kill()


def call(child, function, *arguments):
    return child.call(lambda _: None, function, *arguments)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_child_that_waits_for_a_busy_process_has_not_hung(child):
    assert call(child, wait_for_a_program, BUSY) == 0
    pid = call(child, start_a_program, "import time; time.sleep(1000)")
    with pytest.raises(CrashError, match="hung"):
        call(child, wait_for_a_program, "import time; time.sleep(1000)")
    wait_for(lambda: is_gone(pid), "what it started to end with it")


def test_a_child_that_dies_leaves_no_process_behind_and_the_users_simulator_is_named(
    child, sqlite_store, monkeypatch
):
    pid = call(child, start_a_program, "import time; time.sleep(1000)")
    launch(sqlite_store, high_fidelity="mine/native")
    lease = claim(sqlite_store, join(sqlite_store))
    monkeypatch.setattr(runner, "_work", lambda attempt, _: attempt.call(die))
    runner.run_job(Attempt(lease, child, lambda: False), Hardware())
    (job,) = rows(sqlite_store, Job, id=lease.job.id)
    assert job.crashes == 1
    assert job.log.endswith("exited with code 3; it may have been running mine/native\n")
    wait_for(lambda: is_gone(pid), "what it started to end with it")
