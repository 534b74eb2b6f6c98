"""Scenarios, routes, observations, rewards and baselines."""

import numpy as np
import pytest
from matplotlib.path import Path

from mifi.core.simulator import Simulator
from mifi.core.streams import Starts, Stream
from mifi.tasks.airspace.episodes import Episodes
from mifi.tasks.airspace.flights import fly
from mifi.tasks.airspace.generation import generate
from mifi.tasks.airspace.packing import Scenarios
from mifi.tasks.airspace.recording import record
from mifi.tasks.airspace.task import AirspaceTask
from tests.airspace.flying import EVENTFUL, box, point, restless, scenario

TASK, TWIN = AirspaceTask(), Simulator(name="twin")
NORTHWARDS = ((0, -30), (0, 30))


def in_nm(points):
    return (np.array(points) - point(0, 0))[..., ::-1] * [60 * np.cos(np.radians(52)), 60]


def first_seen(task, given):
    episodes, rows = Episodes.begun(task, "twin", Scenarios.of([given]))
    return dict(zip(task.layout.names, episodes.observations(rows)[0, 0], strict=True))


def test_drawn_scenarios_keep_the_competitions_rules():
    drawn = generate(AirspaceTask(aircraft=40), Stream.VALIDATION, 0, range(20))
    for each in map(drawn.unpack, range(20)):
        (x, y), areas = in_nm(each.sector).T, [in_nm(area.vertices) for area in each.obstacles]
        assert np.hypot(x, y) == pytest.approx(np.sqrt(23_000 / np.pi))
        assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 >= 15_000
        assert [3 <= len(area) <= 8 for area in areas] == [True] * 5
        starts, goals = in_nm([(one.start, one.goal) for one in each.agents]).swapaxes(0, 1)
        assert Path(in_nm(each.sector)).contains_points(np.vstack([*areas, starts, goals])).all()
        assert np.hypot(*(goals - starts).T) * 1.852 == pytest.approx([135] * 40, abs=35)
        assert (np.linalg.norm(starts[:, None] - starts, axis=2) + 10 * np.eye(40)).min() >= 10


def test_straight_flight_scores_as_on_the_competitions_scenarios():
    scores = TASK.evaluate("straight", TWIN, Stream.VALIDATION, 0, range(200))
    published = {"flight_time": 847.7, "intrusion_events": 0.877, "restricted_area_events": 0.799}
    for name, mean in published.items():
        assert abs(scores[name].mean() - mean) < 3.3 * scores[name].std() / np.sqrt(200), name
    assert scores["waypoint_reached"].all()
    assert not scores["sector_exit_events"].any()


def test_a_flights_scores_do_not_depend_on_the_scenarios_beside_it():
    small = scenario([NORTHWARDS])
    alone, both = (fly(restless, TASK, "twin", each) for each in ([small], [EVENTFUL, small]))
    for name, values in both.items():
        np.testing.assert_array_equal(values[1], [alone[name][0, 0], *[np.nan] * 3])


def test_a_mirrored_scenario_is_seen_and_rewarded_as_the_mirror_says():
    task = AirspaceTask(timeout_penalty=1)
    mirror, drawn = task.spaces(TWIN).mirror, generate(task, Stream.VALIDATION, 1, range(4))
    flipped = Scenarios(
        drawn.corner_counts,
        drawn.corners * [-1, 1, 1],
        drawn.aircraft,
        drawn.flights * [-1, 1, -1, 1, -1, 1],
    )
    (one, rows), (other, _) = (Episodes.begun(task, "twin", each) for each in (drawn, flipped))
    for actions in np.random.default_rng(0).uniform(-1, 1, (120, 4, 10, 2)):
        one.step(rows, one.orders_for(rows, actions))
        other.step(rows, other.orders_for(rows, mirror.action(actions)))
        seen = one.observations(rows)
        assert task.spaces(TWIN).observation.contains(np.abs(seen).max((0, 1)))
        np.testing.assert_allclose(mirror.observation(seen), other.observations(rows), atol=1e-5)
        np.testing.assert_allclose(one.rewards.last, other.rewards.last, atol=1e-6)


def test_the_wedges_show_a_spike_that_lies_between_two_rays():
    seen = first_seen(TASK, scenario([NORTHWARDS], [[(0.3, -25), (0.9, -15), (0.7, -15)]]))
    wedges = [seen[f"wedge_{wedge}"] for wedge in range(14)]
    assert wedges == pytest.approx([0] * 7 + [1] + [0] * 6, abs=0.005)  # 5 of 20 NM


def test_a_far_aircraft_on_a_collision_course_comes_before_a_near_one_that_is_not():
    given = scenario([NORTHWARDS, ((-12, -30), (-50, -50)), ((1, 0), (1, -50))])
    assert record("straight", TASK, "lofi", given).tracks[0].moments[0].observed == [2, 1]
    seen = first_seen(TASK, given)
    assert [seen[f"other_{place}_present"] for place in range(5)] == [1, 1, 0, 0, 0]
    assert seen["other_0_route_ahead"] == pytest.approx(-1)
    assert seen["other_0_passes_right"] == pytest.approx(2 * 0.2 / 1.2, abs=0.01)  # by 1 NM


def test_a_route_leads_round_a_pocket_and_a_notch_in_the_sector():
    pocket = [(-12, -10), (-10, 0), (10, 0), (12, -10), (14, 3), (-14, 3)]
    notched = [(-60, -60), (60, -60), (60, 14), (-5, 15), (60, 16), (60, 60), (-60, 60)]
    given = [scenario([NORTHWARDS], [pocket], notched)]
    assert fly("straight", TASK, "twin", given)["events"] == 2
    assert fly("route", AirspaceTask(route_hint=False), "twin", given)["events"] == 2
    scores = fly("route", TASK, "twin", given)
    assert (scores["waypoint_reached"], scores["events"]) == (1, 0)
    assert scores["flight_time"] < 800


def test_an_area_that_no_route_avoids_is_scored_but_not_punished():
    walled = [scenario([NORTHWARDS], [box(-70, 0, 70, 5)])]
    scores = fly("route", TASK, "twin", walled)
    assert (scores["waypoint_reached"], scores["restricted_area_events"]) == (1, 1)
    assert -0.01 < scores["reward"] < 0


def test_each_penalty_takes_what_its_setting_says():
    free = dict.fromkeys(
        ["delay_penalty", "event_penalty", "violation_penalty", "buffer_penalty"], 0
    )
    head_on = [scenario([NORTHWARDS, NORTHWARDS[::-1]])]

    def flown(**penalty):
        scores = fly("straight", AirspaceTask(**free | penalty), "twin", head_on)
        return {name: values[0, 0] for name, values in scores.items()}

    scores = flown(event_penalty=3)
    assert scores["reward"] == -3
    assert flown(violation_penalty=1)["reward"] == pytest.approx(-scores["intrusion_time"] / 10)
    late_seconds = scores["flight_time"] * (1 - 152.4 / 165.6)
    assert flown(delay_penalty=1)["reward"] == pytest.approx(-late_seconds / 10, rel=0.01)
    # A buffer of 5 NM takes as long to cross as the intrusion, and costs half as much.
    buffered = flown(buffer_penalty=1, buffer_nm=5)["reward"]
    assert buffered == pytest.approx(-1.5 * scores["intrusion_time"] / 10, rel=0.05)


@pytest.mark.parametrize(
    ("stream", "penalty", "seconds"),
    [(Stream.TRAINING, 0, 600), (Stream.VALIDATION, 0, 3000), (Stream.EVALUATION, 50, 3000)],
)
def test_only_training_is_cut_short(stream, penalty, seconds):
    task = AirspaceTask(aircraft=1, training_seconds=600, step_seconds=7, timeout_penalty=penalty)
    with task.open(TWIN, 1) as opened:
        opened.reset(row := np.zeros(1, int), Starts(stream, row, row))
        while (last := opened.step(row, np.array([[[1, 0]]], "f"))).ended is None:
            pass
        scores = opened.scores(row)
    assert scores["flight_time"] == (602 if seconds == 600 else 3000)
    assert scores["waypoint_reached"] == 0
    assert (last.terminated, last.truncated) == (bool(penalty), not penalty)
    assert -penalty - 1 < last.rewards <= -penalty


def test_each_baseline_avoids_what_the_one_before_it_does_not():
    given = [
        scenario([NORTHWARDS, ((-30, 1), (30, 0)), ((40, -30), (40, 30))], [box(35, 0, 44, 9)])
    ]
    scores = [fly(name, TASK, "twin", given) for name in TASK.describe(TWIN).baselines]
    assert [each["events"][0].tolist() for each in scores] == [[1, 1, 1], [1, 1, 0], [0, 0, 0]]
    assert all(each["waypoint_reached"].all() for each in scores)
