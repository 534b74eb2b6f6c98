"""Rows that hold what the switch did to a run, raw or paired."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Select, delete, select
from sqlmodel import col

from mifi import analysis
from mifi.analysis.course import Course
from mifi.analysis.milestones import Floats
from mifi_backend.store.tables import Episode, PairedTransfer, Transfer
from mifi_backend.store.upsert import upsert

TransferTable = type[Transfer] | type[PairedTransfer]


def read_transfers(
    connection: Connection, run_ids: Iterable[int] | Select[int], table: TransferTable = Transfer
) -> dict[int, analysis.Transfer]:
    rows = connection.execute(select(table).where(col(table.run_id).in_(run_ids)))
    return {row.run_id: _from_row(row) for row in rows}


def write_transfers(
    connection: Connection, transfers: Mapping[int, analysis.Transfer], table: TransferTable
) -> None:
    upsert(connection, table, [_to_row(*each) for each in transfers.items()])


def cut_back(
    connection: Connection,
    courses: Mapping[int, Course],
    episodes: Mapping[int, int],
    table: TransferTable,
) -> None:
    """Keep only what follows from the first `episodes` of these runs."""
    for run_id, transfer in read_transfers(connection, episodes, table).items():
        course = courses[run_id]
        observed = episodes[run_id] - course.lofi_episodes
        if course.switch is None or observed < course.windows[1]:
            connection.execute(delete(table).where(col(table.run_id) == run_id))
        elif observed < transfer.observed_episodes or (
            transfer.recovery == "not_recovered" and episodes[run_id] < course.episodes
        ):
            pending = {"recovery": "pending", "observed_episodes": observed}
            upsert(connection, table, [_to_row(run_id, transfer) | pending])


def read_rewards(connection: Connection, run_id: int, episodes: range) -> Floats:
    rewards = connection.scalars(
        select(col(Episode.reward))
        .where(col(Episode.run_id) == run_id)
        .where(col(Episode.episode).between(episodes.start, episodes.stop - 1))
        .order_by(col(Episode.episode))
    )
    return np.array(rewards.all(), np.float64)


def _to_row(run_id: int, transfer: analysis.Transfer) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "before_mean": transfer.before,
        "after_mean": transfer.after,
        "before_episodes": transfer.before_episodes,
        "after_episodes": transfer.after_episodes,
        "short": transfer.short,
        "recovery": transfer.recovery,
        "observed_episodes": transfer.observed_episodes,
    }


def _from_row(row: Row[Any]) -> analysis.Transfer:
    return analysis.Transfer(
        penalty=row.after_mean - row.before_mean,
        before=row.before_mean,
        after=row.after_mean,
        before_episodes=row.before_episodes,
        after_episodes=row.after_episodes,
        short=row.short,
        recovery=row.recovery,
        recovery_episodes=row.observed_episodes if row.recovery == "recovered" else None,
        observed_episodes=row.observed_episodes,
    )
