"""Comparisons of two simulators: short jobs that belong to no study, and whose results are kept."""

from contextlib import suppress
from importlib.metadata import version

from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError
from sqlmodel import col, select

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.queue.keys import fingerprint
from mifi_backend.queue.wakeups import wake
from mifi_backend.store import Store
from mifi_backend.store.database import now
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.tables import Job, JobKind, Queue, State

MAX_COMPARISONS = 100
"""Those that were asked for longest ago make room."""


def comparison_key(request: ComparisonRequest) -> str:
    return fingerprint(request, version("mifi-lab"))


def request_comparison(store: Store, request: ComparisonRequest) -> int:
    """The id of the comparison, which is made once. One that failed is tried again."""
    key = comparison_key(request)
    with store.write() as session:
        moment = now(session.connection())
        known = select(Comparison, Job).join(Job).where(Comparison.key == key)
        if session.exec(known).first() is None:
            with suppress(IntegrityError), session.begin_nested():  # asked for twice at once
                values = request.model_dump(mode="json")
                session.add(job := Job(kind=JobKind.COMPARISON, queue=Queue.SHORT, request=values))
                session.flush()
                session.add(Comparison(key=key, job_id=job.id, asked_at=moment))
        row, job = session.exec(known.with_for_update(of=Job)).one()
        row.asked_at = moment
        if job.state == State.FAILED:
            job.queue_again()
        oldest = select(Comparison.job_id).order_by(col(Comparison.asked_at).desc())
        surplus = session.exec(oldest.offset(MAX_COMPARISONS)).all()
        session.exec(delete(Job).where(col(Job.id).in_(surplus)))
    if job.state == State.QUEUED:
        wake(store.settings, Queue.SHORT)
    return row.id
