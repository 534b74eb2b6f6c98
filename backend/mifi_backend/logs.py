"""Logging in which no password appears, whichever library logs it."""

import logging
import sys
import threading
import time
import traceback
from typing import Any

from mifi_backend.settings import Settings
from mifi_backend.terminal import inert

LINES_PER_MINUTE = 10


def configure(settings: Settings, level: int = logging.INFO) -> None:
    def redacted_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = logging.LogRecord(*arguments, **options)
        text = record.getMessage()
        if record.exc_info:
            text += "\n" + "".join(traceback.format_exception(*record.exc_info)).rstrip()
        record.msg, record.args, record.exc_info = inert(settings.redact(text)), (), None
        return record

    logging.setLogRecordFactory(redacted_record)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    for package in ("mifi_backend", "mifi_worker"):
        logging.getLogger(package).setLevel(level)
    sys.excepthook = lambda _, error, __: logging.critical("Unexpected error.", exc_info=error)
    threading.excepthook = lambda hook: logging.error("A thread failed.", exc_info=hook.exc_value)


def quieten(*names: str) -> None:
    """Bound the loggers that any client can make write, as by sending nonsense in a loop."""
    for name in names:
        logging.getLogger(name).addFilter(_Ration())


class _Ration(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._renewed_at, self._count = time.monotonic(), 0

    def filter(self, record: logging.LogRecord) -> bool:
        if time.monotonic() > self._renewed_at + 60:
            self._renewed_at, self._count = time.monotonic(), 0
        self._count += 1
        if self._count == LINES_PER_MINUTE:
            record.msg = f"{record.msg} (More of this kind are left out for up to a minute.)"
        return self._count <= LINES_PER_MINUTE
