"""Connections and transactions that behave alike on SQLite and Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import IntEnum

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    bindparam,
    create_engine,
    event,
    func,
    select,
)
from sqlalchemy.engine import ExceptionContext
from sqlmodel import Session

from mifi_backend.artifacts import Artifacts
from mifi_backend.audience import is_owner
from mifi_backend.disks import DiskFullError
from mifi_backend.privacy import make_private
from mifi_backend.settings import Settings
from mifi_backend.store import sqlite
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.reserve import Reserve

_POSTGRES_DISK_FULL = "53100"
NOW_IN_QUERY: dict[str, ColumnElement[datetime]] = {
    "sqlite": bindparam("now", callable_=lambda: datetime.now(UTC)),
    "postgresql": func.clock_timestamp(),
}
"""By dialect, `now` without a trip to the database of its own."""


class Lock(IntEnum):
    """Work that only one process may do at a time, in all the store."""

    MIGRATION = int.from_bytes(b"mifi")
    YIELDING = MIGRATION + 1


class Store:
    def __init__(self, settings: Settings) -> None:
        make_private(settings)
        self.settings = settings
        self.artifacts = Artifacts(settings.artifacts_url)
        self._reserve: Reserve | None = None
        if settings.database_url.startswith("sqlite"):
            self.engine = sqlite.create(settings.database_url)
            self._reserve = Reserve(self.engine.url)
            self._writer = self.engine.execution_options(begin="BEGIN IMMEDIATE")
        else:
            self.engine = _postgres_engine(settings)
            self._writer = self.engine.execution_options(isolation_level="READ COMMITTED")

    def read(self) -> Session:
        """A snapshot, as is any connection of `engine`. It never holds up a writer."""
        return Session(self.engine)

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[Session]:
        """One transaction. To read a study's rows and then change them, `lock_study` first.

        Only an `urgent` one, which stops work or deletes it, may use the last of SQLite's disk.
        """
        if not is_owner():
            raise ConflictError("A read-only link can change nothing.")
        if self._reserve and (shortage := self._reserve.shortage()):
            if not urgent:
                raise shortage
            self._reserve.release()
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            if self.engine.dialect.name == "postgresql":  # a frozen writer must lose its locks
                limit = f"{self.settings.lease_seconds * 1000:.0f}"
                session.scalar(func.set_config("idle_in_transaction_session_timeout", limit, True))
            yield session
            if self._reserve and not urgent:
                session.flush()
                if shortage := self._reserve.shortage(sqlite.growth_bytes(session.connection())):
                    session.rollback()
                    sqlite.empty_log(self.engine)  # or its pages would count against every writer
                    raise shortage

    def keep_reserve(self) -> bool:
        """Set room aside for `urgent` writes. False if the disk is too full for any others."""
        if not self._reserve:
            return True
        if self._reserve.shortage():
            sqlite.empty_log(self.engine)
        self._reserve.refill()
        return not self._reserve.shortage()

    def shrink(self) -> None:
        """Give the room of deleted rows back to the disk. Postgres sees to that itself."""
        if self._reserve:
            sqlite.shrink(self.engine)

    def close(self) -> None:
        self.engine.dispose()


def take_lock(session: Session, lock: Lock) -> None:
    """Until the transaction ends. On SQLite, a writer already keeps out all others."""
    if session.connection().dialect.name == "postgresql":
        session.scalar(select(func.pg_advisory_xact_lock(int(lock))))


def now(connection: Connection) -> datetime:
    """The database's clock: machines that share a store need not agree on the time."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    time: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return time.astimezone(UTC)


def _postgres_engine(settings: Settings) -> Engine:
    engine = create_engine(
        settings.database_url,
        isolation_level="REPEATABLE READ",
        pool_pre_ping=True,
        max_overflow=25,
        connect_args={
            "connect_timeout": 5,
            "keepalives_idle": 15,
            "tcp_user_timeout": 30_000,
            # A prepared statement lives in one connection, and PgBouncer hands out any.
            "prepare_threshold": None,
        },
    )

    @event.listens_for(engine, "handle_error")
    def name_full_disk(context: ExceptionContext) -> DiskFullError | None:
        is_full = getattr(context.original_exception, "sqlstate", None) == _POSTGRES_DISK_FULL
        return DiskFullError.holding("the Postgres database") if is_full else None

    return engine
