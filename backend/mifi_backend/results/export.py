"""Every episode, generation or evaluation scenario of a study, in constant memory."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Engine, Row, Select, bindparam, select
from sqlmodel import SQLModel, col

from mifi.analysis.course import LENGTH, Course
from mifi.analysis.tables import to_csv
from mifi.core.metrics import Metric
from mifi.hierarchy.interface import Score, TeamEvaluation
from mifi.spec import HierarchySpec, StudySpec
from mifi.spec.imported import ImportedSpec
from mifi_backend.results.rows import is_hierarchy, kind_of, row_of, run_rows, spec_of
from mifi_backend.store import scenarios
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.records import read_courses, unpack_metrics
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Baseline, Episode, Evaluation, Generation, Run, Study

CHUNK_EPISODES = 5000
NUMBERED_BY: Mapping[type[SQLModel], tuple[str, int]] = {
    Episode: ("episode", 0),
    Generation: ("generation", 1),
}
"""The column that numbers a run's rows, and its first value."""

Columns = dict[str, type]
Rows = Sequence[Sequence[Any]]

_OF_POLICY: Columns = {
    "run_id": int,
    "algorithm": str,
    "lofi_percent": float,
    "seed": int,
    "variant": str,
}
_OF_TEAM: Columns = {"run_id": int, "mode": str, "seed": int}
_OF_EPISODE: Columns = {"episode": int, "step": int, "simulator": str, "reward": float}
_OF_SCORE: Columns = dict.fromkeys(Score.model_fields, float)


@dataclass(frozen=True)
class Sheet:
    """A table whose pages are read as they are used. What is absent is None."""

    labels: Columns
    values: Columns
    pages: Iterator[tuple[Sequence[Any], Rows]]
    """Each is the labels that its rows share, and at least one row of values."""


def episodes_csv(engine: Engine, study_id: int) -> Iterator[str]:
    return as_csv(episode_sheet(engine, study_id))


def as_csv(sheet: Sheet) -> Iterator[str]:
    yield to_csv([*sheet.labels, *sheet.values], []).removesuffix("\r\n") + "\n"
    for labels, rows in sheet.pages:
        prefix = to_csv(list(sheet.labels), [labels]).partition("\r\n")[2].removesuffix("\r\n")
        csv.writer(text := io.StringIO()).writerows(rows)
        yield "".join([f"{prefix},{line}\n" for line in text.getvalue().split("\r\n")[:-1]])


def episode_sheet(engine: Engine, study_id: int) -> Sheet:
    """By run and episode, or for a hierarchy study by run and generation."""
    with engine.connect() as connection:
        spec, runs = (
            stored_spec(row_of(connection, Study, study_id)),
            run_rows(connection, study_id),
        )
        courses = {} if isinstance(spec, HierarchySpec) else read_courses(connection, spec, runs)
    if isinstance(spec, HierarchySpec):
        values = {"generation": int} | _OF_SCORE
        pages = (
            (_labels(run, True), rows)
            for run in runs
            for rows in pages_of(engine, run, Generation, list(values))
        )
        return Sheet(_OF_TEAM, values, pages)
    planned = [c.plan.metrics for c in courses.values() if c.plan] or [ImportedSpec.metrics]
    metrics = chain(*dict.fromkeys([*planned, *(c.record.metrics for c in courses.values())]))
    types = _types(metrics)
    pages = (
        (_labels(run, False), rows)
        for run in runs
        for rows in episode_pages(engine, run, courses[run.id], list(_OF_EPISODE), types)
    )
    return Sheet(_OF_POLICY, _OF_EPISODE | types | {LENGTH.name: int}, pages)


def episode_pages(
    engine: Engine, run: Row[Any], course: Course, names: Sequence[str], metrics: Columns
) -> Iterator[Rows]:
    """These columns of a run's episodes, then these metrics, then the length."""
    held = [metric.name for metric in course.record.metrics]
    for rows in pages_of(engine, run, Episode, [*names, "length", "metrics"]):
        *columns, lengths, packed = zip(*rows, strict=True)
        stored, absent = (
            dict(zip(held, unpack_metrics(packed), strict=True)),
            np.full(len(rows), np.nan),
        )
        cells = (_cells(stored.get(name, absent), kind) for name, kind in metrics.items())
        yield list(zip(*columns, *cells, lengths, strict=True))


def _cells(values: NDArray[np.float64], kind: type) -> list[Any]:
    known = np.isfinite(values)
    cells: list[Any] = np.where(known, values, 0).astype(kind).tolist()
    return cells if known.all() else [c if k else None for c, k in zip(cells, known, strict=True)]


def evaluation_sheet(engine: Engine, study_id: int) -> Sheet:
    """Runs, then baselines; by scenario, or for a hierarchy study by noise offset."""
    with engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        keys = col(Baseline.variant), col(Baseline.name)
        baselines = connection.execute(select(*keys).filter_by(study_id=study_id).order_by(*keys))
        of_teams = is_hierarchy(study)
        of_run = select(col(Evaluation.scenarios)).filter_by(run_id=bindparam("run_id"))
        sources = [([*_labels(run, of_teams), None], of_run, {"run_id": run.id}) for run in runs]
        for variant, name in baselines:
            stored = select(col(Baseline.scenarios)).filter_by(
                study_id=study_id, variant=variant, name=name
            )
            labels = [None] * 3 + ([name] if of_teams else [None, variant, name])
            sources.append((labels, stored, {}))
    if study.spec["kind"] not in ("curriculum", "hierarchy"):
        raise ConflictError(f"Study {study_id} is {kind_of(study)}, which has no evaluations.")
    fields = {} if of_teams else _evaluated_columns(spec_of(study))

    def pages() -> Iterator[tuple[Sequence[Any], Rows]]:
        for labels, stored, keys in sources:
            with engine.connect() as connection:
                if (data := connection.scalar(stored, keys)) is None:
                    row_of(connection, Study, study_id)
            if data is not None:
                yield labels, _score_rows(study, data) if of_teams else _scenario_rows(data, fields)

    if of_teams:
        return Sheet(_OF_TEAM | {"baseline": str}, {"noise_offset": float} | _OF_SCORE, pages())
    return Sheet(_OF_POLICY | {"baseline": str}, {"scenario": int} | fields, pages())


def pages_of(
    engine: Engine, run: Row[Any], table: type[SQLModel], names: Sequence[str]
) -> Iterator[Rows]:
    """These columns of a run's episodes or generations, in order."""
    first, page = NUMBERED_BY[table][1], _page_query(table, tuple(names))
    end = first + run.episodes
    for low in range(first, end, CHUNK_EPISODES):
        high = min(low + CHUNK_EPISODES, end) - 1
        # A transaction for each chunk: a slow download must not hold the database's log open.
        with engine.connect() as connection:
            rows = connection.execute(page, {"run_id": run.id, "low": low, "high": high}).all()
            if len(rows) <= high - low:
                row_of(connection, Run, run.id)  # a study deleted meanwhile must not look complete
        if rows:
            yield rows


@cache
def _page_query(table: Any, names: tuple[str, ...]) -> Select[Any]:
    """Made once, as that takes longer than reading a short run."""
    number = getattr(table, NUMBERED_BY[table][0])
    own = select(*(getattr(table, name) for name in names)).filter_by(run_id=bindparam("run_id"))
    return own.where(number.between(bindparam("low"), bindparam("high"))).order_by(number)


def _labels(run: Row[Any], of_team: bool) -> list[Any]:
    if of_team:
        return [run.id, run.algorithm, run.seed]
    return [run.id, run.algorithm, run.lofi_percent, run.seed, run.variant]


def _evaluated_columns(spec: StudySpec) -> Columns:
    tasks = (spec.variant(name).description for name in spec.variant_names)
    return {"reward": float} | _types(metric for task in tasks for metric in task.metrics)


def _types(metrics: Iterable[Metric]) -> Columns:
    return {metric.name: int if metric.form == "count" else float for metric in metrics}


def _scenario_rows(data: bytes, fields: Columns) -> Rows:
    stored = scenarios.columns_of(data)
    absent = np.full(len(stored["reward"]), np.nan)
    columns = (_cells(stored.get(name, absent), kind) for name, kind in fields.items())
    return list(zip(range(len(absent)), *columns, strict=True))


def _score_rows(study: Row[Any], data: bytes) -> Rows:
    """A baseline has no noisy scores."""
    evaluation = TeamEvaluation.model_validate_json(data)
    noisy = zip(study.spec["noise_offsets"], evaluation.noisy, strict=False)
    return [(offset, *dict(score).values()) for offset, score in [(None, evaluation.score), *noisy]]
