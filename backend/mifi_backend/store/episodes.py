"""The one writer of episodes, and of all that is derived from them."""

import math
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, insert
from sqlmodel import Session, col

from mifi.learning.interface import RoundReport
from mifi.spec import StudySpec
from mifi_backend.store import rollups
from mifi_backend.store.tables import Diagnostic, Episode, Run

MAX_DIAGNOSTICS_PER_RUN = 500
_LEARNER_VALUES = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")
_COLUMNS = "episode (run_id, episode, step, simulator, reward, intrusion_steps, mean_drift_rad)"


def write_rounds(
    session: Session, spec: StudySpec, runs: Mapping[int, Run], reports: Sequence[RoundReport]
) -> None:
    """Append to these runs of a locked study.

    Rounds that are already stored are passed over, so a commit in doubt can be repeated.
    """
    new = []
    for report in reports:
        run = runs[report.run_id]
        if report.first_episode > run.episodes:
            raise ValueError(f"run {run.id} skips from {run.episodes} to {report.first_episode}")
        if report.first_episode == run.episodes:
            run.episodes += len(report.reward)
            new.append(report)
    if not new:
        return
    connection = session.connection()
    _insert_episodes(connection, new)
    every = math.ceil(spec.rounds / MAX_DIAGNOSTICS_PER_RUN) * spec.round_steps
    if diagnostics := [_diagnostic(report) for report in new if report.step % every == 0]:
        connection.execute(insert(Diagnostic), diagnostics)
    rollups.extend(connection, spec, _lofi_percent(runs), new)


def rewind(
    session: Session, spec: StudySpec, runs: Mapping[int, Run], episodes: Mapping[int, int]
) -> bool:
    """Keep only each run's first `episodes`; none of a run that is absent. True if any went."""
    kept = {id_: episodes.get(id_, 0) for id_ in runs if episodes.get(id_, 0) < runs[id_].episodes}
    connection = session.connection()
    for run_id, count in kept.items():
        runs[run_id].episodes = count
        for table in (Episode, Diagnostic):
            later = (col(table.run_id) == run_id, col(table.episode) >= count)
            connection.execute(delete(table).where(*later))
    if kept:
        rollups.rewind(connection, spec, _lofi_percent(runs), kept)
    return bool(kept)


def _lofi_percent(runs: Mapping[int, Run]) -> dict[int, float]:
    return {run_id: run.lofi_percent for run_id, run in runs.items()}


def _insert_episodes(connection: Connection, reports: Sequence[RoundReport]) -> None:
    rows = [
        row
        for report in sorted(reports, key=lambda report: report.run_id)
        for row in zip(
            repeat(report.run_id),
            range(report.first_episode, report.first_episode + len(report.reward)),
            repeat(report.step),
            repeat(report.simulator),
            report.reward.tolist(),
            report.intrusion_steps.tolist(),
            report.mean_drift_rad.tolist(),
        )
    ]
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {_COLUMNS} VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        return
    # Not COPY: the server cannot time out a client that freezes in the middle of one.
    connection.exec_driver_sql(
        f"INSERT INTO {_COLUMNS} SELECT * FROM unnest(%s::int[], %s::int[], %s::int[], "
        "%s::text[], %s::float8[], %s::int[], %s::float8[])",
        tuple("{" + ",".join(map(str, column)) + "}" for column in zip(*rows, strict=True)),
    )


def _diagnostic(report: RoundReport) -> dict[str, Any]:
    values = {name: report.diagnostics.get(name, np.nan) for name in _LEARNER_VALUES}
    return {
        "run_id": report.run_id,
        "episode": report.first_episode + len(report.reward) - 1,
        "step": report.step,
        **{name: float(value) if math.isfinite(value) else None for name, value in values.items()},
    }
