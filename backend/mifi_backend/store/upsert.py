"""Insert-or-replace, which SQLite and Postgres spell alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection
from sqlmodel import SQLModel

from mifi_backend.store.bulk import insert_columns


def upsert(
    connection: Connection, model: type[SQLModel], rows: Sequence[Mapping[str, Any]]
) -> None:
    """Each row has all of the table's columns, and a key of its own."""
    table = SQLModel.metadata.tables[str(model.__tablename__)]
    key = ", ".join(column.name for column in table.primary_key)
    rest = ", ".join(f"{c.name} = excluded.{c.name}" for c in table.columns if not c.primary_key)
    columns = {column.name: [row[column.name] for row in rows] for column in table.columns}
    insert_columns(connection, table.name, columns, f"ON CONFLICT ({key}) DO UPDATE SET {rest}")
