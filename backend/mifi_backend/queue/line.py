"""Who holds which worker and who waits, at one moment, and which job each worker takes next."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection, Executable, and_, bindparam, exists, func, or_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from mifi_backend.queue import usage
from mifi_backend.queue.keys import SHARED_KEY
from mifi_backend.queue.planning import UNPLANNED
from mifi_backend.queue.roster import gpu_memory_bytes, is_online, list_workers, takes
from mifi_backend.store.database import now
from mifi_backend.store.tables import ON_REQUEST, Job, JobKind, Queue, Run, State, Study, Worker
from mifi_backend.store.turns import Turn, Usage

URGENCY = {
    JobKind.CHECK: 0,
    JobKind.COMPARISON: 1,
    JobKind.REPLAY: 2,
    JobKind.TRAIN: 3,
    JobKind.BASELINE: 3,
    JobKind.STRESS: 4,
}
"""The lowest is taken first."""


class Waiting(NamedTuple):
    """Queued jobs of one study that need the same of a worker."""

    first_id: int
    jobs: int
    study_id: int | None
    kind: JobKind
    queue: Queue
    memory_bytes: int
    gpu_memory_bytes: int
    yielded_by: str | None


class Running(NamedTuple):
    """A job, with its `Turn`."""

    id: int
    study_id: int | None
    kind: JobKind
    worker_id: str
    memory_bytes: int
    gpu_memory_bytes: int
    queue: Queue
    began_at: datetime
    switch_seconds: float | None = None
    hindrance: str | None = None
    yielded_by: str | None = None

    @property
    def is_leaving(self) -> bool:
        """A job that has decided to yield takes its offer back if it then cannot."""
        return self.yielded_by is not None and self.switch_seconds is not None


class Contender(NamedTuple):
    """A study that is queued or has a job in the line."""

    priority: int = 0
    plugins: Sequence[str] = ()
    own_workers_due_at: datetime | None = None
    has_unplanned_runs: bool = False


@dataclass(frozen=True)
class Line:
    time: datetime
    workers: Mapping[str, Worker]
    running: Sequence[Running]
    waiting: Sequence[Waiting]
    studies: Mapping[int | None, Contender]
    """Jobs without a study count as one, under None."""
    used_seconds: Mapping[tuple[int | None, Queue], float]
    """Recent use of the queue's workers, by each study that has ever had one."""

    @cached_property
    def online(self) -> list[Worker]:
        return [worker for worker in self.workers.values() if is_online(worker, self.time)]

    @cached_property
    def job_of(self) -> dict[str, Running]:
        """By the id of each worker that has one."""
        return {job.worker_id: job for job in self.running}

    @cached_property
    def held(self) -> Counter[tuple[int | None, Queue]]:
        """How many of a queue's workers each study has."""
        return Counter((job.study_id, job.queue) for job in self.running)

    @cached_property
    def _bytes_in_pools(self) -> dict[str | None, Counter[str]]:
        pools: dict[str | None, Counter[str]] = defaultdict(Counter)
        for job in self.running:
            if worker := self.workers.get(job.worker_id):
                pools[worker.memory_pool][worker.id] += job.memory_bytes
        return pools

    def free_bytes(self, worker: Worker) -> int:
        """The worker's memory, or less while workers that other commands started are using it."""
        if worker.memory_pool is None:
            return worker.memory_bytes
        in_use = self._bytes_in_pools[worker.memory_pool]
        left = worker.memory_bytes * worker.siblings - in_use.total() + in_use[worker.id]
        return max(min(worker.memory_bytes, left), 0)

    def suits(self, worker: Worker, job: Waiting) -> bool:
        """Whether the worker could take the job, if all of its memory were free."""
        return (
            takes(worker, job.study_id)
            and (job.queue == worker.queue or self._may_help_with(job))
            and job.memory_bytes <= worker.memory_bytes
            and (not job.gpu_memory_bytes or job.gpu_memory_bytes <= _gpu_bytes(worker))
            and self._computes_alike(worker, job)
        )

    def open_to(self, worker: Worker) -> list[Waiting]:
        """The jobs that the worker could take in place of its own, in the order that it would."""
        free = self.free_bytes(worker)
        fitting = (j for j in self.waiting if j.memory_bytes <= free and self.suits(worker, j))
        return sorted(fitting, key=lambda job: self._rank(worker, job))

    def next_for(self, worker: Worker) -> Waiting | None:
        return next(iter(self.open_to(worker)), None)

    def is_left_to_others(self, worker: Worker, job: Waiting) -> bool:
        """Whether the job belongs to the other queue, and that has a worker for it."""
        return job.queue != worker.queue and any(
            other.queue == job.queue and takes(other, job.study_id) for other in self.online
        )

    def standing(self, study_id: int | None, queue: Queue) -> tuple[int, int, float]:
        """The study with the lowest has the best claim to one more of the queue's workers."""
        key = study_id, queue
        return -self.studies[study_id].priority, self.held[key], self.used_seconds.get(key, 0)

    def after(self, worker: Worker, taken: Waiting | None) -> "Line":
        """Once the worker has let go of its job, if it has one, and taken one of these."""
        running = [job for job in self.running if job.worker_id != worker.id]
        if taken is None:
            return replace(self, running=running)
        needs = taken.memory_bytes, taken.gpu_memory_bytes
        job = taken.first_id, taken.study_id, taken.kind
        running.append(Running(*job, worker.id, *needs, worker.queue, self.time))
        waiting = (j._replace(jobs=j.jobs - 1) if j == taken else j for j in self.waiting)
        return replace(self, running=running, waiting=[job for job in waiting if job.jobs])

    def _rank(self, worker: Worker, job: Waiting) -> tuple[object, ...]:
        return (
            self.is_left_to_others(worker, job),
            URGENCY[job.kind],
            self.standing(job.study_id, worker.queue),
            not job.gpu_memory_bytes,  # those that need a GPU have few takers
            job.study_id or 0,
            job.queue != worker.queue,
            job.first_id,
        )

    def _may_help_with(self, job: Waiting) -> bool:
        """A training worker also checks and flies baselines, so it can finish a study alone."""
        if job.kind == JobKind.BASELINE and job.queue == Queue.SHORT:
            return not self.studies[job.study_id].has_unplanned_runs
        return job.kind == JobKind.CHECK

    def _computes_alike(self, worker: Worker, job: Waiting) -> bool:
        """Training that has yielded stays on one type of processor, while its worker is online."""
        earlier = self.workers.get(job.yielded_by or "")
        if job.kind != JobKind.TRAIN or not earlier or not is_online(earlier, self.time):
            return True
        return worker.host == earlier.host or worker.device == earlier.device


def _select_waiting() -> Executable:
    # Baselines that another study is flying are not flown twice, but copied afterwards.
    other = aliased(Job)
    is_flown = exists().where(col(other.key) == Job.key, col(other.state) == State.RUNNING)
    is_baseline = col(Job.kind) == JobKind.BASELINE
    needs = Job.study_id, Job.kind, Job.queue, Job.memory_bytes, Job.gpu_memory_bytes
    alike = [*map(col, (*needs, Turn.yielded_by))]
    return (
        select(func.min(Job.id), func.count(), *alike)
        .select_from(Job)
        .outerjoin(Study)
        .outerjoin(Turn)
        .where(
            Job.state == State.QUEUED,
            ~and_(is_baseline, col(Job.key).startswith(SHARED_KEY), is_flown),
            or_(col(Job.kind).in_(ON_REQUEST), ~col(Study.pause_requested)),
            or_(col(Job.leased_until).is_(None), col(Job.leased_until) <= bindparam("time")),
        )
        .group_by(*alike)
    )


def _select_running() -> Executable:
    job = Job.id, Job.study_id, Job.kind, Job.worker_id, Job.memory_bytes, Job.gpu_memory_bytes
    turn = Turn.queue, Turn.began_at, Turn.switch_seconds, Turn.hindrance, Turn.yielded_by
    return select(*map(col, (*job, *turn))).outerjoin(Turn).where(Job.state == State.RUNNING)


# Every heartbeat reads the line, and these take longer to build than to answer.
_WAITING, _RUNNING = _select_waiting(), _select_running()
_UNPLANNED_STUDIES = select(Run.study_id).where(*UNPLANNED).distinct()
_CONTENDERS = select(Study.id, Study.priority, Study.plugins, Study.own_workers_due_at).where(
    col(Study.id).in_(bindparam("ids"))
)
_USAGE = select(Usage).where(col(Usage.study_id).in_(bindparam("ids")))


def read_line(connection: Connection) -> Line:
    """Outside a snapshot, a job that is claimed meanwhile is in neither list, and never in both."""
    time = now(connection)
    workers = {worker.id: worker for worker in list_workers(connection)}
    running = _running(connection, time)
    waiting = [Waiting._make(row) for row in connection.execute(_WAITING, {"time": time})]
    unplanned = set(connection.scalars(_UNPLANNED_STUDIES))
    ids = {job.study_id for job in running} | {job.study_id for job in waiting} | unplanned
    studies: dict[int | None, Contender] = dict.fromkeys(ids, Contender())
    for id_, priority, plugins, due_at in connection.execute(_CONTENDERS, {"ids": list(ids)}):
        studies[id_] = Contender(priority, plugins, due_at, id_ in unplanned)
    with Session(connection) as session:
        used: dict[tuple[int | None, Queue], float] = {
            (row.study_id, row.queue): usage.faded(row, time)
            for row in session.exec(_USAGE, params={"ids": list(ids)})
        }
    for job in running:
        key = job.study_id, job.queue
        used[key] = used.get(key, 0) + usage.of_turn(job.began_at, time)
    return Line(time, workers, running, waiting, studies, used)


def _gpu_bytes(worker: Worker) -> int:
    return gpu_memory_bytes([worker]) if worker.gpu else 0


def _running(connection: Connection, time: datetime) -> list[Running]:
    jobs = (Running._make(row) for row in connection.execute(_RUNNING))
    return [job if job.queue else job._replace(queue=Queue.TRAIN, began_at=time) for job in jobs]
