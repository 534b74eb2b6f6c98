"""Interrupts a call that hangs, by a signal. Python allows that in the main thread only."""

import signal
import threading
from types import FrameType

TICK_SECONDS = 0.5
"""Waits are counted in ticks, not timed, so a laptop that slept blames no environment."""
_INTERRUPT = signal.SIGURG
"""Nothing else in the lab uses it, and by default it is ignored."""


class Overdue(BaseException):
    """Not an `Exception`, so that an environment's own handlers let it through."""


class Watchdog:
    """Raises `Overdue` in the thread that made it, when its `call` has stood for too long."""

    def __init__(self) -> None:
        self.call: tuple[str, float] | None = None
        """What is under way, and the seconds that it may take: a new object for each call."""
        self.closed = threading.Event()
        if threading.current_thread() is threading.main_thread():
            signal.signal(_INTERRUPT, _raise_if_overdue)
            threading.Thread(target=self._watch, args=[threading.get_ident()], daemon=True).start()

    def _watch(self, thread: int) -> None:
        watched, seconds = None, 0.0
        while not self.closed.wait(TICK_SECONDS):
            call = self.call
            watched, seconds = call, seconds + TICK_SECONDS if call is watched else 0
            if call and seconds >= call[1]:
                _overdue[:] = [(self, call)]
                signal.pthread_kill(thread, _INTERRUPT)


_overdue: list[tuple[Watchdog, tuple[str, float]]] = []


def _raise_if_overdue(number: int, frame: FrameType | None) -> None:
    """The call may have returned while the signal was on its way."""
    if any(watch.call is call for watch, call in _overdue):
        raise Overdue
