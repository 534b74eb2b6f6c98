"""How SQLite is set up, and how its files are kept small."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import cast

from filelock import FileLock
from sqlalchemy import Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

from mifi_backend.disks import DiskFullError
from mifi_backend.store.reserve import Reserve

LOCK_SECONDS = 30
_PAGE_BYTES = 4096


def create(url: str) -> Engine:
    engine = create_engine(url, max_overflow=-1, connect_args={"timeout": LOCK_SECONDS})
    reserve = Reserve(engine.url)
    reserve.make_room_to_open()

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # or the driver leaves reads out of the transaction
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # SQLite does not wait for the lock that this needs.
            with FileLock(f"{engine.url.database}.lock"):
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
                connection.execute("PRAGMA journal_mode = WAL")
        # A commit must be on disk before the checkpoint files that it replaces are deleted.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        # Some builds overwrite all that is deleted, which takes as much room in the log.
        connection.execute("PRAGMA secure_delete = FAST")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_pages_at_once(engine)}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))

    @event.listens_for(engine, "handle_error")
    def name_full_disk(context: ExceptionContext) -> DiskFullError | None:
        code = getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            return DiskFullError.holding(engine.url.database)
        might_be = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        return reserve.shortage() if might_be else None

    return engine


def growth_bytes(connection: Connection) -> int:
    """The most room that a commit now can take: each new page is in the log, then in the file."""
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    stored_bytes = Path(connection.engine.url.database or "").stat().st_size
    return 2 * max(int(connection.exec_driver_sql(size).scalar_one()) - stored_bytes, 0)


def shrink(engine: Engine) -> None:
    """Cut the free pages off the file, a few at a time, since each is first written to the log."""
    with _own_connection(engine) as connection:
        free_pages = connection.execute("PRAGMA freelist_count").fetchone()[0]
        for _ in range(0, free_pages, step := _pages_at_once(engine) // 2):
            connection.executescript(f"PRAGMA incremental_vacuum({step})")
    empty_log(engine)


def allow_shrinking(engine: Engine) -> None:
    """Rewrite a file from before `shrink`. Without room for a copy, it stays as it is."""
    with _own_connection(engine) as connection:
        if connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    empty_log(engine)


def empty_log(engine: Engine) -> None:
    """Move the write-ahead log into the database, unless that would wait for a reader."""
    with _own_connection(engine) as connection:
        connection.executescript("PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def _own_connection(engine: Engine) -> Iterator[sqlite3.Connection]:
    """Outside any transaction, for housekeeping that may fail without harm."""
    with closing(engine.raw_connection()) as pooled, suppress(sqlite3.OperationalError):
        connection = cast(sqlite3.Connection, pooled.driver_connection)
        pooled.detach()
        yield connection


def _pages_at_once(engine: Engine) -> int:
    """The log must fit into the database within the reserve."""
    return max(Reserve(engine.url).bytes * 3 // 4 // _PAGE_BYTES, 16)
