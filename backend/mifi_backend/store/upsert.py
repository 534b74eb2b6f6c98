"""Insert-or-replace, which SQLite and Postgres spell alike but SQLAlchemy keeps apart."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Insert
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import SQLModel


def upsert(
    connection: Connection, table: type[SQLModel], rows: Sequence[Mapping[str, Any]]
) -> None:
    if rows:
        connection.execute(_statement(connection.dialect.name, str(table.__tablename__)), rows)


@cache
def _statement(dialect: str, name: str) -> Insert:
    table = SQLModel.metadata.tables[name]
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    values = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
