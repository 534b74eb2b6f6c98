"""A study as TensorBoard's event files, in a zip with a folder for each run."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from statistics import fmean
from typing import Any

from sqlalchemy import Engine, Row, bindparam, select
from sqlmodel import col

from mifi.analysis.course import Course
from mifi.formats.event_files import Point, event_file
from mifi.hierarchy.interface import Score
from mifi.spec import HierarchySpec
from mifi_backend.exchange.streams import zipped
from mifi_backend.results.export import Columns, episode_pages, pages_of
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows
from mifi_backend.store import Store
from mifi_backend.store.records import read_courses
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Diagnostic, Generation, Study

_POINTS_AT_ONCE = 5000
_OF_LEARNER = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")
_SAMPLES = select(Diagnostic).filter_by(run_id=bindparam("run_id")).order_by(col(Diagnostic.step))


def event_files(store: Store, study_id: int) -> Iterator[bytes]:
    with store.engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        spec = stored_spec(study)
        courses = {} if isinstance(spec, HierarchySpec) else read_courses(connection, spec, runs)
    time = study.created_at.timestamp()

    def points(run: Row[Any]) -> Iterator[list[Point]]:
        if run.id in courses:
            return _episode_points(store.engine, run, courses[run.id])
        return _generation_points(store.engine, run)

    return zipped(
        (
            f"{_folder(run, is_hierarchy(study))}/events.out.tfevents.{time:.0f}.mifi",
            event_file(time, points(run)),
        )
        for run in runs
    )


def _folder(run: Row[Any], of_team: bool) -> str:
    words = [
        run.algorithm,
        None if of_team or run.lofi_percent is None else f"lofi{run.lofi_percent:g}",
        None if run.seed is None else f"seed{run.seed}",
        None if of_team else run.variant,
        f"run{run.id}",
    ]
    return re.sub(r"[^\w.-]+", "-", "_".join(filter(None, words)), flags=re.ASCII).lstrip(".-")


def _generation_points(engine: Engine, run: Row[Any]) -> Iterator[list[Point]]:
    tags = [f"generation/{name}" for name in Score.model_fields]
    for rows in pages_of(engine, run, Generation, ["generation", *Score.model_fields]):
        yield [(row[0], zip(tags, row[1:], strict=True)) for row in rows]


def _episode_points(engine: Engine, run: Row[Any], course: Course) -> Iterator[list[Point]]:
    means = _means_by_step(engine, run, course)
    while points := list(islice(means, _POINTS_AT_ONCE)):
        yield points
    with engine.connect() as connection:
        samples = connection.execute(_SAMPLES, {"run_id": run.id}).all()
    yield [(s.step, [(f"train/{name}", getattr(s, name)) for name in _OF_LEARNER]) for s in samples]
    evaluated = {"reward": run.eval_reward} | run.metrics
    yield [(run.steps, [(f"eval/{name}", mean) for name, mean in evaluated.items()])]


def _means_by_step(engine: Engine, run: Row[Any], course: Course) -> Iterator[Point]:
    """Several episodes may end at one step, of which TensorBoard keeps only the last value."""
    metrics: Columns = {metric.name: float for metric in course.record.metrics}
    tags = [f"episode/{curve.name}" for curve in course.curves]
    rows = chain.from_iterable(episode_pages(engine, run, course, ["step", "reward"], metrics))
    for step, episodes in groupby(rows, itemgetter(0)):
        _, *columns = zip(*episodes, strict=True)
        known = ([value for value in values if value is not None] for values in columns)
        # The length comes last, and is a curve only where it varies.
        yield step, zip(tags, (fmean(values) if values else None for values in known), strict=False)
