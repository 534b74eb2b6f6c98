"""Environments that misbehave, and the processes that hold them."""

import subprocess
import sys
import time

import psutil
import pytest

from mifi.core.episodes import SimulatorError
from mifi.spec import open_spec
from mifi.spec.checking import check_spec
from mifi.spec.cohorts import plan_cohorts
from tests.tasks.studies import begin, constant, gymnasium_task, scores, simulator, study

ANYWHERE = {
    "raise": "failed in step with KeyError: 'no such runway'",
    "sleep": "hung in step for 0.5 s",
    "spin": "hung in step for 0.5 s",
    "exit": "failed in step with SystemExit: 3",
    "nan": "gave an observation that is NaN",
    "infinite reward": "gave a reward that is NaN or infinite",
    "shape": "failed in giving an observation",
}
IN_A_PROCESS = {"die": "its process exited with code 3", "spin natively": "hung in step"}


def environment_processes(parent=None):
    forked = psutil.Process(parent).children(recursive=True)
    servers = {each.pid for each in forked if "hosted.server" in " ".join(command_of(each))}
    return [each for each in forked if each.pid in servers and each.ppid() in servers]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("fault", "shared"),
    [(fault, True) for fault in ANYWHERE] + [(fault, False) for fault in ANYWHERE | IN_A_PROCESS],
)
def test_a_fault_names_its_environment_and_leaves_no_process(fault, shared):
    hangs = fault.startswith(("sleep", "spin"))
    task = gymnasium_task(shared_process=shared, timeout_seconds=0.5 if hangs else 60)
    with pytest.raises(SimulatorError) as raised:
        scores(task, simulator("Faulty-v0", fault=fault), constant(0))
    assert str(raised.value).startswith(f'Faulty-v0(fault="{fault}") ')
    assert (ANYWHERE | IN_A_PROCESS)[fault] in str(raised.value)
    assert environment_processes() == []


def test_processes_start_when_needed_and_step_side_by_side(tmp_path):
    with gymnasium_task().open(simulator("Meeting-v0", folder=str(tmp_path)), 50) as opened:
        assert environment_processes() == []
        rows, observations = begin(opened, [7, 40])
        assert len(environment_processes()) == 2
        assert opened.step(rows, opened.ask(constant(0), observations)).rewards.sum() == 2
    assert environment_processes() == []


def test_a_cohort_is_planned_within_the_limit_of_processes():
    fields = {"low_fidelity": "Faulty-v0", "n_envs": 16, "seeds": [1, 2]}
    checked = check_spec(study("Faulty-v0", {"max_episode_steps": 5}, **fields))
    spec = open_spec(checked.spec, checked.descriptions)
    assert spec.description.environment_bytes > 2**20
    cohorts = plan_cohorts(spec, spec.runs(), 1, 2**40, gpu=False)
    assert 1 < max(map(len, cohorts)) <= 4
    opened = gymnasium_task().open(simulator("Faulty-v0"), 65)
    with opened, pytest.raises(SimulatorError, match="over 64 processes"):
        begin(opened, range(65))


SCRIPT = """
import sys
import gymnasium
from mifi.core.plugins import load_plugins
from mifi.core.simulator import Simulator
from mifi.core.streams import Stream
from mifi.spec.tasks import read_task

load_plugins()
from workshop import Faulty

class Mine(Faulty):
    pass

gymnasium.register("Mine-v0", Mine, max_episode_steps=5)
for fault in ("print", "spin natively"):
    mine = Simulator(name="Mine-v0", parameters={"fault": fault, "pid_file": sys.argv[1] + fault})
    found = read_task({"name": "gymnasium"}).evaluate(lambda x: x, mine, Stream(0), 0, range(1))
    print(found["reward"], flush=True)
"""


def test_a_scripts_own_environment_prints_to_the_log_and_dies_with_it(tmp_path):
    pid_file, output, log = (tmp_path / name for name in ("spin natively", "output", "log"))
    (script := tmp_path / "script.py").write_text(SCRIPT)
    with output.open("w") as stdout, log.open("w") as stderr:
        command = [sys.executable, script, f"{tmp_path}/"]
        parent = subprocess.Popen(command, stdout=stdout, stderr=stderr)
    try:
        eventually(lambda: pid_file.exists() or parent.poll() is not None)
        assert len(environment_processes(parent.pid)) == 1, log.read_text()[-2000:]
        offspring = psutil.Process(parent.pid).children(recursive=True)
    finally:
        parent.kill()
        parent.wait()
    eventually(lambda: not any(map(command_of, offspring)))
    assert output.read_text() == "[5.]\n"
    assert log.read_text().count("cleared to land") == 10_000
