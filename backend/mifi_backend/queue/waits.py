"""What a study waits for, while the workers that could take it are busy."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from sqlalchemy import Connection

from mifi.analysis.wording import listed
from mifi_backend.queue.fairness import awaits_own_workers
from mifi_backend.queue.line import Line, Running, Waiting, read_line
from mifi_backend.queue.machine import GIB
from mifi_backend.queue.roster import waiting_reason
from mifi_backend.store.tables import ON_REQUEST, JobKind, Queue, Worker

_STUDIES_NAMED = 3


class Waits:
    """For the studies of one answer. It reads the line once, and only if it has to."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def for_a_worker(self, study_id: int) -> str | None:
        """Why none of those online can take the study."""
        return waiting_reason(self._connection, study_id)

    def for_its_turn(self, study_id: int) -> str | None:
        """None if the study has a worker, or is about to get a free one."""
        return _reason(self._line, study_id)

    @cached_property
    def _line(self) -> Line:
        return read_line(self._connection)


def _reason(line: Line, study_id: int) -> str | None:
    if not (wanted := _wanted(line, study_id)):
        return None
    if awaits_own_workers(line, study_id):
        return "The workers that its command started are not online yet."
    suited = {w.id: w for w in line.online if any(line.suits(w, job) for job in wanted)}
    smallest = min(job.memory_bytes for job in wanted)
    free = [worker for worker in suited.values() if worker.id not in line.job_of]
    if any(smallest <= line.free_bytes(worker) for worker in free):
        return None
    if free:
        return _for_memory(line, free, smallest)
    holders = [line.job_of[id_] for id_, w in suited.items() if w.queue == wanted[0].queue]
    return _for_holders(line, study_id, holders) if holders else None


def _wanted(line: Line, study_id: int) -> list[Waiting]:
    """The study's next jobs, unless it is at work. Its baselines alone do not count as training."""
    study = line.studies.get(study_id)
    running = {job.kind for job in line.running if job.study_id == study_id} - set(ON_REQUEST)
    if study is None or running - {JobKind.BASELINE}:
        return []
    waiting = [job for job in line.waiting if job.study_id == study_id]
    unplanned = Waiting(0, 1, study_id, JobKind.TRAIN, Queue.TRAIN, 0, 0, None)
    waiting += [unplanned] * study.has_unplanned_runs
    for kind in (JobKind.CHECK, JobKind.TRAIN, JobKind.BASELINE):
        if kind not in running and (jobs := [job for job in waiting if job.kind == kind]):
            return jobs
    return []


def _for_memory(line: Line, free: Sequence[Worker], needed_bytes: int) -> str:
    pools = {worker.memory_pool for worker in free}
    users = [
        job
        for id_, job in line.job_of.items()
        if id_ in line.workers and line.workers[id_].memory_pool in pools and job.memory_bytes
    ]
    return (
        f"A worker is free, but the {needed_bytes / GIB:.1f} GiB of memory that a job needs "
        f"is in use by {_named(users)}."
    )


def _for_holders(line: Line, study_id: int, holders: Sequence[Running]) -> str:
    priority = line.studies[study_id].priority
    if higher := [job for job in holders if line.studies[job.study_id].priority > priority]:
        holders = [job for job in holders if job not in higher]
    if not holders:
        lowest = min(line.studies[job.study_id].priority for job in higher)
        return (
            f"The workers are busy with {_named(higher)}, at a higher priority. "
            f"This study has {priority}, and would share them at {lowest}."
        )
    if all(job.hindrance for job in holders):
        first = holders[0]
        return (
            f"It waits for a job of {_named(holders)} to end. Study {first.study_id} "
            f"does not yield, as it {first.hindrance}. Pause it to make way."
        )
    queue = holders[0].queue
    own = line.standing(study_id, queue)
    rivals = {job.study_id for job in line.waiting if job.queue == queue}
    if queue == Queue.TRAIN:
        rivals |= {id_ for id_, study in line.studies.items() if study.has_unplanned_runs}
    ahead = [id_ for id_ in rivals if (line.standing(id_, queue), id_ or 0) < (own, study_id)]
    if ahead:
        return (
            f"It waits for its turn, after {_studies(ahead)}. "
            f"The workers are busy with {_named(holders)}."
        )
    if leaving := [job for job in holders if job.is_leaving]:
        return f"It is next: a job of {_named(leaving)} is saving its work to make way."
    return f"It is next, after the present turn of {_named(holders)}."


def _named(jobs: Iterable[Running]) -> str:
    return _studies({job.study_id for job in jobs})


def _studies(ids: Iterable[int | None]) -> str:
    names = [str(id_) for id_ in sorted(filter(None, ids))]
    if not names:
        return "a simulator comparison"
    if len(names) > _STUDIES_NAMED + 1:
        names[_STUDIES_NAMED:] = [f"{len(names) - _STUDIES_NAMED} others"]
    return f"{'study' if len(names) == 1 else 'studies'} {listed(names)}"
