"""Comparisons of two simulators."""

from typing import Any

from sqlalchemy import Connection, Row, Select, select
from sqlmodel import col

from mifi.sector.comparison import ComparisonRequest, SimulatorErrors
from mifi_backend.features.replays.queries import ShortJob, standing
from mifi_backend.features.simulators.jobs import comparison_key
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.studies import MAX_ID
from mifi_backend.store.tables import Job

_COLUMNS: list[Any] = [
    Comparison.id,
    Comparison.result,
    Job.study_id,
    Job.request,
    Job.state,
    Job.failure,
]
_WITH_JOBS: Select[Any] = select(*_COLUMNS).join_from(Comparison, Job)


class SimulatorComparison(ShortJob):
    request: ComparisonRequest
    result: SimulatorErrors | None
    """Null until it is `finished`."""

    def finished_result(self) -> SimulatorErrors:
        if self.result is None:
            raise ConflictError(f"Comparison {self.id} is {self.state}, so it has no result yet.")
        return self.result


def read_comparison(connection: Connection, comparison_id: int) -> SimulatorComparison:
    query = _WITH_JOBS.where(col(Comparison.id) == comparison_id)
    if 0 < comparison_id <= MAX_ID and (row := connection.execute(query).first()):
        return _comparison(connection, row)
    raise NotFoundError(f"There is no comparison {comparison_id}. Old ones are dropped: ask again.")


def find_comparison(
    connection: Connection, request: ComparisonRequest
) -> SimulatorComparison | None:
    row = connection.execute(
        _WITH_JOBS.where(col(Comparison.key) == comparison_key(request))
    ).first()
    return _comparison(connection, row) if row else None


def _comparison(connection: Connection, row: Row[Any]) -> SimulatorComparison:
    result = SimulatorErrors.model_validate_json(row.result) if row.result else None
    return SimulatorComparison(**standing(connection, row), request=row.request, result=result)
