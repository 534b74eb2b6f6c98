import subprocess
import sys

import numpy as np
import pytest

from mifi.sector import flights
from mifi.sector.flights import fly, record, straight
from mifi.sector.replay import Replay
from mifi.sector.scenarios import Stream
from mifi.spec import SIMULATORS, Task
from tests.sector.flying import dodge

# The reference figures come from a separate implementation of the task, over this many scenarios.
REFERENCE_EPISODES = 20_000
REFERENCE_STD = 29


@pytest.mark.parametrize(
    ("simulator", "episodes"), [("lofi", 20_000), ("twin", 20_000), ("bluesky", 2000)]
)
def test_straight_flight_agrees_with_the_reference(simulator, episodes):
    totals = fly(straight, Task(), simulator, Stream.EVALUATION, 0, episodes)
    three_errors = 3 * np.sqrt(1 / episodes + 1 / REFERENCE_EPISODES)
    assert totals.reward.mean() == pytest.approx(-26.7, abs=REFERENCE_STD * three_errors)
    assert totals.reward.std() == pytest.approx(REFERENCE_STD, rel=0.1)
    conflict_free = np.mean(totals.intrusion_steps == 0)
    assert conflict_free == pytest.approx(0.16, abs=np.sqrt(0.16 * 0.84) * three_errors)


def test_straight_flight_agrees_when_aircraft_start_inside():
    rewards = fly(straight, Task(spawn="inside"), "lofi", Stream.EVALUATION, 0, 20_000).reward
    assert rewards.mean() == pytest.approx(-19.8, abs=3 * rewards.std() * np.sqrt(2 / 20_000))


def test_results_do_not_depend_on_how_episodes_are_batched(monkeypatch):
    whole = fly(dodge, Task(), "twin", Stream.VALIDATION, 1, 25)
    monkeypatch.setattr(flights, "_AIRCRAFT_AT_ONCE", 7 * Task().most_aircraft)
    pieces = fly(dodge, Task(), "twin", Stream.VALIDATION, 1, 25)
    for name, values in vars(whole).items():
        assert np.array_equal(values, getattr(pieces, name))


def test_a_policy_that_gives_nan_is_not_scored():
    with pytest.raises(ValueError, match="NaN"):
        fly(lambda seen: straight(seen) + np.nan, Task(), "lofi", Stream.VALIDATION, 0, 2)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_replay_shows_the_episode_that_was_scored(simulator):
    task = Task(episode_steps=80)
    totals = fly(dodge, task, simulator, Stream.EVALUATION, 0, 8)
    index = int(totals.intrusion_steps.argmax())
    stored = record(dodge, task, simulator, Stream.EVALUATION, 0, index).model_dump_json()
    replay = Replay.model_validate_json(stored)

    assert (replay.version, replay.stream, len(replay.frames)) == (2, "evaluation", 81)
    assert replay.reward == totals.reward[index]
    assert sum(frame.reward for frame in replay.frames) == pytest.approx(replay.reward, abs=1e-3)
    assert sum(len(frame.intruders) for frame in replay.frames) == replay.intrusion_steps > 0
    start = replay.frames[0]
    assert start.action is None
    assert np.abs([frame.action for frame in replay.frames[1:]]).max() == 1
    to_goal_nm = np.subtract(replay.goal_nm, (start.x_nm[0], start.y_nm[0]))
    assert np.degrees(np.arctan2(*to_goal_nm)) % 360 == pytest.approx(start.track_deg[0], abs=0.01)
    for frame in replay.frames:
        distances_nm = np.hypot(*(np.subtract(at, at[0]) for at in (frame.x_nm, frame.y_nm)))
        assert frame.nearest_nm == pytest.approx(distances_nm[1:].min(), abs=0.01)
        assert distances_nm[frame.observed] == pytest.approx(np.sort(distances_nm)[1:5], abs=0.01)
        assert np.all(distances_nm[frame.intruders] < 5.01)


def test_what_is_stored_and_served_loads_no_simulator():
    code = (
        "import sys, mifi.sector.comparison, mifi.formats.scenario_reader, "
        "mifi.formats.scenario_writer; print({'numba', 'bluesky', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
