"""Group a study's runs into jobs.

The first worker to see a study plans it, because only a worker knows its own device and memory:
a study may be launched hours before a scheduler starts any.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, delete
from sqlmodel import Session, col, select

from mifi.spec import LaunchSpec, SpecError
from mifi_backend.queue.checks import is_unchecked
from mifi_backend.queue.machine import default_workers, worker_memory_bytes
from mifi_backend.queue.roster import online_workers, takes
from mifi_backend.queue.wakeups import wake
from mifi_backend.settings import Settings
from mifi_backend.store import Store
from mifi_backend.store.errors import NotFoundError
from mifi_backend.store.specs import launchable_spec
from mifi_backend.store.studies import lock_study
from mifi_backend.store.tables import Job, JobKind, Queue, Run, State, Worker

UNPLANNED = (col(Run.job_id).is_(None), col(Run.state) == State.QUEUED)


@dataclass(frozen=True)
class Capacity:
    workers: int
    memory_bytes: int
    """Of one of them."""
    gpu: bool


def largest_worker(
    connection: Connection, settings: Settings, local_workers: int | None = None
) -> Capacity:
    """Among the workers online and the `local_workers` about to start; else this machine's."""
    online = online_workers(connection, Queue.TRAIN)
    local = local_workers or (0 if online else default_workers(settings))
    sizes = [(worker.memory_bytes, worker.gpu) for worker in online]
    if local:  # without a number, the user may yet start one worker with all the memory
        sizes.append((worker_memory_bytes(settings, local_workers or 1), False))
    return Capacity(len(online) + local, *max(sizes))


def plan_for(store: Store, worker: Worker) -> None:
    """Plan every study that waits for a plan and that this worker can take."""
    _dissolve_oversized(store, worker)
    with store.read() as session:
        waiting = select(Run.study_id).where(*UNPLANNED, ~is_unchecked(Run.study_id))
        study_ids = session.exec(waiting.distinct()).all()
    for study_id in sorted(study_ids):
        if not takes(worker, study_id):
            continue
        with suppress(NotFoundError, SpecError):  # deleted meanwhile, or left to a larger worker
            with store.write() as session:
                others = _plan(session, study_id, worker)
            if others > 0:
                wake(store.settings, Queue.TRAIN, others)


def _plan(session: Session, study_id: int, worker: Worker) -> int:
    """Returns how many other workers now have a job to take."""
    spec = launchable_spec(lock_study(session, study_id))
    unplanned = select(Run).where(Run.study_id == study_id, *UNPLANNED).order_by(col(Run.id))
    runs = {spec.run_of(run): run for run in session.exec(unplanned)}
    if not runs:
        return 0
    online = online_workers(session.connection(), Queue.TRAIN, study_id)
    workers = max(len(online), worker.siblings)
    cohorts = spec.plan_jobs(list(runs), workers, worker.memory_bytes, worker.gpu)
    for cohort in cohorts:
        _add_job(session, spec, [runs[run] for run in cohort])
    return min(len(cohorts), len(online)) - 1


def _add_job(session: Session, spec: LaunchSpec, runs: Sequence[Run]) -> None:
    cohort = [spec.run_of(run) for run in runs]
    job = Job(
        study_id=runs[0].study_id,
        kind=JobKind.TRAIN,
        queue=Queue.TRAIN,
        algorithm=runs[0].algorithm,
        runs=len(runs),
        steps=spec.job_steps(cohort),
        memory_bytes=spec.job_memory_bytes(cohort),
    )
    session.add(job)
    session.flush()
    for run in runs:
        run.job_id = job.id


def _dissolve_oversized(store: Store, worker: Worker) -> None:
    """Jobs planned for a larger worker, which left before they began, become runs to plan."""
    unbegun = (col(Job.state) == State.QUEUED, col(Job.attempt) == 0)
    with store.read() as session:
        too_large = select(Job.study_id).where(*unbegun, Job.memory_bytes > worker.memory_bytes)
        study_ids = session.exec(too_large.distinct()).all()
    for study_id in study_ids:
        with suppress(NotFoundError), store.write() as session:
            lock_study(session, study_id, changing=False)
            if online := online_workers(session.connection(), Queue.TRAIN, study_id):
                oversized = col(Job.memory_bytes) > max(other.memory_bytes for other in online)
                session.exec(delete(Job).where(col(Job.study_id) == study_id, oversized, *unbegun))
