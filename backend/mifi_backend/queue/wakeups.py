"""Celery messages that tell idle workers to look at the job table.

A message names no job, so one that is doubled does no harm. One that is lost costs a heartbeat,
after which an idle worker looks anyway.
"""

import logging
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock

from mifi_backend.settings import Settings
from mifi_backend.store.tables import Queue

WAKE_TASK = "mifi.wake"
_SQLITE = "sqla+sqlite:///"
_log = logging.getLogger(__name__)


def celery_app(broker_url: str) -> Any:
    from celery import Celery  # slow to import, and reading a store does not need it

    app = Celery("mifi", set_as_current=False)
    app.conf.update(
        broker_read_url=broker_url,
        broker_write_url=broker_url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        accept_content=["json"],
        task_ignore_result=True,
        # A solo worker fetches nothing while it works, so it needs no limit. With one, an
        # acknowledgement lost in a restart of Redis would stop it from ever fetching again.
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    if broker_url.startswith(_SQLITE):
        _prepare_sqlite(app, _sqlite_path(broker_url))
    else:
        app.conf.broker_transport_options = {"socket_connect_timeout": 1, "socket_timeout": 5}
    if broker_url.startswith("rediss://"):
        # Kombu would trust any certificate. The URL's own `ssl_` options replace this one.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": "required"}
    return app


def wake(settings: Settings, queue: Queue, workers: int = 1) -> None:
    """Never fails: the work is already in the store."""
    try:
        app = _sender(settings.broker_url)
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            for _ in range(workers):
                app.send_task(WAKE_TASK, queue=queue.value, connection=connection, retry=False)
        if settings.broker_url.startswith(_SQLITE):  # this transport keeps delivered messages
            path = _sqlite_path(settings.broker_url)
            with closing(sqlite3.connect(path)) as database, database:
                database.execute("DELETE FROM kombu_message WHERE NOT visible")
    except Exception as error:  # each transport has errors of its own
        _log.warning("The broker took no wake-up: %s", settings.redact(str(error)))


_sender = cache(celery_app)


def _sqlite_path(broker_url: str) -> Path:
    return Path(unquote(broker_url.removeprefix(_SQLITE)))


def _prepare_sqlite(app: Any, path: Path) -> None:
    from kombu.transport.sqlalchemy import Transport

    Transport.polling_interval = 0.25  # as a transport option it would reach `create_engine`
    path.parent.mkdir(parents=True, exist_ok=True)
    # Processes that start together would race to create the tables and queues.
    with FileLock(f"{path}.lock"), app.connection_for_write() as connection:
        for queue in Queue:
            connection.default_channel.queue_declare(queue.value)
