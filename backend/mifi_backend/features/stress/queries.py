"""Stress tests, with the figures of the points flown so far."""

from typing import Any

from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.analysis import stress
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.figures.stress import stress_curves
from mifi_backend.features.replays.queries import ShortJob, job_row, standing
from mifi_backend.features.stress.plan import StressPlan
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store import scenarios
from mifi_backend.store.flight_tables import StressPoint
from mifi_backend.store.policy_tables import EarlierResult
from mifi_backend.store.tables import Job, JobKind, Study


class StressTest(ShortJob):
    study_id: int
    run_id: int
    steps: int | None
    """If the run has been extended since, the steps that the tested policy had trained for."""
    variant: str
    sweeps: dict[stress.Sweep, list[float]]
    """The values flown, each with and without the shield. The trained value is among them."""
    scenarios: int
    progress: float


class StressResults(StressTest):
    points: list[stress.PointResult]
    """Those flown so far."""


def list_stress_tests(connection: Connection, study_id: int) -> list[StressTest]:
    row_of(connection, Study, study_id)
    jobs = (
        select(Job).filter_by(study_id=study_id, kind=JobKind.STRESS).order_by(col(Job.id).desc())
    )
    return [_test(connection, job) for job in connection.execute(jobs).all()]


def read_stress_test(connection: Connection, test_id: int) -> StressResults:
    job = job_row(connection, test_id, JobKind.STRESS, "stress test")
    plan = StressPlan.model_validate(job.request)
    task = plan.task(spec_of(row_of(connection, Study, job.study_id)))
    stored = connection.execute(select(StressPoint).filter_by(job_id=test_id))
    flown = {point.condition: scenarios.unpack(point.scenarios) for point in stored}
    points = stress.results(task, plan.sweeps, flown)
    return StressResults(**dict(_test(connection, job)), points=points)


def replay_address(test: StressTest, point: stress.PointResult) -> str:
    """The page that flies the point's scenario, with and without the shield.

    A policy from before an extension is flown beside the run's present one.
    """
    beside = f"at-{test.steps}" if test.steps else "shield"
    condition = point.conditions.model_dump(exclude_defaults=True)
    choices = {"run": test.run_id, "scenario": point.scenario, "beside": beside, **condition}
    query = "&".join(f"{name}={value}" for name, value in choices.items())
    return f"/studies/{test.study_id}/replays?{query}" + "&shield=true" * point.shield


def build_stress_figure(
    connection: Connection, test_id: int, sweep: stress.Sweep | None, options: FigureOptions
) -> Figure:
    """Without a sweep, of the test's first."""
    test = read_stress_test(connection, test_id)
    sweep = sweep or next(iter(test.sweeps), None)
    linked = [(point, replay_address(test, point)) for point in test.points if point.sweep == sweep]
    return stress_curves(sweep if sweep in test.sweeps else None, linked, options)


def _test(connection: Connection, job: Row[Any]) -> StressTest:
    tested = {"run_id": job.request["run_id"], "weights_path": job.weights_path}
    steps = connection.scalar(select(col(EarlierResult.steps)).filter_by(**tested))
    return StressTest(
        **standing(connection, job),
        study_id=job.study_id,
        steps=steps,
        progress=job.progress,
        **job.request,
    )
