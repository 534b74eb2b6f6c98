"""The trials of searches. A trial's runs have its number in their `variant`."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import JSON, Connection, Row, select
from sqlmodel import Field, SQLModel, col

from mifi_backend.store.columns import owner


class Trial(SQLModel, table=True):
    """It has a row from when a worker chooses its values."""

    study_id: int = owner("study", primary_key=True)
    number: int = Field(primary_key=True)
    hyperparameters: dict[str, Any] = Field(sa_type=JSON)
    score: float | None = None
    """Mean reward over its seeds, on the validation episodes in the low-fidelity simulator."""
    metrics: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    """Likewise, the means of its task's metrics, by name."""
    failure: str | None = None
    """Why it has no score. A search expects some such trials, and goes on."""


def trials_of(connection: Connection, study_id: int) -> Sequence[Row[Any]]:
    ordered = select(Trial).filter_by(study_id=study_id).order_by(col(Trial.number))
    return connection.execute(ordered).all()
