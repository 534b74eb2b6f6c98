"""The controller's figures, against a second computation from the frames of replays."""

import numpy as np
import pytest

from mifi.core.simulator import Simulator
from mifi.sector.conditions import NOMINAL, Conditions
from mifi.sector.flights import fly, record
from mifi.sector.scenarios import Stream
from mifi.spec import Task
from tests.sector.flying import dodge

SCENARIOS = (Stream.VALIDATION, 0)


def share_inside(replay):
    """A sector is convex and anticlockwise, so its inside is to the left of every edge."""
    path = np.array([complex(frame.x_nm[0], frame.y_nm[0]) for frame in replay.frames[1:]])
    corners = np.array([complex(*corner) for corner in replay.sector_nm])
    return (((path[:, None] - corners) / (np.roll(corners, -1) - corners)).imag > 0).all(1).mean()


def turns_of(replay, task, least_deg):
    tracks = np.unwrap([frame.track_deg[0] for frame in replay.frames], period=360)
    turns = [frame.action[0] * task.max_heading_change_deg for frame in replay.frames[1:]]
    given = [tracks[0]]
    for wanted in tracks[:-1] + turns:
        given += [wanted] * bool(abs(wanted - given[-1]) >= least_deg)
    # The longest chain of tracks that go left and right by turns, each by at least so much.
    legs = np.zeros((len(tracks), 2), int)
    for at, track in enumerate(tracks):
        for side, sign in enumerate((1, -1)):
            before = legs[:at, 1 - side][sign * (track - tracks[:at]) >= least_deg]
            legs[at, side] = before.max(initial=-1) + 1
    return len(given) - 1, max(legs.max() - 1, 0)


def scripted(turns_deg):
    actions = iter([[(turn / 22.5, 0)] for turn in turns_deg])
    task = Task(episode_steps=len(turns_deg))
    flown = fly(lambda seen: np.float32(next(actions)), task, "lofi", *SCENARIOS, 1)
    return flown.heading_commands.item(), flown.reversals.item()


def test_turns_count_from_one_degree_and_small_ones_add_up():
    assert scripted([0] * 5) == (0, 0)
    assert scripted([10, 0, 0, 10, -5, 0, 5]) == (4, 2)
    assert scripted([0.9, -0.9] * 5) == (0, 0)
    assert scripted([0.4] * 9 + [-0.4] * 3) == (4, 1)
    assert scripted([20] * 40) == (40, 0)


@pytest.mark.parametrize(
    ("pilot", "simulator", "conditions", "shield"),
    [
        (dodge, "lofi", NOMINAL, True),
        ("planner", "twin", NOMINAL, False),
        (dodge, "bluesky", Conditions(wind_kt=60), False),
    ],
)
def test_the_figures_follow_from_a_replay(pilot, simulator, conditions, shield):
    task, how = Task(), {"conditions": conditions, "shield": shield}
    flown = fly(pilot, task, simulator, *SCENARIOS, 4, **how)
    replays = [record(pilot, task, simulator, *SCENARIOS, index, **how) for index in range(4)]
    assert flown.sector_share.tolist() == list(map(share_inside, replays))
    # Frames are rounded to a hundredth of a degree, which can tip a turn that is about 1°.
    fewest, most = (np.array([turns_of(r, task, least) for r in replays]) for least in (1.03, 0.97))
    counted = np.stack([flown.heading_commands, flown.reversals], 1)
    assert ((fewest <= counted) & (counted <= most)).all()
    assert (fewest >= 0.9 * most).all()
    assert 0 < flown.sector_share.mean() < 1
    assert 0 < flown.reversals.sum() < flown.heading_commands.sum()


def test_a_policy_that_turns_away_stays_outside():
    def turn_back(seen):
        return np.stack([seen[:, 0] > -0.9, np.zeros(len(seen))], 1).astype(np.float32)

    straight, away = (
        Task().evaluate(pilot, Simulator(name="lofi"), *SCENARIOS, range(100))
        for pilot in ("straight", turn_back)
    )
    assert not straight["heading_commands"].any()
    assert not straight["reversals"].any()
    assert np.array_equal(away["outside_share"], away["sector_share"] < 0.1)
    assert straight["outside_share"].mean() < 0.1 < 0.5 < away["outside_share"].mean()
