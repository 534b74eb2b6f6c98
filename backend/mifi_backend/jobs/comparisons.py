"""Comparisons of two simulators: work for a short worker that belongs to no study.

One is a pure function of its request and leaves no file, so its row is job and cache at once.
"""

from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, or_, update
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, select

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.jobs.baselines import fingerprint
from mifi_backend.jobs.wakeups import wake
from mifi_backend.store import Store
from mifi_backend.store.database import now
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.tables import Queue, State

MAX_COMPARISONS = 100
"""Those that were asked for longest ago make room."""
MAX_LOST_ATTEMPTS = 3


def comparison_key(request: ComparisonRequest) -> str:
    return fingerprint(request, version("mifi-lab"))


def request_comparison(store: Store, request: ComparisonRequest) -> int:
    """The id of the comparison, which is made once. One that failed is tried again."""
    key = comparison_key(request)
    with store.write() as session:
        moment = now(session.connection())
        known = select(Comparison).where(Comparison.key == key)
        if session.exec(known).first() is None:
            with suppress(IntegrityError), session.begin_nested():  # asked for twice at once
                values = request.model_dump(mode="json")
                session.add(Comparison(key=key, request=values, asked_at=moment))
        row = session.exec(known).one()
        row.asked_at = moment
        if row.state == State.FAILED:
            row.state, row.failure, row.attempt = State.QUEUED, None, 0
        oldest = select(Comparison.id).order_by(col(Comparison.asked_at).desc())
        surplus = session.exec(oldest.offset(MAX_COMPARISONS)).all()
        session.exec(delete(Comparison).where(col(Comparison.id).in_(surplus)))
    if row.state == State.QUEUED:
        wake(store.settings, Queue.SHORT)
    return row.id


def comparison_waits(session: Session) -> bool:
    return session.exec(select(Comparison.id).where(_is_free(session))).first() is not None


def claim_comparison(store: Store) -> Comparison | None:
    with store.read() as session:
        if not comparison_waits(session):
            return None
    with store.write() as session:
        free = select(Comparison).where(_is_free(session)).order_by(col(Comparison.id))
        for row in session.exec(free.with_for_update(skip_locked=True)).all():
            if row.attempt < MAX_LOST_ATTEMPTS:
                row.state, row.attempt = State.RUNNING, row.attempt + 1
                row.leased_until = now(session.connection()) + _lease(store)
                return row
            row.state, row.failure = State.FAILED, f"{row.attempt} workers died while flying it."
    return None


def update_comparison(store: Store, claimed: Comparison, **values: Any) -> None:
    """Renews the lease too. It writes nothing if another worker has taken over."""
    with store.write() as session:
        ours = update(Comparison).filter_by(
            id=claimed.id, attempt=claimed.attempt, state=State.RUNNING
        )
        session.exec(ours.values(leased_until=now(session.connection()) + _lease(store), **values))


def _is_free(session: Session) -> ColumnElement[bool]:
    state, expired = col(Comparison.state), col(Comparison.leased_until) < now(session.connection())
    return or_(state == State.QUEUED, and_(state == State.RUNNING, expired))


def _lease(store: Store) -> timedelta:
    return timedelta(seconds=store.settings.lease_seconds)
