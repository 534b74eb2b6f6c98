"""Which running jobs should yield their workers. Every worker finds the same answer in a `Line`."""

from collections.abc import Iterator

from mifi_backend.queue.line import URGENCY, Line, Running, Waiting
from mifi_backend.store.tables import Queue, Worker

FIRST_TURN_SECONDS = 20
TURN_RATIO = 2
"""A turn ends once its study has used this many times as much as one without a worker, and a first
turn more. Two long studies on one worker then change places at every half-life of their usage."""
TURN_PER_SWITCH = 20
"""A turn lasts at least this many times what it costs to save and reload the job."""


def who_yields(line: Line) -> dict[int, Waiting]:
    """By the id of each job that should yield, what it makes way for.

    Workers that are free, or yielding already, are used first.
    """
    busy = {job.worker_id for job in line.running if not job.is_leaving}
    free = [worker for worker in line.online if worker.id not in busy]
    for worker in free:
        line = line.after(worker, None)
    for worker in sorted(free, key=lambda worker: (worker.study_id is None, worker.gpu)):
        line = line.after(worker, line.next_for(worker))
    yielding = {}
    while move := next(_moves(line), None):
        job, taken = move
        yielding[job.id] = taken
        line = line.after(line.workers[job.worker_id], taken)
    return yielding


def would_yield_for(line: Line, worker: Worker, job: Waiting) -> bool:
    """Whether the worker is sure that it can do the job, and that the job is for it to do."""
    return (
        set(line.studies[job.study_id].plugins) <= set(worker.plugins)
        and not line.is_left_to_others(worker, job)
        and not awaits_own_workers(line, job.study_id)
    )


def awaits_own_workers(line: Line, study_id: int | None) -> bool:
    """Whether those that `mifi run` starts for the study have yet to come online."""
    due_at = line.studies[study_id].own_workers_due_at
    is_early = due_at is not None and line.time < due_at
    return is_early and all(worker.study_id != study_id for worker in line.online)


def _moves(line: Line) -> Iterator[tuple[Running, Waiting]]:
    """The jobs that could yield, from the one with the weakest claim to its worker."""

    def claim(job: Running) -> tuple[object, ...]:
        priority, held, used = line.standing(job.study_id, job.queue)
        return -priority, -held, job.gpu_memory_bytes > 0, -used, job.switch_seconds, job.id

    online = {worker.id: worker for worker in line.online}
    offered = (j for j in line.running if j.switch_seconds is not None and j.worker_id in online)
    for job in sorted(offered, key=claim):
        worker = online[job.worker_id]
        for waiting in line.open_to(worker):
            if _outranks(line, waiting, job) and would_yield_for(line, worker, waiting):
                yield job, waiting


def _outranks(line: Line, waiting: Waiting, job: Running) -> bool:
    if job.queue == Queue.SHORT and URGENCY[waiting.kind] != URGENCY[job.kind]:
        return URGENCY[waiting.kind] < URGENCY[job.kind]
    rank, held, used = line.standing(job.study_id, job.queue)
    its_rank, its_held, its_used = line.standing(waiting.study_id, job.queue)
    if its_rank != rank:
        return its_rank < rank
    if its_held > 0 or held > 1:
        return its_held + 1 < held
    is_new = (waiting.study_id, job.queue) not in line.used_seconds
    seconds = (line.time - job.began_at).total_seconds()
    has_paid_off = seconds >= TURN_PER_SWITCH * (job.switch_seconds or 0)
    return used >= TURN_RATIO * its_used + FIRST_TURN_SECONDS and (is_new or has_paid_off)
