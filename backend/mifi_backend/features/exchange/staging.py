"""A study that is written in many short transactions, and appears in the last one.

Until then its runs have no study, and a row in the trash covers them and its files. If the
process dies, the reconciler therefore deletes all that it wrote.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Connection, Insert, delete, insert, text, update
from sqlmodel import col

from mifi.spec import AnySpec
from mifi_backend.queue.folders import new_study_folder, spec_path
from mifi_backend.store import Store, trash
from mifi_backend.store.database import now
from mifi_backend.store.errors import STORE_DOWN, ConflictError
from mifi_backend.store.tables import Run, Study, Trash

ABANDONED_AFTER = timedelta(minutes=5)
_MARGIN = timedelta(minutes=1)
"""So that no transaction is still open when the reconciler takes the trash to be due."""
_TURN_SECONDS = 0.5
_PAUSE_SECONDS = 0.11
"""A writer that waits for SQLite's lock looks every tenth of a second."""
_MAX_KEPT_ID = 1_000_000

Values = dict[str, Any]


class Staging:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = new_study_folder()
        self._run_ids: list[int] = []
        self._written_seconds = 0.0
        with store.write() as session:
            due_at = now(session.connection()) + ABANDONED_AFTER
            session.add(row := Trash(folder=self.folder, due_at=due_at))
        self._own = col(Trash.id) == row.id

    @contextmanager
    def write(self) -> Iterator[Connection]:
        if self._written_seconds > _TURN_SECONDS and self._store.engine.dialect.name == "sqlite":
            time.sleep(_PAUSE_SECONDS)
            self._written_seconds = 0.0
        began = time.monotonic()
        with self._store.write() as session:
            connection = session.connection()
            present = now(connection)
            renewal = update(Trash).where(self._own, col(Trash.due_at) > present + _MARGIN)
            if not connection.execute(renewal.values(due_at=present + ABANDONED_AFTER)).rowcount:
                raise ConflictError(
                    "The import stood still for minutes, and was undone. Try again."
                )
            yield connection
        self._written_seconds += time.monotonic() - began

    def add_runs(self, runs: Sequence[Values]) -> list[int]:
        """Their ids, which rise in this order. A run keeps its own if that is yet to be given."""
        with self.write() as connection:
            for run in runs:
                is_next = self._run_ids and run.get("id", 0) <= self._run_ids[-1] + 1
                if 1 < run.get("id", 0) <= _MAX_KEPT_ID and not is_next:
                    _pass_over_run_ids(connection, run["id"] - 1)
                self._run_ids.append(insert_one(connection, Run, run | {"study_id": None}))
            connection.execute(update(Trash).where(self._own).values(run_ids=self._run_ids))
        return self._run_ids

    def add_file(self, name: str, data: bytes) -> str:
        path = self._store.artifacts.write_checked(f"{self.folder}/{name}", data)
        with self.write():
            pass  # shows that the import goes on
        return path

    @contextmanager
    def publish(self, spec: AnySpec, study: Values) -> Iterator[tuple[Connection, int]]:
        """The last transaction, and the study's id."""
        path = spec_path(Study(name=spec.name, spec={}, folder=self.folder))
        self._store.artifacts.write(path, spec.model_dump_json(indent=2).encode())
        with self.write() as connection:
            values = {"created_at": now(connection), "spec": spec.model_dump(mode="json")} | study
            id_ = insert_one(connection, Study, values | {"name": spec.name, "folder": self.folder})
            connection.execute(
                update(Run).where(col(Run.id).in_(self._run_ids)).values(study_id=id_)
            )
            connection.execute(delete(Trash).where(self._own))
            yield connection, id_

    def abandon(self) -> None:
        """Does nothing once the study is published, even by a commit that seemed to fail."""
        with suppress(*STORE_DOWN):
            with self._store.write(urgent=True) as session:
                due_at = now(session.connection())
                session.exec(update(Trash).where(self._own).values(due_at=due_at))
            trash.empty_due(self._store)


@contextmanager
def staged(store: Store) -> Iterator[Staging]:
    staging = Staging(store)
    try:
        yield staging
    except BaseException:
        staging.abandon()
        raise


def insert_one(connection: Connection, table: Any, values: Values) -> int:
    """Under a new id."""
    others = {name: value for name, value in values.items() if name != "id"}
    id_: int = connection.execute(_inserting(table), others).scalar_one()
    return id_


@cache
def _inserting(table: Any) -> Insert:
    return insert(table).returning(table.id)


def _pass_over_run_ids(connection: Connection, last: int) -> None:
    if connection.dialect.name == "sqlite":
        statements = [
            "INSERT INTO sqlite_sequence SELECT 'run', 0"
            " WHERE NOT EXISTS (SELECT * FROM sqlite_sequence WHERE name = 'run')",
            "UPDATE sqlite_sequence SET seq = max(seq, :last) WHERE name = 'run'",
        ]
    else:  # not by setval, which could turn it back while a study is being launched
        statements = [
            "SELECT count(nextval('run_id_seq')) FROM generate_series("
            "(SELECT last_value + is_called::int FROM run_id_seq), :last)"
        ]
    for statement in statements:
        connection.execute(text(statement), {"last": last})
