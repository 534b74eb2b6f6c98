import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mifi.spec import RunSpec, SpecError, parse_spec
from mifi.spec.schedules import in_lofi


def study(schedule, rounds, n_envs, **values):
    quick = {"SAC": {"learning_starts": 0, **values.pop("sac", {})}}
    return parse_spec(
        {"algorithms": "SAC", "lofi_percent": 0, "schedule": schedule, "n_envs": n_envs}
        | {"total_steps": rounds * n_envs * 10, "task": {"episode_steps": 10}}
        | {"hyperparameters": quick, **values}
    )


def episodes(spec, percent, seed=0):
    run = RunSpec("SAC", percent, seed)
    return np.array([in_lofi(spec, run, index) for index in range(spec.rounds)])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    schedule=st.sampled_from(["switch", "interleave", "blend"]),
    rounds=st.integers(1, 60),
    n_envs=st.sampled_from([2, 3, 4, 7, 100, 4096]),
    percent=st.floats(0, 100),
    seed=st.integers(0, 2**31 - 1),
)
def test_each_schedule_spends_exactly_the_switchs_share(schedule, rounds, n_envs, percent, seed):
    spec = study(schedule, rounds, n_envs)
    chosen = episodes(spec, percent, seed)
    assert chosen.sum() == int(rounds * percent / 100 + 0.5) * n_envs


@pytest.mark.parametrize("schedule", ["interleave", "blend"])
@pytest.mark.parametrize(("percent", "first", "end"), [(20, 0, 8), (50, 0, 20), (70, 8, 20)])
def test_the_share_falls_linearly_over_the_widest_centred_window(schedule, percent, first, end):
    spec = study(schedule, 20, 4096)
    expected = np.interp(np.arange(20) + 0.5, [first, end], [1, 0])
    assert np.allclose(episodes(spec, percent).mean(axis=1), expected, atol=0.025)
    assert spec.handover(percent) == range(first, end)
    assert spec.switch_round(percent) is None


def test_an_interleaved_episode_is_lofi_with_the_stated_chance():
    spec = study("interleave", 8, 1)
    drawn = np.array([episodes(spec, 50, seed)[:, 0] for seed in range(2000)])
    assert np.allclose(drawn.mean(axis=0), np.array([15, 13, 11, 9, 7, 5, 3, 1]) / 16, atol=0.035)
    assert len({tuple(pattern) for pattern in drawn}) > 30


def test_a_blended_environment_moves_once():
    steps = np.diff(episodes(study("blend", 30, 7), 60).astype(int), axis=0)
    assert (steps <= 0).all()
    assert steps.sum(axis=0).tolist() == [-1] * 7
    assert len(set(steps.argmin(axis=0))) == 7


def test_what_a_schedule_cannot_do_is_refused():
    with pytest.raises(SpecError, match=r"n_envs: blend .* at least 2"):
        study("blend", 8, 1)
    with pytest.raises(SpecError, match="keep_buffer: false needs a switch"):
        study("interleave", 8, 1, keep_buffer=False)
