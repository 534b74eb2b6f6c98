"""What is derived from episodes as they are written: curve tiles, and the effect of the switch.

Penalty and recovery are worked out from the episode rows themselves, so they are exact.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from mifi.analysis.course import Course, pack_marks
from mifi.analysis.transfer import first_episode_needed, measure_transfer
from mifi.learning.interface import RoundReport
from mifi_backend.store import tiles
from mifi_backend.store.tables import Transfer
from mifi_backend.store.transfers import cut_back, read_rewards, read_transfers, write_transfers

SLICE_EPISODES = 100_000


def extend(
    connection: Connection, courses: Mapping[int, Course], reports: Sequence[RoundReport]
) -> None:
    """Call once the rows of these rounds, which follow on from those before, are inserted."""
    by_run = defaultdict(list)
    for report in reports:
        by_run[report.run_id].append(report)
    tails = {
        run_id: tiles.Tail(
            courses[run_id],
            rounds[0].first_episode,
            np.array(
                [
                    np.concatenate([r.metrics.get(name, r.reward) for r in rounds])
                    for name in tiles.METRICS
                ]
            ),
        )
        for run_id, rounds in by_run.items()
    }
    _write(connection, tails)


def write_imported(
    connection: Connection, run_id: int, lofi_episodes: int, values: Mapping[str, NDArray[Any]]
) -> bytes:
    """Call once all the rows of a run from a log are inserted. Returns its course's `marks`.

    `values` holds each episode's `reward` and `step`, and if they were logged, its other metrics
    and `seconds`. Steps and seconds count from the start of the run.
    """
    episodes = len(values["reward"])
    course = Course(episodes, lofi_episodes, steps=int(values["step"][-1]), hifi_steps=None)
    for first in range(0, episodes, SLICE_EPISODES):
        part = np.full((len(tiles.METRICS), min(SLICE_EPISODES, episodes - first)), np.nan)
        for row, name in zip(part, tiles.METRICS, strict=True):
            if name in values:
                row[:] = values[name][first : first + SLICE_EPISODES]
        _write(connection, {run_id: tiles.Tail(course, first, part)})
    return pack_marks(values["step"], values.get("seconds"), lofi_episodes)


def rewind(
    connection: Connection, courses: Mapping[int, Course], episodes: Mapping[int, int]
) -> None:
    """Call when these runs have been cut back to their first `episodes`."""
    nothing = np.empty((len(tiles.METRICS), 0))
    tails = {id_: tiles.Tail(courses[id_], kept, nothing) for id_, kept in episodes.items()}
    tiles.truncate(connection, tails)
    cut_back(connection, courses, episodes, Transfer)


def _write(connection: Connection, tails: Mapping[int, tiles.Tail]) -> None:
    tiles.write(connection, tails)
    earlier = read_transfers(connection, tails)
    measured = {}
    for run_id, tail in tails.items():
        course, before = tail.course, earlier.get(run_id)
        first, window_end = first_episode_needed(course, before), course.seam + course.windows[1]
        if first is not None and tail.first_episode + tail.values.shape[1] >= window_end:
            rewards = _rewards(connection, run_id, first, tail)
            if transfer := measure_transfer(course, rewards, before):
                measured[run_id] = transfer
    write_transfers(connection, measured, Transfer)


def _rewards(connection: Connection, run_id: int, first: int, tail: tiles.Tail) -> tiles.Values:
    """From episode `first` on. Only those before the tail are read back."""
    older = read_rewards(connection, run_id, range(first, tail.first_episode))
    return np.concatenate([older, tail.values[0, max(first - tail.first_episode, 0) :]])
