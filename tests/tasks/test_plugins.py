import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from mifi.core import plugins
from mifi.core.plugins import load_plugins, plugin_versions
from mifi.core.streams import Stream
from mifi.sector.flights import fly, record
from mifi.spec import SpecError, Task, open_spec, parse_spec
from mifi.spec.checking import check_spec, ready_to_run
from tests.support.plugins import DOCKING_STUDY
from tests.tasks.studies import constant, learnt_reward, refusal, simulator, study, trained


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """On the import path. Each module that is written there leaves a mark when it is imported."""
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        if getattr(sys.modules.get(file.stem), "__file__", None) == str(file):
            del sys.modules[file.stem]


def write_module(folder, name):
    mark = folder / f"{name}.mark"
    note = f"lambda word: print(word, file=open({str(mark)!r}, 'a'), flush=True)"
    source = f"note = {note}\nnote('imported')\nsetup = lambda: note('called')\n"
    (folder / f"{name}.py").write_text(source)
    return mark


def test_each_form_of_plugin_is_loaded_once(folder, monkeypatch):
    marks = [write_module(folder, name) for name in ("plain", "called", "by_path", "installed")]
    (info := folder / "installed-1.2.dist-info").mkdir()
    (info / "METADATA").write_text("Name: installed\nVersion: 1.2\n")
    (info / "top_level.txt").write_text("installed\n")
    (info / "entry_points.txt").write_text("[mifi.plugins]\nmine = installed:setup\n")
    monkeypatch.setattr(plugins, "_installed", plugins._installed.__wrapped__)
    monkeypatch.setattr(plugins, "_distributions", lambda: {"installed": ["installed"]})
    monkeypatch.setenv("MIFI_PLUGINS", f" plain, called:setup,,{folder}/by_path.py,plain")

    versions = plugin_versions()
    assert list(versions) == ["installed:setup", "plain", "called:setup", "by_path.py"]
    assert versions["installed:setup"].startswith("1.2 sha256:")
    assert not any(mark.exists() for mark in marks)
    assert load_plugins() == load_plugins() == versions
    assert [mark.read_text().split() for mark in marks] == 2 * [
        ["imported"],
        ["imported", "called"],
    ]

    (folder / "by_path.py").write_text("")
    assert {name for name, now in plugin_versions().items() if now != versions[name]} == {
        "by_path.py"
    }
    assert load_plugins() == versions


@pytest.mark.parametrize(
    ("entry", "source", "reason"),
    [
        ("nowhere", None, "No module named 'nowhere'"),
        ("{}/nowhere.py", None, "there is no file"),
        ("{}/broken.py", "raise SystemExit('no licence')", "SystemExit: no licence"),
        ("{}/json.py", "", "another module named json"),
    ],
)
def test_a_broken_plugin_is_named_and_spares_the_sector(entry, source, reason, folder, monkeypatch):
    monkeypatch.setenv("MIFI_PLUGINS", entry := entry.format(folder))
    if source is not None:
        (folder / entry).write_text(source)
    _, message = refusal(study("Pendulum-v1"))
    assert message.startswith(f"the plug-in {entry.rpartition('/')[2]} failed")
    assert reason in message
    assert ready_to_run(spec := parse_spec({})) is spec


@pytest.mark.parametrize(
    ("high", "task", "field"),
    [
        ("unlisted:Pendulum-v1", {}, "high_fidelity"),
        ("unlisted.inner:Pendulum-v1", {}, "high_fidelity"),
        ({"name": "Faulty-v0", "parameters": {"fault": ["unlisted:Env-v0"]}}, {}, "high_fidelity"),
        ({"name": "Pendulum-v1", "parameters": {"id": "unlisted:Env-v0"}}, {}, "high_fidelity"),
        ({"name": "Faulty-v0", "parameters": {"fault": "unlisted:"}}, {}, "high_fidelity"),
        ({"name": "Faulty-v0", "parameters": {"fault": "unlisted:3 D-v0"}}, {}, "high_fidelity"),
        ("Pendulum-v1", {"wrappers": "unlisted:setup"}, "task.wrappers"),
        ("Pendulum-v1", {"wrappers": "unlisted.Wrapper"}, "task.wrappers"),
        ("Pendulum-v1", {"name": "unlisted"}, "task.name"),
        ("unlisted/setup", {"name": "sector"}, "high_fidelity"),
        ("twin", {"name": "sector", "reward": "unlisted:setup"}, "task.reward"),
    ],
)
def test_a_spec_imports_nothing(high, task, field, folder):
    mark = write_module(folder, "unlisted")
    assert refusal(study(high, task))[0] == field
    assert not mark.exists()


SERVER = """
import json, pickle, sys
from mifi.spec import open_spec, parse_spec

launched, checked = pickle.load(sys.stdin.buffer)
before = [open_spec(parse_spec(values).model_dump(mode="json")) for values in launched]
after = [open_spec(each.spec, each.descriptions) for each in checked]
assert all(s.needs_check for s in before) and not any(s.needs_check for s in after)
assert [spec.runs() for spec in before] == [spec.runs() for spec in after]
assert [spec.model_dump(mode="json") for spec in after] == [each.spec for each in checked]
assert not {"docking", "workshop", "pettingzoo", "numba", "torch", "pygame"} & set(sys.modules)
pickle.dump((before, after), sys.stdout.buffer)
"""
SEARCH = {
    "kind": "search",
    "task": {"name": "docking", "time_limit": "20"},
    "low_fidelity": "instant",
    "space": {"gamma": [0.9, 0.99]},
}


def test_a_process_without_the_plugins_keeps_a_spec_for_one_that_has_them():
    variants = {"wide": {"task": {"dock_width": 0.3}}}
    launched = [
        DOCKING_STUDY | {"variants": variants},
        SEARCH,
        {"task": {"name": "gymnasium"}, "high_fidelity": "workshop:GlobalWalk-v0"},
        {"task": {"reward": "calm"}, "low_fidelity": "workshop/stiff", "high_fidelity": "twin"},
    ]
    checked = [check_spec(parse_spec(values)) for values in launched]
    assert json.loads(json.dumps(vars(checked[0]))) == vars(checked[0])
    assert checked[0].plugins["docking.py"].startswith("sha256:")
    given = pickle.dumps((launched, checked))
    server = subprocess.run([sys.executable, "-c", SERVER], input=given, capture_output=True)
    assert server.returncode == 0, server.stderr.decode()
    before, after = pickle.loads(server.stdout)

    assert [check_spec(spec).spec for spec in before] == [each.spec for each in checked]
    assert after[0].variant("wide").description.metrics[0].unit == "l"
    trial = after[1].trial(3, {"gamma": 0.9})
    assert trial.variant("trial-3").description.observation_size == 2
    assert not trial.needs_check
    assert ready_to_run(trial).task.time_limit == 20
    assert after[1].finishing_study(3, {"gamma": 0.9}).high_fidelity.name == "instant"

    weights = trained(before[0], only=[1]).trained[1].weights
    assert learnt_reward(ready_to_run(after[0]), weights) > -8  # standing still earns about -24


@pytest.mark.parametrize(
    ("values", "field"),
    [
        (DOCKING_STUDY | {"task": {"name": "docking", "time_limt": 5}}, "task.time_limt"),
        (DOCKING_STUDY | {"low_fidelity": "lofi"}, "low_fidelity"),
        (SEARCH | {"finish": {"high_fidelity": "bluesky"}}, "finish.high_fidelity"),
    ],
)
def test_what_a_stand_in_lets_through_is_refused_by_the_check(values, field, monkeypatch):
    from mifi.core.registry import TASKS

    with monkeypatch.context() as unloaded:
        unloaded.delitem(TASKS, "docking")
        spec = open_spec(parse_spec(values).model_dump(mode="json"))
    assert refusal(spec)[0] == field


def test_the_sector_needs_no_check_without_plugins():
    assert not parse_spec({"preset": "ablation"}).needs_check
    assert parse_spec({"variants": {"mine": {"task": {"reward": "calm"}}}}).needs_check
    with pytest.raises(SpecError, match="low_fidelity: should be 'lofi'"):
        parse_spec({"low_fidelity": "lofy"})


def flown(pilot, where="lofi", **settings):
    return fly(pilot, Task(episode_steps=40, **settings), where, Stream.VALIDATION, 0, 20)


def test_a_plugins_simulator_flies_with_its_parameters():
    quarter = flown(constant([0.8, 0], 2), simulator("workshop/stiff", share=0.25))
    np.testing.assert_allclose(quarter.reward, flown(constant([0.2, 0], 2)).reward, rtol=1e-5)
    replay = record("planner", Task(episode_steps=2), simulator("workshop/stiff"), Stream(0), 0, 0)
    assert replay.simulator == "workshop/stiff"


def test_a_plugins_reward_replaces_the_sectors():
    turning = constant([3, 0], 2)
    own = flown(turning)
    np.testing.assert_allclose(flown(turning, reward="calm").reward, own.reward - 40, rtol=1e-6)
    parts = own.intrusion_steps + 40 * own.mean_drift_rad
    assert own.intrusion_steps.any()
    np.testing.assert_allclose(flown(turning, reward="tally").reward, parts)
