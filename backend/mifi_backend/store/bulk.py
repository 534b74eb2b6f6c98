"""Many rows in one statement."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection
from sqlmodel import SQLModel


def insert_rows(
    connection: Connection, table: str, columns: Sequence[str], rows: list[tuple[Any, ...]]
) -> None:
    """Values are numbers, None or single words."""
    if not rows:
        return
    into = f"INSERT INTO {table} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"{into} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    # Not COPY: the server cannot time out a client that freezes in the middle of one.
    known = SQLModel.metadata.tables[table].columns
    arrays = ", ".join(f"%s::{known[name].type.compile(connection.dialect)}[]" for name in columns)
    texts = (
        ",".join(map(str, column)).replace("None", "NULL") for column in zip(*rows, strict=True)
    )
    connection.exec_driver_sql(
        f"{into} SELECT * FROM unnest({arrays})", tuple(f"{{{text}}}" for text in texts)
    )
