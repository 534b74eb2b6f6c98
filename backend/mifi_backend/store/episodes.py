"""The one writer of episodes, and of all that is derived from them."""

import math
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from sqlalchemy import delete
from sqlmodel import Session, col

from mifi.analysis.course import Course, planned_course
from mifi.learning.interface import RoundReport
from mifi.spec import HierarchySpec, StudySpec
from mifi.spec.kinds import TrainingSpec
from mifi_backend.store import pairs, rollups
from mifi_backend.store.bulk import Column, insert_columns, insert_rows
from mifi_backend.store.generations import discard_generations
from mifi_backend.store.studies import count_new
from mifi_backend.store.tables import Diagnostic, Episode, Run

MAX_DIAGNOSTICS_PER_RUN = 500
_LEARNER_VALUES = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")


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
    insert_columns(connection, "episode", _episode_columns(new))
    every = {id_: _diagnostic_steps(spec.variant(run.variant)) for id_, run in runs.items()}
    sampled = [_diagnostic_row(r) for r in new if r.step % every[r.run_id] == 0]
    insert_rows(connection, "diagnostic", ("run_id", "episode", "step", *_LEARNER_VALUES), sampled)
    rollups.extend(connection, _courses(spec, runs), new)
    session.flush()
    pairs.extend(connection, spec, runs)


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
        session.flush()
        pairs.rewind(connection, spec, kept)
    return bool(kept)


def _courses(spec: StudySpec, runs: Mapping[int, Run]) -> dict[int, Course]:
    return {id_: planned_course(spec, run.lofi_percent, run.variant) for id_, run in runs.items()}


def _diagnostic_steps(spec: StudySpec) -> int:
    return math.ceil(spec.rounds / MAX_DIAGNOSTICS_PER_RUN) * spec.round_steps


def _episode_columns(reports: Sequence[RoundReport]) -> dict[str, Column]:
    """By run, the order of the table's key."""
    reports = sorted(reports, key=attrgetter("run_id"))
    rewards = [report.reward for report in reports]
    counts = np.array([len(reward) for reward in rewards])
    first_episodes = np.array([report.first_episode for report in reports])
    first_rows = counts.cumsum() - counts
    simulators: list[str] = []
    for report in reports:
        used = report.simulator
        simulators += [used] * len(report.reward) if isinstance(used, str) else used
    return {
        "run_id": np.repeat([report.run_id for report in reports], counts),
        "episode": np.repeat(first_episodes - first_rows, counts) + np.arange(counts.sum()),
        "step": np.repeat([report.step for report in reports], counts),
        "simulator": simulators,
        "reward": np.concatenate(rewards),
        "intrusion_steps": np.concatenate(
            [report.metrics["intrusion_steps"] for report in reports]
        ).astype(np.int64),
        "mean_drift_rad": np.concatenate([report.metrics["mean_drift_rad"] for report in reports]),
    }


def _diagnostic_row(report: RoundReport) -> tuple[Any, ...]:
    values = (report.diagnostics.get(name, math.nan) for name in _LEARNER_VALUES)
    finite = (float(value) if math.isfinite(value) else None for value in values)
    return (report.run_id, report.first_episode + len(report.reward) - 1, report.step, *finite)
