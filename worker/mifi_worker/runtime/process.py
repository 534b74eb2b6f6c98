"""The worker's handle on its child process."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, Queue
from typing import IO, TypeVar, TypeVarTuple, cast

import psutil

from mifi.core.exits import describe_exit
from mifi_backend.settings import Settings
from mifi_worker.runtime.link import Call, Link, Raised, Returned

TICK_SECONDS = 0.1
_MESSAGES_AHEAD = 200
"""Training waits once it is this far ahead of the store."""
_LOG_LINES = 300
_LOG_LINE_BYTES = 1000
"""A longer line counts as several."""
_TICKS_BETWEEN_LOOKS = 5
"""At the CPU time, for which all of the machine's processes must be listed."""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class CrashError(Exception):
    """The child raised an error, died or hung. Its message is the reason."""


class LostChildError(CrashError):
    """It died or hung, so it could not say what it was doing."""


class MistakeError(CrashError):
    """A spec, a simulator or a plug-in is at fault, so another try would end alike."""


def cpu_seconds(first: psutil.Process) -> float:
    """Of a process and all that descend from it, be they alive or waited for."""
    seconds = 0.0
    with suppress(psutil.Error):
        for process in [first, *first.children(recursive=True)]:
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
    return seconds


class Child:
    """It leads a process group, so that whatever a simulator starts ends with it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "mifi_worker.runtime.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        self._usage = psutil.Process(self._process.pid)
        self._messages: Queue[object] = Queue(_MESSAGES_AHEAD)
        self._lines: deque[str] = deque(maxlen=_LOG_LINES)
        self._message_reader = threading.Thread(target=self._read_messages, daemon=True)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._message_reader.start()
        self._log_reader.start()

    @property
    def alive(self) -> bool:
        if self._process.returncode is None and self._process.poll() is not None:
            self._kill_group()
        return self._process.returncode is None

    def memory_bytes(self) -> int:
        return self._usage.memory_info().rss if self.alive else 0

    def call(
        self,
        tend: Callable[[object | None], None],
        function: Callable[[Link, *Arguments], T],
        *arguments: *Arguments,
    ) -> T:
        """Run `function` in the child, or raise `CrashError`.

        `tend` gets each message that the function sends, or None after a quiet tick. If anything
        is raised, the child is killed: its state is unknown.
        """
        self.send(Call(function, arguments))
        try:
            return cast(T, self._await_result(tend))
        except BaseException:
            self.kill()
            raise

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # the reader finds out why
            pipe = cast(IO[bytes], self._process.stdin)
            pipe.write(pickle.dumps(message))
            pipe.flush()

    def take_log(self) -> str:
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        return self._settings.redact("".join(lines))

    def kill(self) -> None:
        if self.alive:
            self._kill_group()
        self._process.wait()
        with suppress(BrokenPipeError):
            cast(IO[bytes], self._process.stdin).close()
        while self._message_reader.is_alive():
            with suppress(Empty):
                self._messages.get(timeout=0.01)
        self._log_reader.join(timeout=5)

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _await_result(self, tend: Callable[[object | None], None]) -> object:
        used, idle_ticks = 0.0, 0
        while True:
            try:
                message, idle_ticks = self._messages.get(timeout=TICK_SECONDS), 0
            except Empty:
                # Ticks are counted, not timed: a worker that was frozen too must not blame it.
                message, idle_ticks = None, idle_ticks + 1
                if idle_ticks % _TICKS_BETWEEN_LOOKS == 0 and self.alive:
                    # It may only be waiting for its environments' processes.
                    before, used = used, cpu_seconds(self._usage)
                    idle_ticks = idle_ticks if used == before else 0
                    if (seconds := idle_ticks * TICK_SECONDS) > self._settings.stall_seconds:
                        raise LostChildError(f"its process hung for {seconds:.0f} s") from None
            match message:
                case Returned(value):
                    return value
                case Raised(reason, is_mistake):
                    raise (MistakeError if is_mistake else CrashError)(
                        self._settings.redact(reason)
                    )
                case EOFError():
                    code = self._process.wait()
                    self._kill_group()
                    raise LostChildError(describe_exit(code))
            tend(message)

    def _read_messages(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe:
            try:
                while True:
                    self._messages.put(pickle.load(pipe))
            except (EOFError, pickle.UnpicklingError):  # cut off in the middle of a message
                self._messages.put(EOFError())

    def _read_log(self) -> None:
        with cast(IO[bytes], self._process.stderr) as pipe:
            while line := pipe.readline(_LOG_LINE_BYTES):
                self._lines.append(line.decode(errors="replace"))
