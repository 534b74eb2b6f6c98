"""The child's end of the pipes to its worker. Only these two processes ever write to them."""

import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from mifi.learning.interface import Directive


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Returned:
    value: Any


@dataclass(frozen=True)
class Raised:
    reason: str
    is_mistake: bool = False
    """In a spec, a simulator or a plug-in."""


@dataclass(frozen=True)
class Obstacle:
    """Why a job's work cannot be saved."""

    consequence: str
    cause: Exception


class Link:
    """Takes over standard input and output. The process's group dies when its worker does."""

    def __init__(self) -> None:
        self.calls: SimpleQueue[Call] = SimpleQueue()
        self.orders = Directive()
        """The worker's latest, for the present call."""
        self._inbox = os.fdopen(os.dup(0), "rb")
        self._outbox = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # whatever a library prints belongs in the log
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # and it must not read the worker's calls
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        self._outbox.write(pickle.dumps(message))
        self._outbox.flush()

    def _listen(self) -> None:
        try:
            while True:
                message = pickle.load(self._inbox)
                if isinstance(message, Call):
                    self.orders = Directive()
                    self.calls.put(message)
                else:
                    self.orders = message
        except EOFError:
            pass
        except BaseException:
            traceback.print_exc()
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)
