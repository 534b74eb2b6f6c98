"""The samples of a learner's losses and speed."""

from sqlalchemy import Connection, select
from sqlmodel import col

from mifi_backend.results.models import Diagnostic
from mifi_backend.results.rows import row_of
from mifi_backend.store import tables


def list_diagnostics(connection: Connection, run_id: int) -> list[Diagnostic]:
    row_of(connection, tables.Run, run_id)
    rows = connection.execute(
        select(tables.Diagnostic).filter_by(run_id=run_id).order_by(col(tables.Diagnostic.step))
    )
    return [Diagnostic.model_validate(row, from_attributes=True) for row in rows]
