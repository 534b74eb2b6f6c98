"""The rows that a study of policies exports."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Engine, Row, select
from sqlmodel import col

from mifi.analysis.course import LENGTH, Course
from mifi.core.metrics import Metric
from mifi.formats.logged import LOGGED_METRICS
from mifi.spec import StudySpec
from mifi_backend.kinds.interface import RunStream
from mifi_backend.results.counts import may_have_fractions, stored_scenarios, widened
from mifi_backend.results.paging import Block, Columns, pages_of
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store import scenarios
from mifi_backend.store.records import pages as record_pages
from mifi_backend.store.records import read_courses, unpack_metrics
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Episode, Run, Validation

_OF_EPISODE: Columns = {"episode": int, "step": int, "simulator": str, "reward": float}
_ByName = Mapping[str, NDArray[Any]]


def episodes(
    connection: Connection, study: Row[Any], runs: Sequence[Row[Any]]
) -> tuple[Columns, RunStream[Block]]:
    courses = read_courses(connection, stored_spec(study), runs)
    planned = [c.plan.metrics for c in courses.values() if c.plan] or [LOGGED_METRICS]
    metrics = chain(*dict.fromkeys([*planned, *(c.record.metrics for c in courses.values())]))
    types = _types(metrics)
    if may_have_fractions(stored_spec(study).curriculum, types):
        types = widened(types, _episode_metrics(connection, runs, courses))

    def pages(engine: Engine, run: Row[Any]) -> Iterator[Block]:
        return episode_pages(engine, run, courses[run.id], list(_OF_EPISODE), types)

    return _OF_EPISODE | types | {LENGTH.name: int}, pages


def _episode_metrics(
    connection: Connection, runs: Sequence[Row[Any]], courses: Mapping[int, Course]
) -> Iterator[_ByName]:
    for run in runs:
        names = [metric.name for metric in courses[run.id].record.metrics]
        for _, (packed,) in record_pages(connection, run.id, range(run.episodes), Episode.metrics):
            yield dict(zip(names, unpack_metrics(packed), strict=True))


def episode_pages(
    engine: Engine, run: Row[Any], course: Course, names: Sequence[str], metrics: Columns
) -> Iterator[Block]:
    """These columns of a run's episodes, then these metrics, then the length."""
    held = [metric.name for metric in course.record.metrics]
    for rows in pages_of(engine, run, Episode, [*names, "length", "metrics"]):
        *columns, lengths, packed = zip(*rows, strict=True)
        stored, absent = (
            dict(zip(held, unpack_metrics(packed), strict=True)),
            np.full(len(rows), np.nan),
        )
        cells = (_cells(stored.get(name, absent), kind) for name, kind in metrics.items())
        yield [*columns, *cells, lengths]


def _cells(values: NDArray[np.float64], kind: type) -> list[Any]:
    known = np.isfinite(values)
    cells: list[Any] = np.where(known, values, 0).astype(kind).tolist()
    return cells if known.all() else [c if k else None for c, k in zip(cells, known, strict=True)]


def evaluations(
    connection: Connection, study: Row[Any]
) -> tuple[Columns, Callable[[bytes], Block]]:
    fields = _evaluated_columns(spec := spec_of(study))
    if may_have_fractions(spec, fields):
        fields = widened(fields, map(scenarios.columns_of, stored_scenarios(connection, study.id)))
    return {"scenario": int} | fields, lambda data: _scenario_block(data, fields)


def validations(connection: Connection, study: Row[Any]) -> tuple[Columns, RunStream[Block]]:
    means: Columns = dict.fromkeys(_evaluated_columns(spec_of(study)), float)

    def pages(engine: Engine, run: Row[Any]) -> Iterator[Block]:
        if rows := validations_of(engine, run):
            values = [
                (row.step, row.hifi_steps, *map(({"reward": row.reward} | row.metrics).get, means))
                for row in rows
            ]
            yield list(zip(*values, strict=True))

    return {"step": int, "hifi_steps": int, **means}, pages


def validations_of(engine: Engine, run: Row[Any]) -> Sequence[Row[Any]]:
    own = select(Validation).filter_by(run_id=run.id).order_by(col(Validation.step))
    with engine.connect() as connection:
        row_of(connection, Run, run.id)  # a study deleted meanwhile must not look complete
        return connection.execute(own).all()


def _evaluated_columns(spec: StudySpec) -> Columns:
    tasks = (spec.variant(name).description for name in spec.variant_names)
    return {"reward": float} | _types(metric for task in tasks for metric in task.metrics)


def _types(metrics: Iterable[Metric]) -> Columns:
    return {metric.name: int if metric.form == "count" else float for metric in metrics}


def _scenario_block(data: bytes, fields: Columns) -> Block:
    stored = scenarios.columns_of(data)
    absent = np.full(len(stored["reward"]), np.nan)
    columns = (_cells(stored.get(name, absent), kind) for name, kind in fields.items())
    return [list(range(len(absent))), *columns]


def check_evaluation(data: bytes) -> None:
    records = scenarios.unpack(data)
    types = (records.dtype[name] for name in records.dtype.names or ())
    if records.ndim != 1 or any(each.kind not in "if" for each in types):
        raise ValueError("an evaluation is not an array of scenarios")
    scenarios.summarise(data)
    scenarios.check_agents(data)
