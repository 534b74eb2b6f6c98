"""The spec of an extended study."""

import numpy as np
import pytest

from mifi.spec import SpecError, open_spec, parse_spec
from mifi.spec.extension import extended
from mifi.spec.schedules import in_lofi

STUDY = {
    "algorithms": ["PPO", "SAC"],
    "lofi_percent": [0, 30, 80, 100],
    "seeds": [1],
    "total_steps": 60_000,
    "n_envs": 4,
    "restart_decay": True,
    "hyperparameters": {
        "PPO": {"n_steps": 100},
        "SAC": {"learning_rate": "lin_1e-3", "buffer_size": 20_000},
    },
    "variants": {
        "half": {"total_steps": 30_000},
        "wide": {"n_envs": 8},
        "blended": {"schedule": "blend", "restart_decay": False},
        "drawn": {"schedule": "interleave", "restart_decay": False},
    },
}


def flown(study, run, rounds):
    return np.array([in_lofi(study.variant(run.variant), run, index) for index in rounds])


def test_what_was_flown_stays_and_each_split_goes_on_where_it_ended():
    first = parse_spec(STUDY)
    once = extended(first, 18_000)
    twice = open_spec(extended(once, 42_000).model_dump(mode="json"))
    assert (once.budget_steps, once.lofi_percent) == (78_000, [0, 23.1, 61.5, 100])
    assert (twice.extended_at, twice.lofi_percent) == ([60_000, 78_000], [0, 15, 40, 100])
    assert twice.variant("half").extended_at == [30_000, 39_000]
    assert twice.variant("half").budget_steps == 60_000
    assert twice.hyperparameters == first.hyperparameters
    for before, after in zip(first.runs(), twice.runs(), strict=True):
        ends = first.variant(before.variant).rounds, twice.variant(before.variant).rounds
        whole = flown(twice, after, range(ends[1]))
        assert (whole[: ends[0]] == flown(first, before, range(ends[0]))).all()
        assert (whole[ends[0] :] == (before.lofi_percent == 100)).all()
        assert 100 * whole.mean() == pytest.approx(after.lofi_percent)


def test_a_falling_rate_goes_on_as_that_of_the_longer_budget():
    first = parse_spec(STUDY | {"algorithms": "SAC", "lofi_percent": [0, 50], "variants": {}})
    longer = extended(first, 30_000)
    for before, after in zip(first.runs(), longer.runs(), strict=True):
        for step in (0, 30_000, 30_004, 59_996, 60_000):
            assert longer.learning_rate(after, step) == first.learning_rate(before, step)
    pure, mixed = longer.runs()
    assert longer.learning_rate(pure, 63_000) == pytest.approx(0.3e-3)
    assert longer.learning_rate(mixed, 63_000) == pytest.approx(0.45e-3)
    assert longer.learning_rate(mixed, 90_000) == 0


def test_an_extension_must_reach_an_update():
    first = parse_spec(STUDY | {"variants": {}})
    for steps in (1, 2400):
        with pytest.raises(SpecError, match="steps: should be at least 3,000, or SAC would end"):
            extended(first, steps)
    assert extended(first, 3000).budget_steps == 63_000
    with pytest.raises(SpecError, match="steps: would take a run over the limit"):
        extended(first, 10**9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extended_at": [60_000]}, "extended_at: should rise"),
        ({"extended_at": [30_000]}, "extended_at: is too early: lofi_percent 80"),
        ({"extended_at": [59_400]}, "total_steps: leaves SAC 600 steps"),
        ({"init_from": 1, "total_steps": 600, "lofi_percent": 0}, "total_steps: leaves SAC 600"),
        ({"init_from": 0}, "init_from: should be greater"),
    ],
)
def test_stages_that_cannot_be_flown_are_refused(changes, message):
    with pytest.raises(SpecError, match=message):
        parse_spec(STUDY | {"variants": {}} | changes)
