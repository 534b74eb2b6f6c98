"""What is derived from episodes as they are written: curve tiles, and the effect of the switch.

Penalty and recovery are worked out from the episode rows themselves, so they are exact.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, delete, select
from sqlmodel import col

from mifi import analysis
from mifi.analysis.metrics import window_rounds
from mifi.learning.interface import RoundReport
from mifi.spec import StudySpec
from mifi_backend.store import tiles
from mifi_backend.store.tables import Episode, Transfer
from mifi_backend.store.upsert import upsert


def extend(
    connection: Connection,
    spec: StudySpec,
    lofi_percent: Mapping[int, float],
    reports: Sequence[RoundReport],
) -> None:
    """Call once the rows of these rounds, which follow on from those before, are inserted."""
    by_run = defaultdict(list)
    for report in reports:
        by_run[report.run_id].append(report)
    tails = {
        run_id: tiles.Tail(
            lofi_episodes(spec, lofi_percent[run_id]),
            rounds[0].first_episode,
            np.array(
                [np.concatenate([getattr(r, name) for r in rounds]) for name in tiles.METRICS]
            ),
        )
        for run_id, rounds in by_run.items()
    }
    tiles.write(connection, spec.episodes, tails)

    earlier = read_transfers(connection, tails)
    rows = []
    for run_id, tail in tails.items():
        percent, before = lofi_percent[run_id], earlier.get(run_id)
        first_round = analysis.first_round_needed(spec, percent, before)
        window_end = tail.switch + window_rounds(spec, percent)[1] * spec.n_envs
        if first_round is not None and tail.first_episode + tail.values.shape[1] >= window_end:
            rewards = _rewards(connection, run_id, first_round * spec.n_envs, tail)
            round_rewards = rewards.reshape(-1, spec.n_envs).mean(axis=1)
            if transfer := analysis.measure_transfer(spec, percent, round_rewards, before):
                rows.append(_to_row(run_id, transfer))
    upsert(connection, Transfer, rows)


def rewind(
    connection: Connection,
    spec: StudySpec,
    lofi_percent: Mapping[int, float],
    episodes: Mapping[int, int],
) -> None:
    """Call when these runs have been cut back to their first `episodes`."""
    nothing = np.empty((len(tiles.METRICS), 0))
    tails = {
        run_id: tiles.Tail(lofi_episodes(spec, lofi_percent[run_id]), kept, nothing)
        for run_id, kept in episodes.items()
    }
    tiles.truncate(connection, spec.episodes, tails)

    for run_id, transfer in read_transfers(connection, tails).items():
        observed = episodes[run_id] - tails[run_id].switch
        if observed < transfer.after_episodes:
            connection.execute(delete(Transfer).where(col(Transfer.run_id) == run_id))
        elif observed < transfer.observed_episodes:
            pending = {"recovery": "pending", "observed_episodes": observed}
            upsert(connection, Transfer, [_to_row(run_id, transfer) | pending])


def lofi_episodes(spec: StudySpec, lofi_percent: float) -> int:
    return spec.lofi_rounds(lofi_percent) * spec.n_envs


def read_transfers(connection: Connection, run_ids: Iterable[int]) -> dict[int, analysis.Transfer]:
    rows = connection.execute(select(Transfer).where(col(Transfer.run_id).in_(list(run_ids))))
    return {row.run_id: _from_row(row) for row in rows}


def _rewards(connection: Connection, run_id: int, first: int, tail: tiles.Tail) -> tiles.Values:
    """From episode `first` on. Only those before the tail are read back."""
    older = connection.scalars(
        select(col(Episode.reward))
        .where(col(Episode.run_id) == run_id)
        .where(col(Episode.episode).between(first, tail.first_episode - 1))
        .order_by(col(Episode.episode))
    ).all()
    return np.concatenate([older, tail.values[0, max(first - tail.first_episode, 0) :]])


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
