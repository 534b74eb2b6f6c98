"""When waiting for a study is in vain."""

import socket
from collections.abc import Collection

from sqlmodel import Session, select

from mifi_backend.queue.leases import next_job
from mifi_backend.queue.roster import is_online, list_workers, waiting_reason
from mifi_backend.store.database import now
from mifi_backend.store.reserve import full_disk_reason
from mifi_backend.store.tables import Job, State


def standstill_reason(session: Session, study_id: int, own_pids: Collection[int]) -> str | None:
    """Why no worker that is online can do any more for a queued study.

    It is None until the caller's own workers, on this machine, are all among them.
    """
    connection = session.connection()
    time = now(connection)
    online = [worker for worker in list_workers(connection) if is_online(worker, time)]
    present = {worker.pid for worker in online if worker.host == socket.gethostname()}
    if not own_pids or not present.issuperset(own_pids) or full_disk_reason(connection):
        return None
    running = select(Job.id).filter_by(study_id=study_id, state=State.RUNNING)
    if not (reason := waiting_reason(connection, study_id)) or session.exec(running).first():
        return None
    return None if any(next_job(session, worker) for worker in online) else reason
