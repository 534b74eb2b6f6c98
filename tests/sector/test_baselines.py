import numpy as np
import pytest
from hypothesis import given, settings

from mifi.sector.conditions import Conditions
from mifi.sector.flights import fly, record
from mifi.sector.scenarios import Stream
from mifi.sector.task import BASELINES
from mifi.spec import Task
from tests.sector.flying import tasks

SCENARIOS = Stream.VALIDATION, 0


def test_the_planner_agrees_with_the_reference():
    """A separate implementation gave −3.3 and 75% conflict-free, over 2,000 scenarios."""
    results = fly("planner", Task(), "twin", *SCENARIOS, 400)
    three_errors = 3 * np.sqrt(1 / 400 + 1 / 2000)
    assert results.reward.std() < 8
    assert results.reward.mean() == pytest.approx(-3.3, abs=results.reward.std() * three_errors)
    conflict_free = np.mean(results.intrusion_steps == 0)
    assert conflict_free == pytest.approx(0.75, abs=np.sqrt(0.75 * 0.25) * three_errors)


@pytest.mark.parametrize(
    ("task", "simulator", "wind_kt"),
    [
        (Task(), "lofi", 0),
        (Task(episode_steps=90), "bluesky", 100),
        (Task(step_seconds=1, episode_steps=300, separation_nm=3), "twin", 0),
        (Task(step_seconds=32, episode_steps=20, max_speed_change_kt=0), "twin", 0),
        (Task(max_heading_change_deg=4, drift_penalty=0, intrusion_penalty=50), "twin", 0),
    ],
)
def test_the_planner_beats_mvp_and_mvp_beats_straight_flight(task, simulator, wind_kt):
    conditions = Conditions(wind_kt=wind_kt)
    straight, mvp, planner = (
        fly(name, task, simulator, *SCENARIOS, 30, conditions=conditions).intrusion_steps.sum()
        for name in BASELINES
    )
    assert planner < mvp < straight
    assert planner < straight / 4


def test_the_planner_does_not_turn_for_intrusions_that_cost_nothing():
    results = fly("planner", Task(intrusion_penalty=0), "twin", *SCENARIOS, 10)
    assert results.intrusion_steps.any()
    assert not results.extra_distance_nm.any()


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_flies_alone_as_it_does_in_a_batch(name):
    results = fly(name, Task(), "twin", *SCENARIOS, range(20, 45), shield=True)
    worst = int(results.reward.argmin())
    replay = record(name, Task(), "twin", *SCENARIOS, 20 + worst, shield=True)
    assert replay.reward == pytest.approx(results.reward[worst], rel=1e-6)
    assert replay.shield_steps == results.shield_steps[worst] > 0


@settings(max_examples=15, deadline=None, derandomize=True)
@given(tasks())
def test_baselines_and_shield_fly_any_task(task):
    for name in BASELINES:
        results = fly(name, task, "lofi", *SCENARIOS, 2, shield=True)
        assert all(np.isfinite(values).all() for values in vars(results).values())


def test_an_unknown_baseline_is_refused():
    with pytest.raises(ValueError, match="choose from straight, mvp, planner"):
        fly("random", Task(), "lofi", *SCENARIOS, 1)
