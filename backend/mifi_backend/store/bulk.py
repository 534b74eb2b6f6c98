"""Many rows in one statement. Values are numbers, booleans, text (JSON too), bytes or None."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json
from sqlalchemy import JSON, Boolean, Connection, Float, Integer, LargeBinary
from sqlmodel import SQLModel

Column = Sequence[Any] | NDArray[Any]

_SQLITE_ROWS = (128, 8, 1)
"""In a statement. Few sizes, since each is compiled once."""
_SQLITE_UPSERT_ROWS = (8, 1)
"""Their tables have foreign keys, and so a statement has a journal, which these keep in memory."""
_POSTGRES_TYPES = {
    Integer: "int8",
    Float: "float8",
    Boolean: "bool",
    LargeBinary: "bytea",
    JSON: "json",
}


def insert_rows(
    connection: Connection, table: str, names: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    if rows:
        insert_columns(connection, table, dict(zip(names, zip(*rows, strict=True), strict=True)))


def insert_columns(
    connection: Connection, table: str, columns: Mapping[str, Column], on_conflict: str = ""
) -> None:
    """The quicker way for values that are in arrays already."""
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise ValueError(f"the columns for {table} differ in length")
    if lengths == {0}:
        return
    into = f"INTO {table} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        _insert_in_sqlite(connection, into, list(columns.values()), on_conflict)
        return
    # Not COPY: the server cannot time out a client that freezes in the middle of one.
    types = (_postgres_type(table, name) for name in columns)
    selected, parameters = zip(*map(_as_postgres_rows, columns.values(), types), strict=True)
    statement = f"INSERT {into} SELECT {', '.join(selected)} {on_conflict}"
    connection.exec_driver_sql(statement, parameters)


def _insert_in_sqlite(
    connection: Connection, into: str, columns: Sequence[Column], on_conflict: str
) -> None:
    """A statement of many rows costs SQLite far less than as many statements of one.

    `OR FAIL` leaves it to the transaction to undo a statement, which then needs no journal on disk.
    """
    width = len(columns)
    values: list[Any] = [None] * (width * len(columns[0]))
    for index, column in enumerate(columns):
        plain = _plain(column)
        if isinstance(plain[0], bytes) and None not in plain:
            plain = list(map(bytearray, plain))  # for bytes, sqlite3 looks up an adapter each time
        values[index::width] = plain
    for rows in _SQLITE_UPSERT_ROWS if on_conflict else _SQLITE_ROWS:
        size, places = rows * width, ", ".join([f"({', '.join('?' * width)})"] * rows)
        whole = len(values) // size * size
        if batches := [tuple(values[start : start + size]) for start in range(0, whole, size)]:
            connection.exec_driver_sql(
                f"INSERT OR FAIL {into} VALUES {places} {on_conflict}", batches
            )
        values = values[whole:]


def _plain(values: Column) -> list[Any]:
    plain: list[Any] = values.tolist() if isinstance(values, np.ndarray) else list(values)
    return plain


def _postgres_type(table: str, column: str) -> str:
    """The widest of its kind: Postgres then refuses a value that the column cannot hold."""
    declared = SQLModel.metadata.tables[table].columns[column].type
    return next(
        (name for kind, name in _POSTGRES_TYPES.items() if isinstance(declared, kind)), "text"
    )


def _as_postgres_rows(column: Column, type_name: str) -> tuple[str, object]:
    """An expression that gives a row for each value, and its one parameter.

    psycopg packs a list value by value in Python, so all that JSON can hold goes as that.
    """
    if type_name == "bytea":
        return "unnest(%b::bytea[])", _plain(column)
    values = to_json(_plain(column), inf_nan_mode="constants", fallback=np.generic.item).decode()
    if type_name in ("text", "json"):
        return f"json_array_elements_text(%s::json)::{type_name}", values
    # Numbers are spelled alike in JSON and in an array, which Postgres reads in half the time.
    return f"unnest(%s::{type_name}[])", "{" + values[1:-1] + "}"
