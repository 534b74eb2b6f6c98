"""What the modules of tables share: names of constraints, options and kinds of column."""

from enum import StrEnum
from typing import Any

from sqlalchemy import Enum
from sqlmodel import Field, SQLModel

SQLModel.metadata.naming_convention = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
}
IDS_NEVER_REUSED = {"sqlite_autoincrement": True}
STORED_IN_KEY_ORDER = {"sqlite_with_rowid": False}


def text_of(choices: type[StrEnum], **options: Any) -> Any:
    """Stored as plain text, so that a new choice needs no migration."""
    column: Any = Enum(choices, native_enum=False, length=16, values_callable=_values)
    return Field(sa_type=column, **options)


def _values(choices: type[StrEnum]) -> list[str]:
    return [choice.value for choice in choices]


def owner(table: str, **options: Any) -> Any:
    return Field(foreign_key=f"{table}.id", ondelete="CASCADE", **options)
