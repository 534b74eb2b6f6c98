"""The books of a comparison of two simulators."""

from sqlalchemy import update

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.store.flight_tables import Comparison
from mifi_worker.handlers import flight_calls
from mifi_worker.runtime.attempt import Attempt


def compare_simulators(attempt: Attempt) -> None:
    job = attempt.lease.job
    request = ComparisonRequest.model_validate(job.request)
    result = attempt.call(flight_calls.compare_simulators, request)
    stored = update(Comparison).filter_by(job_id=job.id).values(result=result)
    attempt.write(lambda locked: locked.session.exec(stored))
