"""A study as TensorBoard's event files, in a zip with a folder for each run."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from statistics import fmean
from typing import Any

from sqlalchemy import Engine, Row, bindparam, select
from sqlmodel import col

from mifi.formats.event_files import Point, event_file
from mifi.hierarchy.interface import Score
from mifi_backend.exchange.streams import zipped
from mifi_backend.results.export import pages_of
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows
from mifi_backend.store import Store
from mifi_backend.store.scenarios import SAFETY
from mifi_backend.store.tables import Diagnostic, Episode, Generation, Study

_POINTS_AT_ONCE = 5000
_OF_EPISODES = ("reward", "intrusion_steps", "mean_drift_rad")
_OF_LEARNER = ("actor_loss", "critic_loss", "ent_coef", "action_std", "steps_per_second")
_OF_EVALUATION = {"eval_reward": "reward", "conflict_free": "conflict_free_share"} | {
    name: name for name in SAFETY
}
_SAMPLES = (
    select(Diagnostic).filter_by(run_id=bindparam("run_id")).order_by(col(Diagnostic.episode))
)


def event_files(store: Store, study_id: int) -> Iterator[bytes]:
    with store.engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
    points = _generation_points if is_hierarchy(study) else _episode_points
    time = study.created_at.timestamp()
    return zipped(
        (
            f"{_folder(run, is_hierarchy(study))}/events.out.tfevents.{time:.0f}.mifi",
            event_file(time, points(store.engine, run)),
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


def _episode_points(engine: Engine, run: Row[Any]) -> Iterator[list[Point]]:
    means, last_step = _means_by_step(engine, run), 0
    while points := list(islice(means, _POINTS_AT_ONCE)):
        last_step = points[-1][0]
        yield points
    with engine.connect() as connection:
        samples = connection.execute(_SAMPLES, {"run_id": run.id}).all()
    yield [(s.step, [(f"train/{name}", getattr(s, name)) for name in _OF_LEARNER]) for s in samples]
    yield [(last_step, [(f"eval/{tag}", getattr(run, c)) for c, tag in _OF_EVALUATION.items()])]


def _means_by_step(engine: Engine, run: Row[Any]) -> Iterator[Point]:
    """The episodes of a round end at one step, of which TensorBoard keeps only the last value."""
    tags = [f"episode/{name}" for name in _OF_EPISODES]
    rows = chain.from_iterable(pages_of(engine, run, Episode, ["step", *_OF_EPISODES]))
    for step, episodes in groupby(rows, itemgetter(0)):
        _, *columns = zip(*episodes, strict=True)
        means = [None if None in values else fmean(values) for values in columns]
        yield step, zip(tags, means, strict=True)
