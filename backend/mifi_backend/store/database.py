"""Connections and transactions that behave alike on SQLite and Postgres."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, Engine, create_engine, event, func, make_url, select
from sqlmodel import Session

from mifi_backend.artifacts import Artifacts
from mifi_backend.privacy import make_private
from mifi_backend.settings import Settings

SQLITE_LOCK_SECONDS = 30


class Store:
    def __init__(self, settings: Settings) -> None:
        make_private(settings)
        self.settings = settings
        self.artifacts = Artifacts(settings.artifacts_url)
        if settings.database_url.startswith("sqlite"):
            self.engine = _sqlite_engine(settings.database_url)
            self._writer = self.engine.execution_options(begin="BEGIN IMMEDIATE")
        else:
            self.engine = _postgres_engine(settings)
            self._writer = self.engine.execution_options(isolation_level="READ COMMITTED")

    def read(self) -> Session:
        """A snapshot, as is any connection of `engine`. It never holds up a writer."""
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. To read a study's rows and then change them, `lock_study` first."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            if self.engine.dialect.name == "postgresql":  # a frozen writer must lose its locks
                limit = f"{self.settings.lease_seconds * 1000:.0f}"
                session.scalar(func.set_config("idle_in_transaction_session_timeout", limit, True))
            yield session

    def close(self) -> None:
        self.engine.dispose()


def now(connection: Connection) -> datetime:
    """The database's clock: machines that share a store need not agree on the time."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    time: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return time.astimezone(UTC)


def _sqlite_engine(url: str) -> Engine:
    path = Path(make_url(url).database or "")
    engine = create_engine(url, max_overflow=-1, connect_args={"timeout": SQLITE_LOCK_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # or the driver leaves reads out of the transaction
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            with FileLock(f"{path}.lock"):  # SQLite does not wait for the lock that this needs
                connection.execute("PRAGMA journal_mode = WAL")
        # A commit must be on disk before the checkpoint files that it replaces are deleted.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))

    return engine


def _postgres_engine(settings: Settings) -> Engine:
    return create_engine(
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
