"""Many rows in one statement. Values are integers, floats, text or None."""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Float, Integer
from sqlmodel import SQLModel

Column = Sequence[Any] | NDArray[Any]

_TYPE_IDS = {"int8": 20, "float8": 701, "text": 25}
_NUMBERS = {"int8": ">q", "float8": ">d"}
_NULL = struct.pack(">i", -1)


class _BinaryArray(bytes):
    """An array as Postgres's protocol carries it, which neither side has to format or parse."""


def insert_rows(
    connection: Connection, table: str, names: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    if rows:
        insert_columns(connection, table, dict(zip(names, zip(*rows, strict=True), strict=True)))


def insert_columns(connection: Connection, table: str, columns: Mapping[str, Column]) -> None:
    """The quicker way for values that are in arrays already."""
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise ValueError(f"the columns for {table} differ in length")
    if lengths == {0}:
        return
    into = f"INSERT INTO {table} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        rows = list(zip(*map(_plain, columns.values()), strict=True))
        connection.exec_driver_sql(f"{into} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    # Not COPY: the server cannot time out a client that freezes in the middle of one.
    driver: Any = connection.connection.driver_connection
    driver.adapters.register_dumper(_BinaryArray, _dumper())
    types = [_postgres_type(table, name) for name in columns]
    connection.exec_driver_sql(
        f"{into} SELECT {', '.join(f'unnest(%b::{name}[])' for name in types)}",
        tuple(map(_binary_array, columns.values(), types)),
    )


def _plain(values: Column) -> Sequence[Any]:
    plain: Sequence[Any] = values.tolist() if isinstance(values, np.ndarray) else values
    return plain


def _postgres_type(table: str, column: str) -> str:
    """The widest of its kind: Postgres then refuses a value that the column cannot hold."""
    declared = SQLModel.metadata.tables[table].columns[column].type
    if isinstance(declared, Integer):
        return "int8"
    return "float8" if isinstance(declared, Float) else "text"


def _binary_array(values: Column, type_name: str) -> _BinaryArray:
    """Each element follows its size in bytes."""
    if type_name in _NUMBERS and (numbers := np.asarray(values)).dtype != object:
        sized = np.empty(len(values), [("size", ">i4"), ("value", _NUMBERS[type_name])])
        sized["size"], sized["value"] = 8, numbers
        elements = sized.tobytes()
    else:
        plain = _plain(values)
        encoded = {value: _element(value, type_name) for value in set(plain)}
        elements = b"".join(map(encoded.__getitem__, plain))
    dimensions, may_have_nulls, first_index = 1, 1, 1
    header = dimensions, may_have_nulls, _TYPE_IDS[type_name], len(values), first_index
    return _BinaryArray(struct.pack(">5i", *header) + elements)


def _element(value: Any, type_name: str) -> bytes:
    if value is None:
        return _NULL
    data = struct.pack(_NUMBERS[type_name], value) if type_name in _NUMBERS else value.encode()
    return struct.pack(">i", len(data)) + data


@cache
def _dumper() -> type:
    from psycopg.adapt import Dumper  # an installation on SQLite never loads it
    from psycopg.pq import Format

    class AsItIs(Dumper):
        format = Format.BINARY

        def dump(self, obj: bytes) -> bytes:
            return obj

    return AsItIs
