"""The books of a stress test, which is stored point by point."""

from functools import partial

from sqlmodel import select

from mifi_backend.features.stress.plan import StressPlan
from mifi_backend.queue.leases import Locked
from mifi_backend.store.flight_tables import StressPoint
from mifi_worker.handlers.flight_calls import BLUESKY, Flight
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.pieces import drop_pieces, fly_in_pieces


def stress_policy(attempt: Attempt) -> None:
    spec, job = attempt.spec.evaluated_as, attempt.lease.job
    assert spec is not None
    plan, weights = StressPlan.model_validate(job.request), attempt.load(str(job.weights_path))
    stored = select(StressPoint.condition).where(StressPoint.job_id == job.id)
    flown = attempt.write(lambda locked: set(locked.session.exec(stored)), changing=False)
    points = plan.points(spec)
    for index, point in enumerate(points):
        if point.key not in flown:
            flight = Flight(weights, plan.task(spec), BLUESKY, point.conditions, point.shield)
            packed = fly_in_pieces(attempt, point.key, flight, plan.scenarios, (index, len(points)))
            attempt.write(partial(_store, point.key, packed))


def _store(key: str, packed: bytes, locked: Locked) -> None:
    locked.session.merge(StressPoint(job_id=locked.job.id, condition=key, scenarios=packed))
    drop_pieces(locked)
