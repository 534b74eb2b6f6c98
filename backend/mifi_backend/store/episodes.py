"""The one writer of episodes, and of all that is derived from them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, insert
from sqlmodel import Session, col

from mifi.analysis.course import LENGTH, Course, Record
from mifi.learning.interface import RoundReport, SimulatorUse
from mifi.spec import StudySpec
from mifi_backend.store import pairs, records, rollups, tiles
from mifi_backend.store.bulk import Column, insert_columns, insert_rows
from mifi_backend.store.tables import CurveTile, Diagnostic, Episode, Run, Validation

MAX_DIAGNOSTICS_PER_RUN = 500
LEARNER_VALUES = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")


@dataclass(frozen=True)
class Episodes:
    """Consecutive episodes of one run, as in a `RoundReport`."""

    first: int
    simulators: Sequence[str | None]
    steps: NDArray[np.int64]
    lengths: NDArray[np.int64]
    reward: NDArray[np.float64]
    metrics: Sequence[NDArray[Any]]
    """In the order of the run's record."""


def write_rounds(
    session: Session, spec: StudySpec, runs: Mapping[int, Run], reports: Sequence[RoundReport]
) -> None:
    """Append to these runs of a locked study.

    Rounds that are already stored are passed over, so a commit in doubt can be repeated.
    """
    if not (new := _new_rounds(runs, reports)):
        return
    connection = session.connection()
    before = records.read_courses(connection, spec, [runs[run_id] for run_id in new])
    added, after, samples = {}, {}, []
    went_on: dict[object, Course] = {}  # the seeds of a cell mostly go on alike
    for run_id, rounds in new.items():
        course, last, run = before[run_id], rounds[-1], runs[run_id]
        record = replace(course.record, usage=last.usage)
        if not course.record.usage and course.plan:
            named = records.metrics_named(last.metrics, course.plan.metrics)
            record = replace(record, metrics=named)
        added[run_id] = episodes = _joined(rounds, [metric.name for metric in record.metrics])
        key = course, record, episodes.lengths.tobytes(), tuple(episodes.simulators)
        if (known := went_on.get(key)) is None:
            known = went_on[key] = _continued(course, record, episodes)
        after[run_id] = known
        run.episodes, run.steps = last.first_episode + len(last.reward), last.step
        every = _diagnostic_steps(spec.variant(run.variant))
        samples += [_diagnostic_row(report) for report in rounds if report.step % every == 0]
    insert_episodes(connection, added)
    insert_rows(connection, "diagnostic", ("run_id", "episode", "step", *LEARNER_VALUES), samples)
    if validated := [report for rounds in new.values() for report in rounds if report.validation]:
        connection.execute(insert(Validation), list(map(_validation_row, validated)))
    rollups.extend(connection, {id_: tail_of(before[id_], after[id_], added[id_]) for id_ in new})
    pairs.extend(connection, spec, after)


def _continued(course: Course, record: Record, added: Episodes) -> Course:
    record = records.with_episodes(course.plan, record, added.lengths, added.simulators)
    return records.with_record(course, record)


def insert_episodes(connection: Connection, added: Mapping[int, Episodes]) -> None:
    """Only their rows, by run."""
    ids = sorted(added)  # the order of the table's key
    parts = [added[run_id] for run_id in ids]
    counts = [len(part.reward) for part in parts]
    columns: dict[str, Column] = {
        "run_id": np.repeat(ids, counts),
        "episode": np.concatenate([part.first + np.arange(len(part.reward)) for part in parts]),
        "step": np.concatenate([part.steps for part in parts]),
        "simulator": list(chain.from_iterable(part.simulators for part in parts)),
        "reward": np.concatenate([part.reward for part in parts]),
        "length": np.concatenate([part.lengths for part in parts]),
        "metrics": list(
            chain.from_iterable(map(records.pack_metrics, (p.metrics for p in parts), counts))
        ),
    }
    insert_columns(connection, "episode", columns)


def tail_of(before: Course, after: Course, added: Episodes) -> tiles.Tail:
    rows = [added.reward, *added.metrics, *[added.lengths] * (LENGTH in after.curves)]
    return tiles.Tail(after, added.first, np.array(rows, np.float64), tiles.Layout.of(before))


def remake_tiles(connection: Connection, run_id: int, course: Course) -> None:
    """From the run's stored episodes."""
    connection.execute(delete(CurveTile).filter_by(run_id=run_id))
    columns = Episode.simulator, Episode.step, Episode.length, Episode.reward, Episode.metrics
    for first, page in records.pages(connection, run_id, range(course.record.episodes), *columns):
        simulators, *numbers, packed = page
        steps, lengths, reward = map(np.array, numbers)
        metrics = list(records.unpack_metrics(packed))
        stored = Episodes(first, simulators, steps, lengths, reward, metrics)
        tiles.write(connection, {run_id: tail_of(course, course, stored)})


def rewind(
    session: Session,
    spec: StudySpec,
    runs: Mapping[int, Run],
    episodes: Mapping[int, int],
    usage: Mapping[int, tuple[SimulatorUse, ...]] | None = None,
) -> bool:
    """Go back to what a `Checkpoint` covers; a run that is absent begins anew. True if any did."""
    usage = usage or {}
    kept = {}
    for run_id, run in runs.items():
        # A checkpoint of format 1 has no usage, but every round then added episodes.
        untold = run_id in episodes and run_id not in usage
        steps = run.steps if untold else sum(use.steps for use in usage.get(run_id, ()))
        if episodes.get(run_id, 0) < run.episodes or steps < run.steps:
            kept[run_id] = episodes.get(run_id, 0)
    for run_id, first_gone in kept.items():
        runs[run_id].episodes = first_gone
    if kept:
        _cut_back(session.connection(), spec, [runs[run_id] for run_id in kept], usage)
    return bool(kept)


def _cut_back(
    connection: Connection,
    spec: StudySpec,
    runs: Sequence[Run],
    usage: Mapping[int, tuple[SimulatorUse, ...]],
) -> None:
    before, after = records.read_courses(connection, spec, runs), {}
    for run in runs:
        later = col(Episode.run_id) == run.id, col(Episode.episode) >= run.episodes
        connection.execute(delete(Episode).where(*later))
        after[run.id] = records.recounted(connection, run.id, before[run.id], usage.get(run.id))
        run.steps = after[run.id].record.steps
        for table in (Diagnostic, Validation):
            later = col(table.run_id) == run.id, col(table.step) > run.steps
            connection.execute(delete(table).where(*later))
    change_courses(connection, spec, before, after)


def change_courses(
    connection: Connection,
    spec: StudySpec,
    before: Mapping[int, Course],
    after: Mapping[int, Course],
) -> None:
    """Fit what is derived from episodes to runs that were cut back, or whose budget has changed."""
    tails = {
        run_id: tiles.Tail(course, course.record.episodes, nothing, tiles.Layout.of(before[run_id]))
        for run_id, course in after.items()
        for nothing in [np.empty((len(course.curves), 0))]
    }
    rollups.rewind(connection, tails)
    pairs.rewind(connection, spec, after)


def _new_rounds(
    runs: Mapping[int, Run], reports: Sequence[RoundReport]
) -> dict[int, list[RoundReport]]:
    """By run. A round may add no episode, so it is known by its step."""
    new, ends = defaultdict(list), {id_: (run.steps, run.episodes) for id_, run in runs.items()}
    for report in reports:
        steps, episodes = ends[run_id := report.run_id]
        if report.step > steps:
            if report.first_episode != episodes:
                raise ValueError(f"run {run_id} skips from {episodes} to {report.first_episode}")
            ends[run_id] = report.step, episodes + len(report.reward)
            new[run_id].append(report)
    return new


def _joined(rounds: Sequence[RoundReport], metrics: Sequence[str]) -> Episodes:
    simulators: list[str] = []
    for report in rounds:
        used = report.simulator
        simulators += [used] * len(report.reward) if isinstance(used, str) else used
    return Episodes(
        first=rounds[0].first_episode,
        simulators=simulators,
        steps=np.concatenate([report.end_steps for report in rounds]),
        lengths=np.concatenate([report.lengths for report in rounds]),
        reward=np.concatenate([report.reward for report in rounds]),
        metrics=[np.concatenate([report.metrics[name] for report in rounds]) for name in metrics],
    )


def _validation_row(report: RoundReport) -> dict[str, Any]:
    validation = report.validation
    assert validation
    return {
        "run_id": report.run_id,
        "step": report.step,
        "hifi_steps": Record(report.usage).hifi_steps,
        "reward": validation.reward,
        "metrics": validation.metrics,
        "episodes": validation.episodes,
        "played_steps": validation.steps,
        "seconds": validation.seconds,
    }


def _diagnostic_steps(spec: StudySpec) -> int:
    return math.ceil(spec.rounds / MAX_DIAGNOSTICS_PER_RUN) * spec.round_steps


def _diagnostic_row(report: RoundReport) -> tuple[Any, ...]:
    values = (report.diagnostics.get(name, math.nan) for name in LEARNER_VALUES)
    finite = (float(value) if math.isfinite(value) else None for value in values)
    episodes = report.first_episode + len(report.reward)
    return (report.run_id, episodes - 1 if episodes else None, report.step, *finite)
