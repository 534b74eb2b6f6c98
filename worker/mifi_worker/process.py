"""The worker's handle on its child process."""

import pickle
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
from mifi_worker.link import Call, Link, Raised, Returned

TICK_SECONDS = 0.1
_MESSAGES_AHEAD = 200
"""Training waits once it is this far ahead of the store."""
_LOG_LINES = 300

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class CrashError(Exception):
    """The child raised an error, died or hung. Its message is the reason."""


class Child:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "mifi_worker.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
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
        return self._process.poll() is None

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
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            cast(IO[bytes], self._process.stdin).close()
        while self._message_reader.is_alive():
            with suppress(Empty):
                self._messages.get(timeout=0.01)
        self._log_reader.join(timeout=5)

    def _await_result(self, tend: Callable[[object | None], None]) -> object:
        cpu_seconds, idle_seconds = 0.0, 0.0
        while True:
            try:
                message = self._messages.get(timeout=TICK_SECONDS)
            except Empty:
                # Ticks are counted, not timed: a worker that was frozen too must not blame it.
                used, cpu_seconds = cpu_seconds, sum(self._usage.cpu_times()[:2])
                idle_seconds = idle_seconds + TICK_SECONDS if used == cpu_seconds else 0
                if idle_seconds > self._settings.stall_seconds:
                    raise CrashError(f"its process hung for {idle_seconds:.0f} s") from None
                message = None
            else:
                idle_seconds = 0
            match message:
                case Returned(value):
                    return value
                case Raised(reason):
                    raise CrashError(self._settings.redact(reason))
                case EOFError():
                    raise CrashError(describe_exit(self._process.wait()))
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
            for line in pipe:
                self._lines.append(line.decode(errors="replace"))
