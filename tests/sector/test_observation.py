"""The settings of what a policy sees, and of what its commands cost."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from pydantic import ValidationError

from mifi.sector.conditions import Conditions
from mifi.sector.flights import fly, record
from mifi.sector.rules import _choose_lowest
from mifi.sector.scenarios import Stream, generate
from mifi.spec import Task
from tests.sector.flying import dodge, one_scenario, started, trace, wandering_actions

RICH = {"observed_aircraft": "all", "order": "threat", "approach_features": True}
RICHEST = RICH | {"sight_nm": 13, "fine_drift": True}
NM_PER_SECOND = 225 / 1852


def scenarios(task, count=20):
    return generate(task, Stream.VALIDATION, 0, np.arange(count))


def places(task, observations):
    layout = task.observation_form.others
    members = observations[..., layout.members]
    return members.reshape(*members.shape[:-1], layout.places, -1), observations[..., layout.mask]


def test_all_traffic_is_seen_on_the_very_same_scenarios():
    paper, whole = Task(), Task(observed_aircraft=" All")
    actions = wandering_actions(0, 40, 20)
    four, every = (trace(started(t, scenarios(t), "twin"), actions) for t in (paper, whole))
    assert np.array_equal(every[..., :31], four[..., :31])
    assert np.array_equal(every[..., -1], four[..., -1])
    members, mask = places(whole, every)
    assert (mask.sum(-1) == scenarios(paper).aircraft - 1).all()
    assert not members[mask == 0].any()


def test_approach_features_and_threat_of_known_encounters():
    task = Task(**RICH | {"observed_aircraft": 4, "masked": True})
    abreast, head_on, behind = (-8, 0, 0, 225), (2, 20, 180, 225), (0, -9, 180, 225)
    batch = started(task, one_scenario((0, 0, 0, 225), abreast, behind, head_on), "lofi")
    assert batch.neighbours.tolist() == [[3, 1, 2, 0]]
    (members,), (mask,) = places(task, batch.observations)
    assert mask.tolist() == [1, 1, 1, 0]
    approach = [60 / (60 + 20 / (2 * NM_PER_SECOND)), 2 / 5, 2 - 2 / 5]
    assert members[0, 7:] == pytest.approx([*approach, *approach, 0], abs=1e-5)
    assert members[2, [7, 9, 13]] == pytest.approx([1, 2 - 9 / 5, 2 - 9 / 5], abs=1e-5)

    # After a turn to the left, the way to the goal still leads past it.
    for _ in range(2):
        (members,), _ = places(task, batch.step([[-1, 0]])[0])
    as_flown, if_homing = members[batch.neighbours[0].tolist().index(3), [9, 12]]
    assert as_flown < 0.5 < 1.4 < if_homing


@pytest.mark.parametrize(("order", "seen"), [("distance", [1, 0, 0]), ("threat", [3, 1, 0])])
def test_what_is_beyond_sight_is_not_seen(order, seen):
    task = Task(observed_aircraft=3, order=order, sight_nm=8.5)
    traffic = (-8, 0, 0, 225), (0, -9, 180, 225), (2, 20, 180, 225)
    batch = started(task, one_scenario((0, 0, 0, 225), *traffic), "lofi")
    assert batch.neighbours.tolist() == [seen]
    assert places(task, batch.observations)[1].tolist() == [[at > 0 for at in seen]]


@pytest.mark.parametrize("order", ["distance", "threat"])
def test_aircraft_that_tie_are_seen_in_the_order_of_their_scenario(order):
    traffic = (12, 0, 0, 225), (8, 0, 0, 225), (-12, 0, 0, 225), (-8, 0, 0, 225)
    task = Task(observed_aircraft=3, order=order)
    batch = started(task, one_scenario((0, 0, 0, 225), *traffic), "lofi")
    assert batch.neighbours.tolist() == [[2, 4, 1]]


def test_sight_never_hides_an_intruder():
    assert Conditions(separation_nm=15).apply(Task(sight_nm=12)).sight_nm == 36
    with pytest.raises(ValidationError, match="hide intruders"):
        Task(sight_nm=12, separation_nm=15)


@pytest.mark.parametrize("settings", [{}, RICH, RICHEST])
def test_the_mirror_gives_what_the_mirrored_world_does(settings):
    task = Task(**settings)
    given, actions = scenarios(task), wandering_actions(1, 60, 20)
    mirror = task.observation_form.mirror
    swapped = replace(given, x_nm=-given.x_nm, track_rad=-given.track_rad)
    flown = trace(started(task, given, "twin"), actions)
    mirrored = trace(started(task, swapped, "twin"), mirror.action(actions))
    np.testing.assert_allclose(mirrored[..., :-1], mirror.observation(flown[..., :-1]), atol=1e-4)
    np.testing.assert_allclose(mirrored[..., -1], flown[..., -1], atol=1e-6)
    assert all(row in task.observation_space for row in flown[::9, :, :-1].reshape(140, -1))


def test_commands_cost_by_their_size():
    actions = np.tile(np.float32([[0, 0], [-0.5, 0.25], [7, np.nan]]), (5, 1, 1))
    free, costly = (started(Task(command_penalty=c), scenarios(Task(), 3), "lofi") for c in (0, 2))
    costs = trace(free, actions)[..., -1] - trace(costly, actions)[..., -1]
    np.testing.assert_allclose(costs, [[0, 1.5, 2]] * 5, atol=1e-6)
    assert free.totals().reward - costly.totals().reward == pytest.approx([0, 7.5, 10])


def test_denser_traffic_leaves_a_policy_its_input_size():
    task, sizes = Task(**RICH, episode_steps=2), set()

    def policy(observations):
        sizes.add(observations.shape[1])
        return dodge(observations)

    fly(policy, task, "lofi", Stream.VALIDATION, 0, 2, conditions=Conditions(density_factor=5))
    assert sizes == {task.observation_size}
    frame = record(policy, task, "lofi", Stream.VALIDATION, 0, 0).frames[0]
    assert sorted(frame.observed) == list(range(1, len(frame.x_nm)))


@pytest.mark.parametrize(
    ("given", "message"), [(17, "without masked"), ("most", "all, or a number"), (0, "from 1")]
)
def test_a_count_that_cannot_be_seen_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        Task(observed_aircraft=given)


def test_the_lowest_keys_are_chosen_as_a_stable_sort_would():
    choose, random = numba.njit(lambda *given: _choose_lowest(*given)), np.random.default_rng(0)
    for _ in range(500):
        keys = random.integers(8, size=random.integers(10)).astype(float)
        limit, chosen = float(random.integers(10)), np.full(random.integers(1, 8), -1)
        below = [j + 1 for j in np.argsort(keys, kind="stable") if keys[j] < limit]
        choose(keys, limit, chosen)
        assert chosen.tolist() == (below + [0] * len(chosen))[: len(chosen)]
