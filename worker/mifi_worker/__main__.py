"""One worker, as `mifi worker` starts it. It stops at the end of its standard input."""

import logging
import os
import signal
import sys

from mifi_backend.startup import collect_garbage_less_often, loading_libraries


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during these imports is no error
    collect_garbage_less_often()
    with loading_libraries():
        from mifi_backend import logs
        from mifi_backend.queue.slots import Slot
        from mifi_backend.settings import Settings
        from mifi_worker.runtime.worker import run_worker

    settings, slot = Settings(), Slot.model_validate_json(sys.argv[1])
    logs.configure(settings, logging.WARNING if slot.quiet else logging.INFO)
    run_worker(settings, slot)
    os._exit(0)  # Celery's thread may be waiting for a broker


if __name__ == "__main__":
    main()
