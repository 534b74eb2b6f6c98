"""The record of what each run has flown, and the courses that follow from it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Text, cast, func, select
from sqlmodel import col

from mifi.analysis.course import UNKNOWN_SIMULATOR, Course, Plan, Record, course_of, logged_course
from mifi.analysis.milestones import extend_milestones
from mifi.core.metrics import Metric
from mifi.formats.logged import LOGGED_METRICS, LOGGED_SIMULATORS
from mifi.learning.interface import SimulatorUse
from mifi.spec import BASE_VARIANT, AnySpec
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.tables import Episode, Run, RunRecord
from mifi_backend.store.upsert import upsert

_STORED = np.dtype(">f8")  # as Postgres's float8send writes it
METRIC_BYTES = _STORED.itemsize
_PAGE_EPISODES = 100_000
RECORD_COLUMNS = cast(RunRecord.usage, Text), col(RunRecord.marks), cast(RunRecord.metrics, Text)
LOG_COLUMNS = col(ImportedRun.train_seconds), col(ImportedRun.marks)
_COURSES = select(col(RunRecord.run_id), *RECORD_COLUMNS, *LOG_COLUMNS).outerjoin(
    ImportedRun, col(ImportedRun.run_id) == RunRecord.run_id
)
_USAGE = TypeAdapter(tuple[SimulatorUse, ...])


def pack_metrics(columns: Sequence[ArrayLike], episodes: int) -> list[bytes]:
    """The `metrics` of each of some episodes, from a column for each metric."""
    if not columns:
        return [b""] * episodes
    rows = np.array(columns, _STORED).T.copy()
    packed: list[bytes] = rows.view(f"V{len(columns) * METRIC_BYTES}").ravel().tolist()
    return packed


def unpack_metrics(packed: Sequence[bytes]) -> NDArray[np.float64]:
    """(metric, episode), of at least one episode."""
    return np.frombuffer(b"".join(packed), _STORED).reshape(len(packed), -1).T.astype(np.float64)


def read_courses(
    connection: Connection, spec: AnySpec, runs: Sequence[Run | Row[*tuple[Any, ...]]]
) -> dict[int, Course]:
    rows = connection.execute(_COURSES.where(col(RunRecord.run_id).in_([run.id for run in runs])))
    stored, plan_of = {run_id: columns for run_id, *columns in rows}, planner(spec)
    return {
        run.id: stored_course(plan_of(run.lofi_percent, run.variant), *stored.get(run.id, ()))
        for run in runs
    }


def planner(spec: AnySpec) -> Callable[[float, str], Plan | None]:
    """Gives the plan of a split and a variant, which a study from logs does not have."""
    study = spec.curriculum

    @cache
    def plan_of(lofi_percent: float, variant: str) -> Plan | None:
        if study is None:
            return None
        # A trial's variant is not in its search's spec.
        own = study.variant(variant if variant in study.variants else BASE_VARIANT)
        return Plan.of(own, lofi_percent)

    return plan_of


@lru_cache(maxsize=256)  # the seeds of a cell mostly have one record
def stored_course(
    plan: Plan | None,
    usage: str | None = None,
    milestones: bytes | None = None,
    metrics: str | None = None,
    seconds: float | None = None,
    clock: bytes | None = None,
) -> Course:
    """From `RECORD_COLUMNS`, which a run has from its first round on, and `LOG_COLUMNS`."""
    record = Record(
        _USAGE.validate_json(usage or "[]", strict=True),
        milestones or b"",
        metrics_named(json.loads(metrics or "[]"), plan.metrics if plan else LOGGED_METRICS),
    )
    return course_of(plan, record) if plan else logged_course(record, seconds, clock or b"")


def read_usage(stored: Sequence[Mapping[str, Any]]) -> tuple[SimulatorUse, ...]:
    return _USAGE.validate_python(stored)


def with_record(course: Course, record: Record) -> Course:
    if course.plan is None:
        return logged_course(record, course.seconds, course.clock)
    return course_of(course.plan, record)


def write_records(connection: Connection, courses: Mapping[int, Course]) -> None:
    rows = [
        {
            "run_id": run_id,
            "usage": _USAGE.dump_json(course.record.usage).decode(),
            "marks": course.record.milestones,
            "metrics": json.dumps([metric.name for metric in course.record.metrics]),
        }
        for run_id, course in courses.items()
    ]
    upsert(connection, RunRecord, rows)


def with_episodes(
    plan: Plan | None, record: Record, lengths: ArrayLike, simulators: Sequence[str | None]
) -> Record:
    """With milestones for the next episodes, which its usage already counts."""
    # A LoFi that is the very HiFi simulator counts as that.
    lower = {use.simulator for use in record.usage} - {record.usage[-1].simulator}
    in_lofi = np.fromiter(map(lower.__contains__, simulators), np.bool_, len(simulators))
    switch = 0 if plan and plan.handover else record.lofi_episodes
    return replace(
        record, milestones=extend_milestones(record.milestones, lengths, in_lofi, switch)
    )


def recounted(
    connection: Connection,
    run_id: int,
    course: Course,
    usage: tuple[SimulatorUse, ...] | None = None,
) -> Course:
    """With the record that its stored episodes give. They tell `usage` too, but not its seconds."""
    usage = usage or _usage_of_episodes(connection, run_id, course)
    # From the start, as the milestones of a longer run are too far apart for a shorter one.
    record = replace(course.record, usage=usage, milestones=b"")
    kept = range(record.episodes)
    for _, page in pages(connection, run_id, kept, Episode.length, Episode.simulator):
        lengths, simulators = page
        record = with_episodes(course.plan, record, lengths, simulators)
    return with_record(course, record)


def pages(
    connection: Connection, run_id: int, episodes: range, *columns: Any
) -> Iterator[tuple[int, Iterator[tuple[Any, ...]]]]:
    """The first episode and these columns of each page of a run's stored episodes."""
    own = select(*columns).filter_by(run_id=run_id).order_by("episode")
    for first in episodes[::_PAGE_EPISODES]:
        page = own.where(col(Episode.episode).between(first, first + _PAGE_EPISODES - 1))
        yield first, zip(*connection.execute(page).all(), strict=True)


def _usage_of_episodes(
    connection: Connection, run_id: int, course: Course
) -> tuple[SimulatorUse, ...]:
    sums = select(col(Episode.simulator), func.sum(Episode.length), func.count())
    rows = connection.execute(sums.filter_by(run_id=run_id).group_by(col(Episode.simulator)))
    flown = {name or UNKNOWN_SIMULATOR: (int(steps), count) for name, steps, count in rows}
    if not flown:
        return ()
    low, high = course.plan.simulators if course.plan else LOGGED_SIMULATORS
    steps, count = flown.pop(low, (0, 0))
    if course.plan and low == high:  # then only the plan tells the levels apart
        lofi_steps = min(steps, course.plan.lofi_steps)
        lofi_count = count * lofi_steps // steps
        flown[high], steps, count = (steps - lofi_steps, count - lofi_count), lofi_steps, lofi_count
    levels = [(low, (steps, count)), *(flown.items() or [(high, (0, 0))])]
    return tuple(SimulatorUse(name, n, count, None if n else 0.0) for name, (n, count) in levels)


def metrics_named(names: Iterable[str], described: Sequence[Metric]) -> tuple[Metric, ...]:
    known = {metric.name: metric for metric in described}
    return tuple(known.get(name) or Metric(name) for name in names)
