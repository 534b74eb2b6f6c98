"""What is derived from episodes as they are written: curve tiles, and the effect of the switch.

Penalty and recovery are worked out from the episode rows themselves, so they are exact.
"""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection

from mifi.analysis.transfer import first_episode_needed, measure_transfer
from mifi_backend.store import tiles
from mifi_backend.store.records import write_records
from mifi_backend.store.tables import Transfer
from mifi_backend.store.transfers import cut_back, read_rewards, read_transfers, write_transfers


def extend(connection: Connection, tails: Mapping[int, tiles.Tail]) -> None:
    """Call once the rows of these episodes, which follow on from those before, are inserted."""
    write_records(connection, {run_id: tail.course for run_id, tail in tails.items()})
    tiles.write(connection, tails)
    _measure(connection, tails)


def _measure(connection: Connection, tails: Mapping[int, tiles.Tail]) -> None:
    earlier = read_transfers(connection, tails)
    measured = {}
    for run_id, tail in tails.items():
        course, before = tail.course, earlier.get(run_id)
        first = first_episode_needed(course, before)
        window_end = course.hifi_start + course.windows[1]
        if first is not None and tail.first_episode + tail.values.shape[1] >= window_end:
            rewards = _rewards(connection, run_id, first, tail)
            if transfer := measure_transfer(course, rewards, before):
                measured[run_id] = transfer
    write_transfers(connection, measured, Transfer)


def rewind(connection: Connection, tails: Mapping[int, tiles.Tail]) -> None:
    """Call when these runs have been cut back to where their empty tails begin."""
    courses = {run_id: tail.course for run_id, tail in tails.items()}
    write_records(connection, courses)
    tiles.truncate(connection, tails)
    cut_back(connection, courses, {id_: t.first_episode for id_, t in tails.items()}, Transfer)
    _measure(connection, tails)  # a smaller budget may make a window whole, or end a recovery


def _rewards(connection: Connection, run_id: int, first: int, tail: tiles.Tail) -> tiles.Values:
    """From episode `first` on. Only those before the tail are read back."""
    older = read_rewards(connection, run_id, range(first, tail.first_episode))
    return np.concatenate([older, tail.values[0, max(first - tail.first_episode, 0) :]])
