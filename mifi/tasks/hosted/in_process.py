"""Environments that share the caller's process."""

import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from mifi.core.episodes import SimulatorError
from mifi.core.spaces import Spaces
from mifi.tasks.hosted.environment import TICK_SECONDS, Environment, Recipe

ENVIRONMENT_BYTES = 128 * 2**10
_INTERRUPT = signal.SIGURG
"""Nothing else in the lab uses it, and by default it is ignored."""


class _Overdue(BaseException):
    """Not an `Exception`, so that an environment's own handlers let it through."""


class InProcess:
    """A call that hangs is interrupted by a signal, which Python allows in the main thread only."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._environments: dict[int, Environment] = {}
        self._watch = _Watch()

    def call(self, method: str, rows: Sequence[int], *arguments: Any) -> list[Any]:
        recipe, environments, watch, results = self._recipe, self._environments, self._watch, []
        try:
            for row, *given in zip(rows, *arguments, strict=True):
                if row not in environments:
                    watch.call = ("starting", recipe.start_seconds)
                    environments[row] = recipe.make()
                watch.call = (method, recipe.timeout_seconds)
                results.append(getattr(environments[row], method)(*given))
        except _Overdue:
            raise recipe.hung(*watch.call or ("", 0)) from None
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            doing, _ = watch.call or (method, 0)
            raise SimulatorError.of(recipe.label, doing, error) from error
        finally:
            watch.call = None
        return results

    def spaces(self) -> Spaces:
        spaces: Spaces = self.call("spaces", [0])[0]
        return spaces

    def environment_bytes(self) -> int:
        return ENVIRONMENT_BYTES

    def close(self) -> None:
        for row in list(self._environments):
            with suppress(Exception):
                self.call("close", [row])
            del self._environments[row]
        self._watch.closed.set()


class _Watch:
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


_overdue: list[tuple[_Watch, tuple[str, float]]] = []


def _raise_if_overdue(number: int, frame: FrameType | None) -> None:
    """The call may have returned while the signal was on its way."""
    if any(watch.call is call for watch, call in _overdue):
        raise _Overdue
