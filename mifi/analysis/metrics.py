"""The metrics of one run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from mifi.analysis.models import Transfer
from mifi.spec import SimulatorName, StudySpec

WINDOW_EPISODES = 100


@dataclass(frozen=True)
class Metric:
    label: str
    explanation: str


METRICS = {
    "eval_reward": Metric(
        "Evaluation reward",
        "Mean episode reward of the final policy in BlueSky, on scenarios it never trained on. "
        "Closer to zero is better.",
    ),
    "transfer_penalty": Metric(
        "Transfer penalty",
        "Mean reward of the 100 episodes after the switch minus that of the 100 before. "
        "Negative is a dip.",
    ),
    "train_seconds": Metric(
        "Training time, if run alone",
        "A run's steps in each simulator times what a step there costs a single run.",
    ),
    "recovery": Metric(
        "Recovery",
        "Episodes after the switch until a whole window of them is back at the level before it.",
    ),
    "conflict_free_share": Metric(
        "Conflict-free episodes", "Share of evaluation episodes without any intrusion."
    ),
    "hifi_steps": Metric(
        "HiFi steps", "Training steps in the high-fidelity simulator; the same on any hardware."
    ),
    "gain": Metric(
        "Gain over pure HiFi",
        "Change in evaluation reward against the same algorithm at 0% LoFi, paired by seed.",
    ),
    "eval_reward_iqm": Metric(
        "Interquartile mean",
        "Mean evaluation reward without the best and the worst quarter of the seeds.",
    ),
    "probability_of_improvement": Metric(
        "Probability of improvement",
        "Share of seeds in which the split beats pure HiFi; a tie counts half.",
    ),
}


def switch_episode(spec: StudySpec, lofi_percent: float) -> int | None:
    """The first episode in the high-fidelity simulator, or None for a run that never switches."""
    rounds = spec.lofi_rounds(lofi_percent)
    return rounds * spec.n_envs if 0 < rounds < spec.rounds else None


def hifi_steps(spec: StudySpec, lofi_percent: float) -> int:
    return (spec.rounds - spec.lofi_rounds(lofi_percent)) * spec.round_steps


def train_seconds(
    spec: StudySpec, lofi_percent: float, step_seconds: Mapping[SimulatorName, float]
) -> float:
    """What the whole budget costs a run alone."""
    high = hifi_steps(spec, lofi_percent)
    phases = (spec.low_fidelity, spec.budget_steps - high), (spec.high_fidelity, high)
    return sum(steps * step_seconds[simulator] for simulator, steps in phases if steps)


def conflict_free_share(intrusion_steps: ArrayLike) -> float:
    return float(np.mean(np.asarray(intrusion_steps) == 0))


def full_window_rounds(spec: StudySpec) -> int:
    return math.ceil(WINDOW_EPISODES / spec.n_envs)


def window_rounds(spec: StudySpec, lofi_percent: float) -> tuple[int, int]:
    """Lengths of the windows before and after the switch."""
    switch, full = spec.lofi_rounds(lofi_percent), full_window_rounds(spec)
    return min(full, switch), min(full, spec.rounds - switch)


def first_round_needed(
    spec: StudySpec, lofi_percent: float, earlier: Transfer | None = None
) -> int | None:
    """Where the rewards for `measure_transfer` start, or None if it needs no more."""
    if switch_episode(spec, lofi_percent) is None or (earlier and earlier.recovery != "pending"):
        return None
    switch = spec.lofi_rounds(lofi_percent)
    before, after = window_rounds(spec, lofi_percent)
    if earlier is None:
        return switch - before
    return switch + earlier.observed_episodes // spec.n_envs - after


def measure_transfer(
    spec: StudySpec, lofi_percent: float, round_rewards: ArrayLike, earlier: Transfer | None = None
) -> Transfer | None:
    """Penalty and recovery; None without a switch, and until the window after it is full.

    `round_rewards` holds each round's mean reward from `first_round_needed` on. Given the run's
    `earlier` result, the search for recovery goes on from where that one stopped.
    """
    first = first_round_needed(spec, lofi_percent, earlier)
    if first is None:
        return earlier
    rewards = np.asarray(round_rewards, dtype=np.float64)
    switch = spec.lofi_rounds(lofi_percent)
    before_rounds, after_rounds = window_rounds(spec, lofi_percent)
    lofi_rewards, hifi_rewards = np.split(rewards, [0 if earlier else before_rounds])
    if len(hifi_rewards) < after_rounds:
        return earlier

    window_means = sliding_window_view(hifi_rewards, after_rounds).mean(axis=1)
    before = earlier.before if earlier else float(lofi_rewards.mean())
    after = earlier.after if earlier else float(window_means[0])
    if not math.isfinite(after - before):
        return None
    # Rounding must not make a window that equals the earlier level fall short of it.
    back = np.flatnonzero(window_means >= before - 1e-12 * abs(before))
    last_window = int(back[0]) if len(back) else len(window_means) - 1
    end_round = max(first, switch) + last_window + after_rounds
    observed_episodes = (end_round - switch) * spec.n_envs
    ended = end_round >= spec.rounds
    return Transfer(
        penalty=after - before,
        before=before,
        after=after,
        before_episodes=before_rounds * spec.n_envs,
        after_episodes=after_rounds * spec.n_envs,
        short=min(before_rounds, after_rounds) < full_window_rounds(spec),
        recovery="recovered" if len(back) else "not_recovered" if ended else "pending",
        recovery_episodes=observed_episodes if len(back) else None,
        observed_episodes=observed_episodes,
    )
