"""The one writer of episodes, and of all that is derived from them."""

import math
from collections.abc import Mapping, Sequence
from itertools import count, repeat
from typing import Any

from sqlalchemy import delete
from sqlmodel import Session, col

from mifi.analysis.course import Course, planned_course
from mifi.learning.interface import RoundReport
from mifi.spec import HierarchySpec, StudySpec
from mifi.spec.kinds import TrainingSpec
from mifi_backend.store import rollups
from mifi_backend.store.bulk import insert_rows
from mifi_backend.store.generations import discard_generations
from mifi_backend.store.studies import count_new
from mifi_backend.store.tables import Diagnostic, Episode, Run

MAX_DIAGNOSTICS_PER_RUN = 500
_LEARNER_VALUES = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")
_EPISODE_COLUMNS = (
    "run_id",
    "episode",
    "step",
    "simulator",
    "reward",
    "intrusion_steps",
    "mean_drift_rad",
)


def write_rounds(
    session: Session, spec: StudySpec, runs: Mapping[int, Run], reports: Sequence[RoundReport]
) -> None:
    """Append to these runs of a locked study.

    Rounds that are already stored are passed over, so a commit in doubt can be repeated.
    """
    new = count_new(runs, reports, lambda r: (r.run_id, r.first_episode, len(r.reward)))
    if not new:
        return
    connection = session.connection()
    insert_rows(connection, "episode", _EPISODE_COLUMNS, _episode_rows(new))
    every = {id_: _diagnostic_steps(spec.variant(run.variant)) for id_, run in runs.items()}
    sampled = [_diagnostic_row(r) for r in new if r.step % every[r.run_id] == 0]
    insert_rows(connection, "diagnostic", ("run_id", "episode", "step", *_LEARNER_VALUES), sampled)
    rollups.extend(connection, _courses(spec, runs), new)


def rewind(
    session: Session, spec: TrainingSpec, runs: Mapping[int, Run], episodes: Mapping[int, int]
) -> bool:
    """Keep only each run's first `episodes`; none of a run that is absent. True if any went."""
    kept = {id_: episodes.get(id_, 0) for id_ in runs if episodes.get(id_, 0) < runs[id_].episodes}
    for run_id, first_gone in kept.items():
        runs[run_id].episodes = first_gone
    if isinstance(spec, HierarchySpec):
        discard_generations(session, kept)
        return bool(kept)
    connection = session.connection()
    for run_id, first_gone in kept.items():
        for table in (Episode, Diagnostic):
            later = (col(table.run_id) == run_id, col(table.episode) >= first_gone)
            connection.execute(delete(table).where(*later))
    if kept:
        rollups.rewind(connection, _courses(spec, runs), kept)
    return bool(kept)


def _courses(spec: StudySpec, runs: Mapping[int, Run]) -> dict[int, Course]:
    return {id_: planned_course(spec, run.lofi_percent, run.variant) for id_, run in runs.items()}


def _diagnostic_steps(spec: StudySpec) -> int:
    return math.ceil(spec.rounds / MAX_DIAGNOSTICS_PER_RUN) * spec.round_steps


def _episode_rows(reports: Sequence[RoundReport]) -> list[tuple[Any, ...]]:
    return [
        row
        for report in sorted(reports, key=lambda report: report.run_id)
        for row in zip(
            repeat(report.run_id),
            count(report.first_episode),
            repeat(report.step),
            repeat(report.simulator) if isinstance(report.simulator, str) else report.simulator,
            report.reward.tolist(),
            report.intrusion_steps.tolist(),
            report.mean_drift_rad.tolist(),
        )
    ]


def _diagnostic_row(report: RoundReport) -> tuple[Any, ...]:
    values = (report.diagnostics.get(name, math.nan) for name in _LEARNER_VALUES)
    finite = (float(value) if math.isfinite(value) else None for value in values)
    return (report.run_id, report.first_episode + len(report.reward) - 1, report.step, *finite)
