"""The transfer penalty and the recovery of one run, raw or paired with a reference."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from mifi.analysis.course import Course
from mifi.analysis.milestones import Floats
from mifi.analysis.models import Transfer

MAX_STRETCH_EPISODES = 100_000

Rewards = Callable[[range], Floats]
"""Gives the rewards of some training episodes, whose scenarios follow from the seed."""


def first_episode_needed(course: Course, earlier: Transfer | None = None) -> int | None:
    """Where the rewards for `measure_transfer` start, or None if it needs no more."""
    if course.switch is None or (earlier and earlier.recovery != "pending"):
        return None
    before, after = course.windows
    return course.switch + (earlier.observed_episodes - after if earlier else -before)


def measure_transfer(
    course: Course, rewards: ArrayLike, earlier: Transfer | None = None
) -> Transfer | None:
    """Penalty and recovery; None without a switch, and until the window after it is full.

    `rewards` are those of whole rounds of episodes from `first_episode_needed` on. Given the run's
    `earlier` result, the search for recovery goes on from where that one stopped.
    """
    first = first_episode_needed(course, earlier)
    if first is None:
        return earlier
    rounds = np.asarray(rewards, dtype=np.float64).reshape(-1, course.n_envs).mean(axis=1)
    before_episodes, after_episodes = course.windows
    lofi_rounds, hifi_rounds = np.split(
        rounds, [max(course.hifi_start - first, 0) // course.n_envs]
    )
    if len(hifi_rounds) * course.n_envs < after_episodes:
        return earlier

    window_means = sliding_window_view(hifi_rounds, after_episodes // course.n_envs).mean(axis=1)
    before = earlier.before if earlier else float(lofi_rounds.mean())
    after = earlier.after if earlier else float(window_means[0])
    if not math.isfinite(after - before):
        return None
    # Rounding must not make a window that equals the earlier level fall short of it.
    back = np.flatnonzero(window_means >= before - 1e-12 * abs(before))
    last_window = int(back[0]) if len(back) else len(window_means) - 1
    observed_episodes = (
        max(first - course.hifi_start, 0) + last_window * course.n_envs + after_episodes
    )
    ended = course.hifi_start + observed_episodes >= course.episodes
    return Transfer(
        penalty=after - before,
        before=before,
        after=after,
        before_episodes=before_episodes,
        after_episodes=after_episodes,
        short=min(course.windows) < course.full_window,
        recovery="recovered" if len(back) else "not_recovered" if ended else "pending",
        recovery_episodes=observed_episodes if len(back) else None,
        observed_episodes=observed_episodes,
    )


def pair_transfer(
    course: Course, own: Rewards, reference: Rewards, stored: int, earlier: Transfer | None = None
) -> Transfer | None:
    """The transfer of a run's lead over a reference, from the first `stored` episodes of both.

    It goes on from `earlier`, in stretches that grow, and asks for none after the recovery.
    """
    transfer = earlier
    if transfer and course.hifi_start + transfer.observed_episodes >= course.episodes:
        # The last rounds may add no episode, and show only that no more will come.
        ended = "recovered" if transfer.recovery == "recovered" else "not_recovered"
        return transfer.model_copy(update={"recovery": ended})
    while (first := first_episode_needed(course, transfer)) is not None:
        done = transfer.observed_episodes if transfer else 0
        more = max(
            min(done, MAX_STRETCH_EPISODES) // course.n_envs * course.n_envs, course.full_window
        )
        episodes = range(first, min(course.hifi_start + done + more, stored))
        if episodes.stop <= course.hifi_start + max(done, course.windows[1] - 1):
            break
        transfer = measure_transfer(course, own(episodes) - reference(episodes), transfer)
        if transfer is None:
            break
    return transfer


def pair_with_straight_flight(course: Course, own: Rewards, straight: Rewards) -> Transfer | None:
    """Of a run that has trained its whole budget, in a study without pure HiFi.

    A hard scenario costs a trained policy a fraction of what it costs straight flight, so taking
    all of that away would add more noise than it removes. The fraction is the least-squares slope
    of the run's rewards on straight flight's within the two windows.
    """
    before, after = course.windows
    windows = (
        range(course.hifi_start - before, course.hifi_start),
        range(course.hifi_start, course.hifi_start + after),
    )
    y, x = (
        np.concatenate([rewards - rewards.mean() for rewards in map(source, windows)])
        for source in (own, straight)
    )
    fraction = float(np.clip(x @ y / (x @ x), 0, 1)) if x.any() else 1.0
    return pair_transfer(course, own, lambda some: fraction * straight(some), course.episodes)
