"""Rows by id. Reading them without the ORM is several times faster."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.spec import StudySpec
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.studies import MAX_ID
from mifi_backend.store.tables import Job, Run, Study


def row_of(
    connection: Connection, table: type[Study | Run | Job], id_: int, noun: str | None = None
) -> Row[Any]:
    if 0 < id_ <= MAX_ID and (row := connection.execute(select(table).filter_by(id=id_)).first()):
        return row
    raise NotFoundError(f"There is no {noun or table.__tablename__} {id_}.")


def is_hierarchy(study: Row[Any]) -> bool:
    return bool(study.spec["kind"] == "hierarchy")


def spec_of(study: Row[Any]) -> StudySpec:
    """For what only a curriculum study has."""
    if is_hierarchy(study):
        raise ConflictError(f"Study {study.id} is a hierarchy study; this is for curriculum ones.")
    return StudySpec.model_validate(study.spec)


def run_rows(connection: Connection, study_id: int) -> Sequence[Row[Any]]:
    return connection.execute(select(Run).filter_by(study_id=study_id).order_by(col(Run.id))).all()


def check_store(connection: Connection) -> None:
    """Raises unless the database answers."""
    connection.execute(select(col(Study.id)).limit(1))
