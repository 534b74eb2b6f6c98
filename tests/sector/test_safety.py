import numpy as np
import pytest

from mifi.sector.flights import fly, record
from mifi.sector.safety import SafetyMonitor
from mifi.sector.scenarios import Stream
from mifi.spec import SIMULATORS, Task
from tests.sector.flying import dodge, one_scenario, started

FAR = (200, 0, 90, 200)


def watch(task, aircraft, actions):
    batch = started(task, one_scenario(*aircraft, FAR), "lofi")
    monitor = SafetyMonitor(batch.locate(0)[0], task.separation_nm)
    for action in actions:
        batch.step([action])
        monitor.update()
    return monitor, batch.totals()


def test_a_pass_between_two_steps_is_one_loss_at_its_true_distance():
    task = Task(observed_aircraft=1, step_seconds=60, episode_steps=4)
    # They close by 13 NM a step, and are abeam half way through the second.
    monitor, totals = watch(task, [(0, 0, 0, 200), (1.5, 19.5, 180, 200)], [(0, 0)] * 4)
    assert totals.intrusion_steps == 0
    assert monitor.losses == 1
    assert monitor.closest_approach_nm() == pytest.approx(1.5)


def test_each_entry_counts_once_and_so_does_a_start_inside():
    task = Task(observed_aircraft=1, max_heading_change_deg=90)
    abreast = [(0, 0, 0, 200), (4, 0, 0, 200)]
    assert watch(task, abreast, [])[0].losses == 1
    monitor, totals = watch(task, abreast, [(0, 0)] * 20)
    assert (monitor.losses, totals.intrusion_steps) == (1, 20)
    out_and_back = [(-0.4, 0), *[(0, 0)] * 5, (0.8, 0), *[(0, 0)] * 8]
    assert watch(task, abreast, out_and_back)[0].losses == 2


def test_extra_distance_is_the_detour():
    task = Task(observed_aircraft=1, max_heading_change_deg=90)
    monitor, _ = watch(task, [(0, 0, 0, 200)], [(1, 0), *[(0, 0)] * 19])
    east_nm = 200 * 100 / 1852
    detour_nm = east_nm + np.hypot(east_nm, 300) - 300
    assert monitor.extra_distance_nm() == pytest.approx(detour_nm, abs=1e-3)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_the_figures_agree_with_each_other_and_with_the_replay(simulator):
    task, scenarios = Task(), (Stream.VALIDATION, 0)
    assert not fly("straight", task, simulator, *scenarios, 40).extra_distance_nm.any()
    results = fly(dodge, task, simulator, *scenarios, 40)
    lost = results.losses_of_separation > 0
    assert 0 < lost.sum() < 40
    assert np.array_equal(lost, results.closest_approach_nm < task.separation_nm)
    assert lost[results.intrusion_steps > 0].all()

    worst = int(results.losses_of_separation.argmax())
    replay = record(dodge, task, simulator, *scenarios, worst)
    inside = [set(frame.intruders) for frame in replay.frames]
    entries = sum(len(now - before) for before, now in zip([set(), *inside], inside, strict=False))
    assert replay.losses_of_separation == results.losses_of_separation[worst] == entries
    sampled_nm = min(frame.nearest_nm for frame in replay.frames)
    assert sampled_nm - 0.3 < replay.closest_approach_nm <= sampled_nm + 1e-3
    path_nm = np.array([(frame.x_nm[0], frame.y_nm[0]) for frame in replay.frames])
    flown_nm = np.hypot(*np.diff(path_nm, axis=0).T).sum()
    detour_nm = flown_nm + np.hypot(*(replay.goal_nm - path_nm[-1])) - task.goal_distance_nm
    assert replay.extra_distance_nm == pytest.approx(detour_nm, abs=0.05)
