import numpy as np
import pytest

from mifi.hierarchy.coevolution import best_team, credit, merit, newborn, next_generation


def judged(fitness, steps):
    """One aircraft, whose member i has every weight equal to 100 × i."""
    weights = np.repeat(100 * np.arange(len(fitness), dtype=np.float32), 40).reshape(-1, 1, 40)
    return credit(newborn(weights), np.c_[fitness], np.c_[steps])


def test_fitness_is_averaged_over_active_steps():
    members = judged([400, 400], [400, 300])
    assert merit(members, 0)[:, 0] == pytest.approx([1, 4 / 3])
    later = credit(members, np.c_[[0, 0]], np.c_[[0, 100]])
    assert merit(later, 0)[:, 0] == pytest.approx([1, 1])


def test_a_member_that_was_never_active_ranks_at_the_median():
    assert merit(judged([-1000, 0, 1, 2], [1, 0, 1, 1]), 0)[1] == 1
    assert merit(judged([-1000, 0, 1, 2, 9], [1, 0, 1, 1, 1]), 0)[1] == 1.5
    assert merit(judged([0, 0], [0, 0]), 3).tolist() == [[0], [0]]


def test_doubt_favours_the_longer_record():
    members = judged([18, 0], [10, 0])
    for _ in range(8):
        members = credit(members, np.c_[[18, 0]], np.c_[[10, 0]])
    members = credit(members, np.c_[[18, 20]], np.c_[[10, 10]])
    assert merit(members, 3)[:, 0] == pytest.approx([1.8 - 3 / 10, 2 - 3 / 1])
    assert best_team(members, 3)[0, 0] == 0
    assert best_team(members, 0)[0, 0] == 100


@pytest.mark.parametrize(
    ("size", "kept", "parents"), [(6, [0, 2, 5], [0, 2, 5]), (5, [0, 2, 3], [0, 2])]
)
def test_the_better_half_is_kept_and_mutated(size, kept, parents):
    members = judged([9, 1, 8, 3, 2, 7][:size], [1] * size)
    after = next_generation(members, 0, np.random.default_rng(0))
    weights, veteran = after.weights[:, 0], after.active_rollouts[:, 0] > 0
    assert sorted(map(list, weights[veteran])) == members.weights[kept, 0].tolist()
    origins = np.median(weights[~veteran], axis=1)
    assert sorted(origins / 100) == parents
    assert (weights[~veteran] != origins[:, None]).any(axis=1).all()
    assert not after.fitness[~veteran].any()


def test_each_aircraft_is_dealt_into_teams_on_its_own():
    weights = np.tile(np.arange(50, dtype=np.float32)[:, None, None], (1, 2, 40))
    members = credit(newborn(weights), weights[:, :, 0].astype(float), np.ones((50, 2)))
    first, second = np.median(
        next_generation(members, 0, np.random.default_rng(0)).weights, axis=2
    ).T
    assert sorted(first) == sorted(second)
    assert np.mean(first == second) < 0.3
