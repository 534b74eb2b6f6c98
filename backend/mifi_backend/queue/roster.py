"""Which workers there are, and why a study waits if none of them can take it."""

import socket
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock
from sqlalchemy import ColumnElement, Connection, delete, func
from sqlmodel import Session, col, select

from mifi.spec.placement import Gpus
from mifi_backend.queue.machine import GIB, cores
from mifi_backend.settings import Settings
from mifi_backend.store import Store
from mifi_backend.store.database import NOW_IN_QUERY, now
from mifi_backend.store.reserve import full_disk_reason
from mifi_backend.store.specs import launchable_spec
from mifi_backend.store.tables import ON_REQUEST, Job, Queue, Run, State, Study, Worker

OFFLINE_WORKERS_SHOWN_FOR = timedelta(days=1)
STARTING = "starting"
"""In place of the device of a worker that has not found its own yet."""
_WORKERS = select(Worker).order_by(col(Worker.host), col(Worker.queue).desc(), col(Worker.id))
_IS_ONLINE = {dialect: col(Worker.online_until) > time for dialect, time in NOW_IN_QUERY.items()}
# Building a statement takes longer than running it.
_ONLINE = {dialect: _WORKERS.where(online) for dialect, online in _IS_ONLINE.items()}


def life_lock(settings: Settings, worker_id: str) -> FileLock:
    """A worker holds this while it lives, so its own machine need not wait out its lease."""
    return FileLock(settings.home / "workers" / f"{worker_id}.lock", timeout=0)


def beat(store: Store, worker: Worker) -> None:
    with store.write() as session:
        worker.heartbeat_at = now(session.connection())
        worker.online_until = worker.heartbeat_at + timedelta(seconds=store.settings.lease_seconds)
        session.merge(Worker(**worker.model_dump()))


def forget(store: Store, worker_id: str) -> None:
    with store.write() as session:
        session.exec(delete(Worker).where(col(Worker.id) == worker_id))
    Path(life_lock(store.settings, worker_id).lock_file).unlink(missing_ok=True)


def is_online(worker: Worker, time: datetime) -> bool:
    return worker.online_until > time


def list_workers(connection: Connection, *which: ColumnElement[bool]) -> list[Worker]:
    with Session(connection) as session:
        return list(session.exec(_WORKERS.where(*which)))


def takes(worker: Worker, study_id: int | None) -> bool:
    return worker.study_id in (None, study_id) and str(study_id) not in worker.declined


def online_workers(
    connection: Connection, queue: Queue, study_id: int | None = None
) -> list[Worker]:
    """Those that take any study, and those that were started for this one."""
    return [worker for worker in _online(connection, queue) if takes(worker, study_id)]


def gpus_among(workers: Sequence[Worker]) -> Gpus | None:
    """The GPU workers among these and their siblings, each taken to be like the largest."""
    known = [Gpus(**worker.gpus) for worker in workers if worker.gpus]
    if not known:
        return None
    count = max(sum(worker.gpu for worker in workers), *(each.workers for each in known))
    return replace(max(known, key=lambda each: each.memory_bytes), workers=count)


def gpu_memory_bytes(workers: Sequence[Worker]) -> int:
    """The most that a job can have of a GPU among these workers and their siblings."""
    return gpus.memory_bytes if (gpus := gpus_among(workers)) else 0


def _online(connection: Connection, queue: Queue) -> list[Worker]:
    with Session(connection) as session:
        online = session.exec(_ONLINE[connection.dialect.name])
        return [worker for worker in online if worker.queue == queue]


def idle_cores(connection: Connection, worker_id: str | None) -> int:
    """Those of this machine that neither this worker nor the job of another one takes."""
    busy = (
        col(Worker.host) == socket.gethostname(),
        col(Worker.id) != worker_id,
        col(Worker.job_id).is_not(None),
        _IS_ONLINE[connection.dialect.name],
    )
    return max(cores() - 1 - len(list_workers(connection, *busy)), 0)


def waiting_reason(connection: Connection, study_id: int) -> str | None:
    """Why no worker will take what is left of a queued or running study; None if one will."""
    if full := full_disk_reason(connection):
        return full
    online = _online(connection, Queue.TRAIN)
    if not (workers := [worker for worker in online if takes(worker, study_id)]):
        lacking = _lacking_plugins(online, study_id)
        return lacking or "No worker is online. Start one with `mifi worker`."
    if lacking := _lacking_gpu(connection, workers, study_id):
        return lacking
    largest = max(worker.memory_bytes for worker in workers)
    needed = _memory_needed(connection, study_id)
    if needed <= largest:
        return None
    return (
        f"A job needs {needed / GIB:.1f} GiB and the largest worker has {largest / GIB:.1f} GiB. "
        "Start a larger one, or fewer on one machine: `mifi worker --workers 1`."
    )


def saving_warning(connection: Connection, study_id: int) -> str | None:
    """Why one of the study's running jobs cannot save its work."""
    return connection.scalar(
        select(Worker.warning)
        .join(Job, col(Job.worker_id) == Worker.id)
        .where(Job.study_id == study_id, col(Job.kind).not_in(ON_REQUEST))
        .where(col(Worker.warning).is_not(None), _IS_ONLINE[connection.dialect.name])
        .order_by(col(Job.id))
    )


def replay_waiting_reason(connection: Connection, study_id: int | None = None) -> str | None:
    if full := full_disk_reason(connection):
        return full
    online = _online(connection, Queue.SHORT)
    if any(takes(worker, study_id) for worker in online):
        return None
    lacking = _lacking_plugins(online, study_id)
    return lacking or "No worker for replays is online. Start one with `mifi worker --queue short`."


def _lacking_plugins(online: list[Worker], study_id: int | None) -> str | None:
    for worker in online:
        if names := worker.declined.get(str(study_id)):
            return (
                f"The worker on {worker.host} lacks this study's plug-ins: {names}. "
                "Start one that has them, with `--plugin` or `MIFI_PLUGINS`."
            )
    return None


def _lacking_gpu(connection: Connection, workers: list[Worker], study_id: int) -> str | None:
    if any(worker.device == STARTING for worker in workers):
        return None
    with Session(connection) as session:
        begun = select(func.max(Job.gpu_memory_bytes)).where(*_waiting_to_go_on(study_id))
        if (needed := session.exec(begun).one() or 0) > gpu_memory_bytes(workers):
            return (
                f"A job began on a GPU and goes on only on one with {needed / GIB:.1f} GiB for it, "
                "which no worker has. Start one with `mifi worker` on such a machine."
            )
        unplanned = select(Run.id).filter_by(study_id=study_id, job_id=None, state=State.QUEUED)
        if gpus_among(workers) or not session.exec(unplanned.limit(1)).first():
            return None
        if launchable_spec(session.get_one(Study, study_id)).wanted_device != "gpu":
            return None
    return (
        "The study has `device: gpu`, and no worker has a GPU. Start one with `mifi worker` on a "
        "machine that has, or launch the study with `device: auto`."
    )


def _waiting_to_go_on(study_id: int) -> tuple[ColumnElement[bool], ...]:
    return col(Job.study_id) == study_id, col(Job.state) == State.QUEUED, col(Job.attempt) > 0


def _memory_needed(connection: Connection, study_id: int) -> int:
    """By the largest waiting job. One that has not begun can be planned anew, run by run."""
    with Session(connection) as session:
        begun = select(func.max(Job.memory_bytes)).where(*_waiting_to_go_on(study_id))
        one_of_each = (
            select(func.min(Run.id))
            .where(Run.study_id == study_id, col(Run.job_id).is_(None), Run.state == State.QUEUED)
            .group_by(Run.algorithm, Run.variant)
        )
        needs = [session.exec(begun).one() or 0]
        if runs := session.exec(select(Run).where(col(Run.id).in_(one_of_each))).all():
            spec = launchable_spec(session.get_one(Study, study_id))
            needs += [spec.job_memory_bytes([spec.run_of(run)]) for run in runs]
    return max(needs)
