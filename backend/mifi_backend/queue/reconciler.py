"""Repairs what a dead worker leaves behind. Every worker and API server runs one."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from filelock import Timeout
from sqlmodel import select

from mifi_backend.queue.leases import Locked, lock_owner
from mifi_backend.queue.roster import OFFLINE_WORKERS_SHOWN_FOR, forget, life_lock, list_workers
from mifi_backend.queue.wakeups import wake
from mifi_backend.store import Store, trash
from mifi_backend.store.database import now
from mifi_backend.store.errors import STORE_DOWN, NotFoundError
from mifi_backend.store.tables import Job, State, Worker

_log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lease = timedelta(seconds=store.settings.lease_seconds)
        self._looked_at: datetime | None = None
        self._watching_since: datetime | None = None

    def reconcile(self) -> None:
        if self._store.keep_reserve():
            self._recover_jobs()
        else:
            self._looked_at = None  # no worker can renew a lease on a full disk
        trash.empty_due(self._store)

    def _recover_jobs(self) -> None:
        with self._store.read() as session:
            time = now(session.connection())
            workers = list_workers(session.connection())
            running = session.exec(select(Job).where(Job.state == State.RUNNING)).all()
        may_expire = self._has_watched_a_lease(time)
        dead = {worker.id for worker in workers if self._is_dead(worker)}
        for job in running:
            expired = may_expire and job.leased_until and job.leased_until < time
            if expired or job.worker_id in dead:
                self._take_back(job)
        for worker in workers:
            if worker.id in dead or time - worker.online_until > OFFLINE_WORKERS_SHOWN_FOR:
                forget(self._store, worker.id)

    def _has_watched_a_lease(self, time: datetime) -> bool:
        """After a laptop's sleep or a database's restart, the others get time to renew too."""
        was_away = not self._looked_at or time - self._looked_at > self._lease / 2
        if was_away or not self._watching_since:
            self._watching_since = time
        self._looked_at = time
        return time - self._watching_since >= self._lease

    def _is_dead(self, worker: Worker) -> bool:
        lock = life_lock(self._store.settings, worker.id)
        if worker.host != socket.gethostname() or not Path(lock.lock_file).exists():
            return False
        with suppress(Timeout, PermissionError), lock:
            return True
        return False

    def _take_back(self, seen: Job) -> None:
        with suppress(NotFoundError), self._store.write() as session:
            study = lock_owner(session, seen)
            job = session.get(Job, seen.id)
            if not job or (job.state, job.leased_until) != (State.RUNNING, seen.leased_until):
                return
            _log.warning("Job %d lost its worker, %s.", job.id, job.worker_id)
            Locked(session, study, job).lose_worker()
        wake(self._store.settings, seen.queue)


@contextmanager
def reconciling(store: Store) -> Iterator[None]:
    """Reconcile on a thread, now and at every heartbeat."""
    stop = threading.Event()

    def loop() -> None:
        reconciler = Reconciler(store)
        while not stop.is_set():
            try:
                reconciler.reconcile()
            except STORE_DOWN:
                pass  # whoever has work to store reports it
            except Exception:
                _log.exception("Reconciling failed.")
            stop.wait(store.settings.heartbeat_seconds)

    threading.Thread(target=loop, name="reconciler", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
