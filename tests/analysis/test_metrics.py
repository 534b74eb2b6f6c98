import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mifi.analysis import (
    first_episode_needed,
    hifi_steps,
    measure_transfer,
    planned_course,
    spread,
    summarise,
)
from mifi.spec import StudySpec
from tests.analysis.studies import PAPER, results_of, run_of, study_of


def spec_of(rounds, n_envs=1):
    steps = rounds * n_envs * 150
    return StudySpec(algorithms=["SAC"], lofi_percent=[50], total_steps=steps, n_envs=n_envs)


def measure(spec, rewards, percent=50):
    """From each round's reward."""
    course = planned_course(spec, percent)
    return measure_transfer(course, np.repeat(rewards, spec.n_envs)[first_episode_needed(course) :])


def test_penalty_compares_the_hundred_episodes_on_each_side():
    rewards = [-50] * 400 + [-10] * 100 + [-30] * 50 + [-20] * 50 + [-5] * 400
    transfer = measure(spec_of(1000), rewards)
    assert (transfer.before, transfer.after, transfer.penalty) == (-10, -25, -15)
    assert (transfer.before_episodes, transfer.after_episodes, transfer.short) == (100, 100, False)
    # A window with k episodes of −20 and the rest of −5 reaches −10 at k = 33.
    assert (transfer.recovery, transfer.recovery_episodes) == ("recovered", 167)


def test_a_window_rounds_up_to_whole_rounds():
    rounds = [-99] * 6 + [-4, -6, -8, -10] + [-20, -16, -12, -8] + [-4] * 6
    transfer = measure(spec_of(20, n_envs=32), rounds)
    assert (transfer.before_episodes, transfer.after_episodes) == (128, 128)
    assert transfer.penalty == -14 - -7
    assert transfer.recovery_episodes == 6 * 32  # the window −12, −8, −4, −4


def test_a_short_side_uses_the_episodes_there_are_and_says_so():
    spec = spec_of(200)
    early = measure(spec, [-2] * 40 + [-5] * 160, percent=20)
    assert (early.before_episodes, early.after_episodes, early.penalty) == (40, 100, -3)
    late = measure(spec, [-2] * 160 + [-1] * 40, percent=80)
    assert (late.before_episodes, late.after_episodes, late.recovery_episodes) == (100, 40, 40)
    assert early.short
    assert late.short


def test_a_run_without_a_dip_recovers_in_one_window():
    assert measure(spec_of(1000), [-0.1] * 1000).recovery_episodes == 100


def test_only_a_fully_trained_run_is_not_recovered():
    spec, rewards = spec_of(1000), [-1] * 500 + [-2] * 500
    assert measure(spec, rewards[:450]) is None
    assert measure(spec, rewards[:599]) is None
    assert measure(spec, rewards[:999]).recovery == "pending"
    ended = measure(spec, rewards)
    assert (ended.recovery, ended.recovery_episodes) == ("not_recovered", None)
    assert first_episode_needed(planned_course(spec, 50), ended) is None


def test_a_diverged_run_has_no_transfer():
    assert measure(spec_of(1000), [-1] * 550 + [float("nan")] * 450) is None


@pytest.mark.parametrize(
    ("schedule", "percent"), [("switch", 0), ("switch", 100), ("interleave", 60), ("blend", 60)]
)
def test_no_switch_has_no_transfer(schedule, percent):
    course = planned_course(StudySpec(schedule=schedule, n_envs=2), percent)
    assert course.switch is None
    assert measure_transfer(course, np.zeros(20_000)) is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([7, 32, 150]), st.integers(1, 9))
def test_measuring_as_rounds_arrive_equals_a_search_over_episodes(seed, n_envs, batch):
    spec = spec_of(60, n_envs)
    episodes = np.random.default_rng(seed).normal(size=(60, n_envs))
    episodes[30:] -= 0.15
    course, transfer = planned_course(spec, 50), None
    for end in range(batch, 60 + batch, batch):
        if (first := first_episode_needed(course, transfer)) is not None:
            transfer = measure_transfer(course, episodes[:end].ravel()[first:], transfer)

    window = next(size for size in range(0, 1000, n_envs) if size >= 100)
    before, after = episodes[:30].ravel()[-window:].mean(), episodes[30:].ravel()
    ends = range(window, len(after) + 1, n_envs)
    back = next((end for end in ends if after[end - window : end].mean() >= before), None)
    assert transfer.penalty == pytest.approx(after[:window].mean() - before)
    assert transfer.recovery_episodes == back
    assert transfer.recovery == ("recovered" if back else "not_recovered")


def test_costs_follow_the_steps_in_each_simulator():
    assert hifi_steps(PAPER, 60) == 1_200_000
    assert (
        planned_course(PAPER, 60).train_seconds({"lofi": 0.01, "bluesky": 0.02}) == 18_000 + 24_000
    )
    assert planned_course(PAPER, 0).train_seconds({"bluesky": 0.02}) == 60_000
    assert hifi_steps(spec_of(7, n_envs=4), 50) == 3 * 4 * 150


def test_a_gradual_schedule_spends_time_as_its_share_falls():
    course = planned_course(StudySpec(schedule="interleave"), 60)
    episodes, seconds = course.time_milestones({"lofi": 0.01, "bluesky": 0.02})
    in_lofi = np.interp(np.arange(20_000) + 0.5, [4000, 20_000], [1, 0])
    expected = np.append(0, np.cumsum(150 * (0.02 - 0.01 * in_lofi)))
    assert course.handover == range(4000, 20_000)
    assert seconds == pytest.approx(expected[episodes.astype(int)])
    assert seconds[-1] == pytest.approx(18_000 + 24_000)


def test_spread_is_the_sample_standard_deviation_of_known_values():
    result = spread([2, 4, None, 9, float("nan")])
    assert (result.mean, result.std, result.n) == pytest.approx((5, 13**0.5, 3))
    assert spread([3]).std is None
    assert spread([None]) is None


def test_cells_hold_what_is_known_and_are_marked_partial():
    rewards = {("SAC", 60): [-100, -4, -6, -5, None, -1], ("PPO", 0): [None]}
    empty, cell = summarise(study_of(rewards))
    assert (empty.algorithm, empty.eval_reward, empty.train_seconds) == ("PPO", None, None)
    assert (cell.eval_reward.mean, cell.eval_reward.n, cell.partial) == (-23.2, 5, True)
    assert cell.eval_reward_iqm == -5
    assert (cell.train_seconds.mean, cell.train_seconds.n) == (1800 + 2400, 5)


def test_a_run_that_never_recovers_stays_in_the_mean_as_a_lower_bound():
    spec = spec_of(1000)
    histories = [[-1] * 1000, [-1] * 500 + [-2] * 500, [-1] * 500 + [-2] * 300]
    runs = [
        run_of(i, "SAC", 50, i, spec=spec, transfer=measure(spec, h))
        for i, h in enumerate(histories)
    ]
    recovery = summarise(results_of(runs, spec))[0].recovery
    assert (recovery.recovered, recovery.not_recovered, recovery.pending) == (1, 1, 1)
    assert (recovery.episodes.mean, recovery.episodes.n, recovery.lower_bound) == (300, 3, True)
    assert not summarise(results_of(runs[:1], spec))[0].recovery.lower_bound
