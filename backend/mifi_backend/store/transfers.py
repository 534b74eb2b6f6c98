"""Rows that hold what the switch did to a run, raw or paired."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, bindparam, delete, select
from sqlmodel import col

from mifi import analysis
from mifi.analysis.course import Course
from mifi.analysis.milestones import Floats
from mifi.analysis.models import RecoveryOutcome
from mifi_backend.store.tables import Episode, PairedTransfer, Transfer
from mifi_backend.store.upsert import upsert

TransferTable = type[Transfer] | type[PairedTransfer]
# Statements that each write runs are built once: that takes longer than running them.
_REWARDS = (
    select(col(Episode.reward))
    .filter_by(run_id=bindparam("run_id"))
    .where(col(Episode.episode).between(bindparam("first"), bindparam("last")))
    .order_by(col(Episode.episode))
)


def read_transfers(
    connection: Connection, run_ids: Iterable[int], table: TransferTable = Transfer
) -> dict[int, analysis.Transfer]:
    rows = connection.execute(_of_runs(table), {"run_ids": list(run_ids)})
    return {run_id: stored_transfer(*columns) for run_id, *columns in rows}


@cache
def _of_runs(table: Any) -> Select[*tuple[Any, ...]]:
    wanted = table.run_id.in_(bindparam("run_ids", expanding=True))
    return select(table.run_id, *transfer_columns(table)).where(wanted)


def transfer_columns(table: TransferTable) -> list[Any]:
    """The arguments of `stored_transfer`."""
    windows = "before_mean", "after_mean", "before_episodes", "after_episodes", "short"
    return [getattr(table, name) for name in (*windows, "recovery", "observed_episodes")]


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
    wanted = {"run_id": run_id, "first": episodes.start, "last": episodes.stop - 1}
    return np.array(connection.scalars(_REWARDS, wanted).all(), np.float64)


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


def stored_transfer(
    before: float,
    after: float,
    before_episodes: int,
    after_episodes: int,
    short: bool,
    recovery: RecoveryOutcome,
    observed_episodes: int,
) -> analysis.Transfer:
    return analysis.Transfer(
        penalty=after - before,
        before=before,
        after=after,
        before_episodes=before_episodes,
        after_episodes=after_episodes,
        short=short,
        recovery=recovery,
        recovery_episodes=observed_episodes if recovery == "recovered" else None,
        observed_episodes=observed_episodes,
    )
