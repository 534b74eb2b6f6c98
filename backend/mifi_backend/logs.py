"""Logging in which no password appears, whichever library logs it."""

import logging
import sys
import threading
import traceback
from typing import Any

from mifi_backend.settings import Settings


def configure(settings: Settings, level: int = logging.INFO) -> None:
    def redacted_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = logging.LogRecord(*arguments, **options)
        text = record.getMessage()
        if record.exc_info:
            text += "\n" + "".join(traceback.format_exception(*record.exc_info)).rstrip()
        record.msg, record.args, record.exc_info = settings.redact(text), (), None
        return record

    logging.setLogRecordFactory(redacted_record)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    for package in ("mifi_backend", "mifi_worker"):
        logging.getLogger(package).setLevel(level)
    sys.excepthook = lambda _, error, __: logging.critical("Unexpected error.", exc_info=error)
    threading.excepthook = lambda hook: logging.error("A thread failed.", exc_info=hook.exc_value)
