"""A running job offers its worker to those that wait, and learns whether one of them gets it."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, exists, or_, update
from sqlmodel import col, select

from mifi_backend.queue.fairness import awaits_own_workers, who_yields
from mifi_backend.queue.leases import Lease, Locked
from mifi_backend.queue.line import Line, Waiting, read_line
from mifi_backend.queue.planning import UNPLANNED, plan_for
from mifi_backend.store.database import Lock, take_lock
from mifi_backend.store.errors import STORE_DOWN
from mifi_backend.store.tables import Job, Queue, State
from mifi_backend.store.turns import Turn

MAX_DISCARDED_SECONDS = 600
"""Of work that a job gives up in order to yield."""


class Offer(NamedTuple):
    """As in the job's `Turn`."""

    switch_seconds: float | None = None
    hindrance: str | None = None


def offer_to_discard(unsaved_seconds: float, reload_seconds: float = 0) -> Offer:
    """Of a job that cannot save its work soon, and would have to do that again."""
    if unsaved_seconds > MAX_DISCARDED_SECONDS:
        return Offer(hindrance=f"would lose over {MAX_DISCARDED_SECONDS // 60} minutes of work")
    return Offer(unsaved_seconds + reload_seconds)


def post(offer: Offer, locked: Locked) -> None:
    """So that other workers can count on this one to yield, or know that it will not."""
    locked.session.exec(update(Turn).filter_by(job_id=locked.job.id).values(offer._asdict()))


def seems_in_the_way(lease: Lease, offer: Offer) -> bool:
    """A look that takes no lock. Studies that no free worker has planned are planned for it."""
    store = lease.store
    with suppress(*STORE_DOWN):
        with store.engine.connect() as connection:
            if not _does_anything_wait(connection, lease.job):
                return False
            line = read_line(connection)
        if _plan_newcomers(lease, line):
            with store.engine.connect() as connection:
                line = read_line(connection)
        return _successor(line, lease.job, offer) is not None
    return False


def decide_to_yield(offer: Offer, locked: Locked) -> bool:
    """Workers decide one after the other, so no two yield for the same job."""
    session, job = locked.session, locked.job
    take_lock(session, Lock.YIELDING)
    if not (successor := _successor(read_line(session.connection()), job, offer)):
        return False
    decided = offer._asdict() | {"yielded_by": job.worker_id}
    session.exec(update(Turn).filter_by(job_id=job.id).values(decided))
    owner = f" of study {successor.study_id}" if successor.study_id else ""
    locked.log(f"Attempt {job.attempt} yields to a {successor.kind} job{owner}.")
    return True


def _successor(line: Line, job: Job, offer: Offer) -> Waiting | None:
    running = [j._replace(**offer._asdict()) if j.id == job.id else j for j in line.running]
    return who_yields(replace(line, running=running)).get(job.id)


def _does_anything_wait(connection: Connection, job: Job) -> bool:
    """Other than more of the same."""
    differs = or_(col(Job.study_id).is_distinct_from(job.study_id), col(Job.kind) != job.kind)
    queued = exists().where(col(Job.state) == State.QUEUED, differs)
    return bool(connection.scalar(select(or_(queued, exists().where(*UNPLANNED)))))


def _plan_newcomers(lease: Lease, line: Line) -> bool:
    """Whether there were any."""
    worker = line.workers.get(lease.job.worker_id or "")
    if worker is None or worker.queue != Queue.TRAIN:
        return False
    unplanned = [id_ for id_, study in line.studies.items() if study.has_unplanned_runs]
    if ready := [id_ for id_ in unplanned if not awaits_own_workers(line, id_)]:
        plan_for(lease.store, worker, only=ready)
    return bool(ready)
