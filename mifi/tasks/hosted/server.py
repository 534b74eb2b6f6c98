"""The process from which environments' processes are forked, and what those then do.

It has imported what they need, so each starts in milliseconds and shares that memory. It runs no
environment itself, so it is always free to end them all when its own parent is gone.
"""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from math import ceil
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

from mifi.core.plugins import load_plugins


@dataclass(frozen=True)
class Fork:
    """Asks for a process, and is followed by its connection. The answer is its id."""

    module: str
    seconds: float
    path: list[str]
    variables: dict[str, str]
    folder: str


@dataclass(frozen=True)
class End:
    """Asks that a process be ended, if it has not ended itself. The answer is its exit code."""

    pid: int


@dataclass(frozen=True)
class Failure:
    """An error in another process, as text that can be sent through a pipe."""

    cause: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        traceback.print_exception(error)
        return cls(f"{type(error).__name__}: {error}")


def serve(parent: Connection) -> None:
    """Fork and end environments' processes as the parent asks, until its pipe closes."""
    faulthandler.enable()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    children: set[int] = set()
    try:
        while True:
            request = parent.recv()
            if isinstance(request, End):
                children.remove(request.pid)
                parent.send(_end(request.pid))
                continue
            answer = _fork(request, parent)
            if isinstance(answer, int):
                children.add(answer)
            parent.send(answer)
    except (EOFError, ConnectionError):
        pass
    finally:
        for pid in children:
            _end(pid)


def _fork(request: Fork, parent: Connection) -> int | Failure:
    with Connection(recv_handle(parent)) as connection:
        os.set_inheritable(connection.fileno(), False)
        signal.alarm(2 * ceil(request.seconds))  # ends an import that hangs, even as an orphan
        try:
            sys.path[:] = request.path
            os.environ.clear()
            os.environ.update(request.variables)
            os.chdir(request.folder)
            load_plugins()
            if request.module != "__main__":
                import_module(request.module)
            pid = os.fork()
        except (Exception, SystemExit) as error:
            return Failure.of(error)
        finally:
            signal.alarm(0)
        with suppress(OSError):  # both set it, so that it holds whichever runs first
            os.setpgid(pid, pid)
        if pid == 0:
            parent.close()
            _run_environment(connection)
        return pid


def _end(pid: int) -> int:
    """End an environment's process group, which holds whatever the environment has started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _run_environment(connection: Connection) -> NoReturn:
    """The first message makes the environment, and each later one calls it."""
    environment = None
    try:
        while True:
            message = connection.recv_bytes()
            try:
                if environment is None:
                    environment, answer = pickle.loads(message)(), None
                else:
                    method, *arguments = pickle.loads(message)
                    if method == "reset" and (torch := sys.modules.get("torch")):
                        torch.manual_seed(*arguments)  # also on any GPU
                    answer = getattr(environment, method)(*arguments)
                reply = pickle.dumps(answer)
            except (Exception, SystemExit) as error:
                reply = pickle.dumps(Failure.of(error))
            connection.send_bytes(reply)
    finally:
        os._exit(0)
