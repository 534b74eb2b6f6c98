"""A run's episodes or generations, read page by page."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Engine, Row, Select, bindparam, select
from sqlmodel import SQLModel

from mifi_backend.results.rows import row_of
from mifi_backend.store.tables import Episode, Generation, Run

CHUNK_EPISODES = 2000
NUMBERED_BY: Mapping[type[SQLModel], tuple[str, int]] = {
    Episode: ("episode", 0),
    Generation: ("generation", 1),
}
"""The column that numbers a run's rows, and its first value."""

Columns = dict[str, type]
Rows = Sequence[Sequence[Any]]
Block = Sequence[Sequence[Any]]
"""At least one row, as a sequence of values for each column."""


def pages_of(
    engine: Engine, run: Row[Any], table: type[SQLModel], names: Sequence[str]
) -> Iterator[Rows]:
    """These columns of a run's episodes or generations, in order."""
    first, page = NUMBERED_BY[table][1], _page_query(table, tuple(names))
    end = first + run.episodes
    for low in range(first, end, CHUNK_EPISODES):
        high = min(low + CHUNK_EPISODES, end) - 1
        # A transaction for each chunk: a slow download must not hold the database's log open.
        with engine.connect() as connection:
            rows = connection.execute(page, {"run_id": run.id, "low": low, "high": high}).all()
            if len(rows) <= high - low:
                row_of(connection, Run, run.id)  # a study deleted meanwhile must not look complete
        if rows:
            yield rows


@cache
def _page_query(table: Any, names: tuple[str, ...]) -> Select[Any]:
    """Made once, as that takes longer than reading a short run."""
    number = getattr(table, NUMBERED_BY[table][0])
    own = select(*(getattr(table, name) for name in names)).filter_by(run_id=bindparam("run_id"))
    return own.where(number.between(bindparam("low"), bindparam("high"))).order_by(number)
