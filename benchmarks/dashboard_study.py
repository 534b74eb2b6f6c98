"""The dashboard benchmark's study, and the processes that go on writing to it."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event

from sqlalchemy import text
from sqlmodel import Session

from mifi.analysis.course import planned_course
from mifi.analysis.transfer import pair_transfer
from mifi.spec import RunSpec, StudySpec
from mifi_backend.queue.control import add_seeds
from mifi_backend.store import Store, rollups, tiles
from mifi_backend.store.episodes import write_rounds
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import PairedTransfer, Run
from mifi_backend.store.transfers import write_transfers
from tests.support.generated import Feed, episodes_of

FLUSH_SECONDS = 0.5
WRITERS = (("A2C", "DDPG", "TD3"), ("PPO", "SAC"))
INGEST_ROUNDS = 250

Commit = tuple[float, int]
"""When a write was committed, and a revision of the study that has it."""


def build_study(store: Store, episodes: int) -> Feed:
    """The paper's 210 runs, finished, and the 30 of one more seed just begun.

    Every run has its own curves and transfer. To save minutes, only the first run's episode rows
    go through the writer; the database copies them for the others.
    """
    feed = Feed(store, {"preset": "paper", "total_steps": 150 * episodes})
    with store.write() as session:
        lock_study(session, feed.study_id)
        first, *others = runs_of(session, feed.study_id)
        write_rounds(session, feed.spec, {first.id: first}, list(feed.reports(first, episodes)))
        for run in others:
            course = planned_course(feed.spec, run.lofi_percent)
            values = episodes_of(feed.spec, RunSpec.of(run))
            tail = tiles.Tail(course, 0, values, tiles.Layout.of(course))
            rollups.extend(session.connection(), {run.id: tail})
            run.episodes, run.steps = episodes, course.steps
        _pair(session, feed.spec, others)
        _copy_episodes(session, others)
    feed.finish()
    add_seeds(store, feed.study_id, [49])
    feed.start_jobs()
    feed.advance(10)
    with store.write() as session:
        if session.connection().dialect.name == "postgresql":  # as autovacuum would have by now
            session.connection().execute(text("ANALYZE"))
    return feed


def _pair(session: Session, spec: StudySpec, runs: Sequence[Run]) -> None:
    """From each run's own rewards, which the copied rows do not hold."""
    paired = {}
    for run in runs:
        course, planned = planned_course(spec, run.lofi_percent), RunSpec.of(run)
        own, pure = (episodes_of(spec, r)[0] for r in (planned, replace(planned, lofi_percent=0)))
        if course.switch and (found := pair_transfer(course, own.take, pure.take, len(own), None)):
            paired[run.id] = found
    write_transfers(session.connection(), paired, PairedTransfer)


def _copy_episodes(session: Session, targets: Sequence[Run]) -> None:
    connection = session.connection()
    columns = "episode, step, simulator, reward, length, metrics"
    connection.execute(text(f"CREATE TEMPORARY TABLE source AS SELECT {columns} FROM episode"))
    is_postgres = connection.dialect.name == "postgresql"
    if is_postgres:  # an index is built far faster than it is kept up
        connection.execute(text("ALTER TABLE episode DROP CONSTRAINT pk_episode"))
    copy = text(f"INSERT INTO episode (run_id, {columns}) SELECT :id, {columns} FROM source")
    for run in targets:
        connection.execute(copy, {"id": run.id})
    if is_postgres:
        connection.execute(text("SET LOCAL maintenance_work_mem = '1GB'"))
        key = "CONSTRAINT pk_episode PRIMARY KEY (run_id, episode)"
        connection.execute(text(f"ALTER TABLE episode ADD {key}"))
    connection.execute(text("DROP TABLE source"))


@contextmanager
def writing(feed: Feed) -> Iterator[list[Commit]]:
    """Each of the five jobs stores a round twice a second. The list is filled on leaving."""
    context = multiprocessing.get_context("fork")
    stop, results = context.Event(), context.Queue()
    writers = [context.Process(target=_write, args=(feed, a, stop, results)) for a in WRITERS]
    for writer in writers:
        writer.start()
    commits: list[Commit] = []
    try:
        yield commits
    finally:
        stop.set()
        for _ in writers:
            commits += results.get(timeout=60)
        for writer in writers:
            writer.join()


def _write(feed: Feed, algorithms: Sequence[str], stop: Event, out: "Queue[list[Commit]]") -> None:
    feed.store.engine.dispose(close=False)  # the parent's connections are not this process's
    commits = []
    while not stop.wait(FLUSH_SECONDS):
        for algorithm in algorithms:
            revision = feed.advance(1, [algorithm])
            commits.append((time.time(), revision))
    out.put(commits)


def ingest_rate(store: Store, episodes: int, batches: int) -> float:
    """Episodes a second from one cohort of 42 runs with one environment each, the slowest case."""
    feed = Feed(store, {"preset": "paper", "algorithms": ["SAC"], "total_steps": 150 * episodes})
    stored, seconds = 0, 0.0
    for _ in range(batches):
        with store.read() as session:
            runs = runs_of(session, feed.study_id)
            reports = [report for run in runs for report in feed.reports(run, INGEST_ROUNDS)]
        start = time.perf_counter()
        with store.write() as session:
            lock_study(session, feed.study_id)
            by_id = {run.id: run for run in runs_of(session, feed.study_id)}
            write_rounds(session, feed.spec, by_id, reports)
        seconds += time.perf_counter() - start
        stored += len(reports)
    return stored / seconds
