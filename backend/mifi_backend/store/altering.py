"""Altering a table in a migration."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import op
from alembic.operations import BatchOperations


@contextmanager
def keeping_ids(table: str) -> Iterator[BatchOperations]:
    """Alter a table. SQLite replaces it, and would then hand out the ids of deleted rows again."""
    connection, last_id = op.get_bind(), None
    if connection.dialect.name == "sqlite":
        last_id = connection.scalar(
            sa.text(f"SELECT seq FROM sqlite_sequence WHERE name = '{table}'")
        )
    with op.batch_alter_table(table, table_kwargs={"sqlite_autoincrement": True}) as batch:
        yield batch
    if last_id is not None:
        op.execute(f"DELETE FROM sqlite_sequence WHERE name = '{table}'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('{table}', {last_id})")
