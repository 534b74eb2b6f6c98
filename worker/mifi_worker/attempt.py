"""One try at a job: calls in the child, with the lease kept and every write made under it."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from mifi.spec.kinds import reopen_launched
from mifi_backend.artifacts import ArtifactsError
from mifi_backend.jobs.leases import Lease, Locked
from mifi_worker.link import Link
from mifi_worker.process import Child

ARTIFACT_PATIENCE_LEASES = 5

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_log = logging.getLogger(__name__)


class StopError(Exception):
    """The worker is stopping or the study is being paused: the job goes back to the queue."""


class Attempt:
    def __init__(self, lease: Lease, child: Child, worker_stopping: Callable[[], bool]) -> None:
        self.lease, self.child = lease, child
        self.spec = reopen_launched(lease.study.spec)
        self.settings, self.artifacts = lease.store.settings, lease.store.artifacts
        self.steps_per_second: float | None = None
        self._worker_stopping = worker_stopping
        self._paused = False
        self._renewed_at = time.monotonic()

    @property
    def should_stop(self) -> bool:
        return self._paused or self._worker_stopping()

    @property
    def renewal_due(self) -> bool:
        return time.monotonic() - self._renewed_at >= self.settings.heartbeat_seconds

    def write(self, change: Callable[[Locked], T], *, changing: bool = True) -> T:
        """As `Lease.write`. It also stores what the child has printed, and hears of a pause."""
        if printed := self.child.take_log():
            _log.info("Job %d: %s", self.lease.job.id, printed.rstrip())

        def change_and_listen(locked: Locked) -> T:
            locked.log(printed)
            self._paused |= locked.is_paused
            return change(locked)

        result = self.lease.write(change_and_listen, changing=changing)
        self._renewed_at = time.monotonic()
        return result

    def keep_lease(self) -> None:
        if self.renewal_due:
            self.write(lambda locked: None, changing=False)

    def call(self, function: Callable[[Link, *Arguments], T], *arguments: *Arguments) -> T:
        """For work that leaves no checkpoint: a stop cuts it short."""

        def tend(_: object) -> None:
            self.keep_lease()
            self._stop_if_asked()

        self._stop_if_asked()
        return self.child.call(tend, function, *arguments)

    def save(self, path: str, data: bytes) -> str:
        self._patiently(lambda: self.artifacts.write(path, data))
        return path

    def load(self, path: str) -> bytes:
        return self._patiently(lambda: self.artifacts.read(path))

    def _patiently(self, use_files: Callable[[], T]) -> T:
        """A short outage of the file system must not use up the tries of every job."""
        deadline = time.monotonic() + ARTIFACT_PATIENCE_LEASES * self.settings.lease_seconds
        while True:
            self.keep_lease()
            try:
                return use_files()
            except ArtifactsError as error:
                if time.monotonic() > deadline:
                    raise
                _log.warning("Waiting for the file system: %s", error)
            self._stop_if_asked()
            time.sleep(self.settings.heartbeat_seconds)

    def _stop_if_asked(self) -> None:
        if self.should_stop:
            raise StopError
