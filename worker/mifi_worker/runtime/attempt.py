"""One try at a job: calls in the child, with the lease kept and every write made under it."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count
from typing import TypeVar, TypeVarTuple

from mifi.spec import LaunchSpec
from mifi_backend.artifacts import ArtifactsError
from mifi_backend.disks import DiskFullError
from mifi_backend.queue import yielding
from mifi_backend.queue.leases import Lease, Locked, cores_of
from mifi_backend.queue.yielding import Offer, offer_to_discard
from mifi_backend.store.scenario_sets import holding_sets
from mifi_backend.store.specs import launchable_spec
from mifi_backend.store.tables import JobKind
from mifi_worker.energy.account import Account
from mifi_worker.runtime.link import Link, Obstacle
from mifi_worker.runtime.process import TICK_SECONDS, Child, CrashError

ARTIFACT_PATIENCE_LEASES = 5

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_log = logging.getLogger(__name__)


class StopError(Exception):
    """The worker stops, the study pauses or the job yields: it goes back to the queue."""


class Attempt:
    def __init__(
        self,
        lease: Lease,
        child: Child,
        worker_stopping: Callable[[], bool],
        granted_cores: int = 1,
    ) -> None:
        self.lease, self.child = lease, child
        self.settings, self.artifacts = lease.store.settings, lease.store.artifacts
        self.steps_per_second: float | None = None
        self.obstacle: Obstacle | None = None
        self.energy: Account | None = None
        self._worker_stopping, self._granted_cores = worker_stopping, granted_cores
        self.is_yielding = self._paused = False
        self._offer, self._offered_at = Offer(), -math.inf
        self._renewed_at = time.monotonic()

    @cached_property
    def spec(self) -> LaunchSpec:
        """It holds its scenario sets, so they go with it to the child."""
        if not (spec := launchable_spec(self.lease.study)).scenario_sets:
            return spec
        with self.lease.store.engine.connect() as connection:
            return holding_sets(connection, spec)

    @property
    def should_stop(self) -> bool:
        return self._paused or self.is_yielding or self._worker_stopping()

    @property
    def warning(self) -> str | None:
        if (obstacle := self.obstacle) is None:
            return None
        return self.settings.redact(f"{obstacle.consequence} Cause: {obstacle.cause}")

    @property
    def waits_for_room(self) -> bool:
        return (obstacle := self.obstacle) is not None and isinstance(obstacle.cause, DiskFullError)

    @property
    def renewal_due(self) -> bool:
        return time.monotonic() - self._renewed_at >= self.settings.heartbeat_seconds

    def write(self, change: Callable[[Locked], T], *, changing: bool = True) -> T:
        """As `Lease.write`. It also stores what the child has printed, and hears of a pause."""
        if printed := self.child.take_log():
            _log.info("Job %d: %s", self.lease.job.id, printed.rstrip())

        def change_and_listen(locked: Locked) -> T:
            locked.log(printed)
            self._paused = locked.is_paused
            result = change(locked)
            if self.energy:
                self.energy.book(locked)
            return result

        def on_wait(error: Exception) -> None:
            self._notice(Obstacle("Waiting for the store, with the job's work in memory.", error))

        with self._passing_obstacles():
            result = self.lease.write(change_and_listen, changing=changing, on_wait=on_wait)
        self._renewed_at = time.monotonic()
        return result

    def cores(self, locked: Locked) -> int:
        """Those that the job may use at present."""
        return cores_of(locked, self._granted_cores)

    def offer_worker(self, offer: Offer) -> None:
        """It is renewed once a heartbeat. If another job takes it up, this one `should_stop`."""
        if time.monotonic() - self._offered_at >= self.settings.heartbeat_seconds:
            self._post(offer)
            self._yield_if_outranked(offer)
            self._offered_at = time.monotonic()

    def withdraw_offer(self) -> None:
        """A job that is yielding stops next, so others can still count on its worker."""
        if not self.is_yielding:
            self._post(Offer())

    def give_way(self) -> None:
        """Between two pieces of work, where a stop loses nothing. It may raise `StopError`."""
        self._yield_if_outranked(Offer(switch_seconds=0))
        self._stop_if_asked()

    def charge(self, run_id: int, seconds: float) -> None:
        """Time that went into one run, by which it has its part of the job's energy."""
        if self.energy:
            self.energy.charge(run_id, seconds)

    def keep_lease(self) -> None:
        if self.renewal_due:
            self.write(lambda locked: None, changing=False)

    def call(
        self,
        function: Callable[[Link, *Arguments], T],
        *arguments: *Arguments,
        seconds: float = math.inf,
    ) -> T:
        """For work that leaves no checkpoint: a stop cuts it short, as do too many `seconds`.

        Once a study's own work has lasted long, the job also yields from the middle of it.
        """
        ticks, began_at = count(), time.monotonic()
        may_yield = self.lease.job.kind in (JobKind.TRAIN, JobKind.BASELINE)

        def tend(_: object) -> None:
            if next(ticks) * TICK_SECONDS > seconds:
                raise CrashError(f"it did not end within {seconds:g} s")
            self.keep_lease()
            if may_yield and (spent := time.monotonic() - began_at) >= self.settings.yield_seconds:
                self.offer_worker(offer_to_discard(spent))
            self._stop_if_asked()

        self._stop_if_asked()
        result = self.child.call(tend, function, *arguments)
        self.withdraw_offer()
        return result

    def save(self, path: str, data: bytes) -> str:
        """For what is quickly made again. Returns the path to keep."""
        return self._patiently(lambda: self.artifacts.write_checked(path, data))

    def save_weights(self, path: str, data: bytes) -> str:
        """Neither a stop nor any length of waiting gives up what training has found."""
        with self._passing_obstacles():
            while True:
                self.keep_lease()
                try:
                    return self.artifacts.write_checked(path, data)
                except (ArtifactsError, DiskFullError) as error:
                    self.report(Obstacle("Trained weights wait in memory to be written.", error))
                time.sleep(self.settings.heartbeat_seconds)

    def load(self, path: str) -> bytes:
        return self._patiently(lambda: self.artifacts.read(path))

    def report(self, obstacle: Obstacle) -> None:
        """On the study until `obstacle` is cleared, and once in the job's log.

        A job that cannot save its work cannot yield, so no other may wait for it to.
        """
        if self._notice(obstacle):
            text = self.warning or ""
            self.write(lambda locked: locked.log(text))
            self._post(Offer())

    def _notice(self, obstacle: Obstacle) -> bool:
        """Whether it is news."""
        known, self.obstacle = self.obstacle, obstacle
        if is_news := known is None or known.consequence != obstacle.consequence:
            _log.warning("Job %d: %s", self.lease.job.id, self.warning)
        return is_news

    def _patiently(self, use_files: Callable[[], T]) -> T:
        """A short outage of the file system must not use up the tries of every job."""
        deadline = time.monotonic() + ARTIFACT_PATIENCE_LEASES * self.settings.lease_seconds
        with self._passing_obstacles():
            while True:
                self.keep_lease()
                try:
                    return use_files()
                except ArtifactsError as error:
                    if time.monotonic() > deadline:
                        raise
                    self.report(Obstacle("Waiting for the file system.", error))
                self._stop_if_asked()
                time.sleep(self.settings.heartbeat_seconds)

    @contextmanager
    def _passing_obstacles(self) -> Iterator[None]:
        """Those that are met inside end with it, and any earlier one shows again."""
        earlier = self.obstacle
        try:
            yield
        finally:
            self.obstacle = earlier

    def _post(self, offer: Offer) -> None:
        if offer != self._offer:
            self.write(partial(yielding.post, offer), changing=False)
            self._offer = offer

    def _yield_if_outranked(self, offer: Offer) -> None:
        if not self.should_stop and yielding.seems_in_the_way(self.lease, offer):
            self.is_yielding = self.write(partial(yielding.decide_to_yield, offer))

    def _stop_if_asked(self) -> None:
        if self.should_stop:
            raise StopError
