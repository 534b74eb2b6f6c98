"""The curves that a study of policies exports to TensorBoard."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, Engine, Row, bindparam, select
from sqlmodel import col

from mifi.analysis.course import Course
from mifi.formats.event_files import Point
from mifi_backend.kinds.curriculum.exports import episode_pages, validations_of
from mifi_backend.kinds.interface import RunStream
from mifi_backend.results.paging import Columns
from mifi_backend.store.episodes import LEARNER_VALUES
from mifi_backend.store.records import read_courses
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Diagnostic

_POINTS_AT_ONCE = 5000
_SAMPLES = select(Diagnostic).filter_by(run_id=bindparam("run_id")).order_by(col(Diagnostic.step))


def events(
    connection: Connection, study: Row[Any], runs: Sequence[Row[Any]]
) -> RunStream[list[Point]]:
    courses = read_courses(connection, stored_spec(study), runs)
    return lambda engine, run: _episode_points(engine, run, courses[run.id])


def _episode_points(engine: Engine, run: Row[Any], course: Course) -> Iterator[list[Point]]:
    means = _means_by_step(engine, run, course)
    while points := list(islice(means, _POINTS_AT_ONCE)):
        yield points
    with engine.connect() as connection:
        samples = connection.execute(_SAMPLES, {"run_id": run.id}).all()
    yield [
        (s.step, [(f"train/{name}", getattr(s, name)) for name in LEARNER_VALUES]) for s in samples
    ]
    validated = validations_of(engine, run)
    yield [_means("validation", row.step, row.reward, row.metrics) for row in validated]
    yield [_means("eval", run.policy_step or run.steps, run.eval_reward, run.metrics)]


def _means(group: str, step: int, reward: float | None, metrics: dict[str, float]) -> Point:
    means = {"reward": reward} | metrics
    return step, [(f"{group}/{name}", mean) for name, mean in means.items()]


def _means_by_step(engine: Engine, run: Row[Any], course: Course) -> Iterator[Point]:
    """Several episodes may end at one step, of which TensorBoard keeps only the last value."""
    metrics: Columns = {metric.name: float for metric in course.record.metrics}
    tags = [f"episode/{curve.name}" for curve in course.curves]
    blocks = episode_pages(engine, run, course, ["step", "reward"], metrics)
    rows = (row for block in blocks for row in zip(*block, strict=True))
    for step, episodes in groupby(rows, itemgetter(0)):
        _, *columns = zip(*episodes, strict=True)
        known = ([value for value in values if value is not None] for values in columns)
        # The length comes last, and is a curve only where it varies.
        yield step, zip(tags, (fmean(values) if values else None for values in known), strict=False)
