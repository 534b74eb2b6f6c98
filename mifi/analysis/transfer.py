"""The transfer penalty and the recovery of one run."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from mifi.analysis.course import Course
from mifi.analysis.models import Transfer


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
    lofi_rounds, hifi_rounds = np.split(rounds, [max(course.seam - first, 0) // course.n_envs])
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
    observed_episodes = max(first - course.seam, 0) + last_window * course.n_envs + after_episodes
    ended = course.seam + observed_episodes >= course.episodes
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
