"""Stress tests: a finished policy under other conditions, flown by a job of its study."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field
from sqlmodel import Session, select

from mifi.analysis.stress import SWEEPS, Sweep, trained_value
from mifi.core.errors import refuse
from mifi.core.fields import ONE_OR_MANY, Count, Number, SpecModel
from mifi.sector.conditions import Conditions
from mifi.spec import StudySpec, Task
from mifi_backend.features.replays.jobs import replay_resolver, run_in
from mifi_backend.features.replays.request import final_weights_path
from mifi_backend.features.stress.plan import StressPlan
from mifi_backend.queue.wakeups import wake
from mifi_backend.store import Store
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.studies import MAX_ID, lock_study
from mifi_backend.store.tables import Job, JobKind, Queue, State

MAX_VALUES = 8
MAX_SCENARIOS = 10_000
DEFAULT_SCENARIOS = 1000

_Density = Annotated[Number, *Conditions.model_fields["density_factor"].metadata]
_Separation = Annotated[Number, Field(gt=0, le=20)]
_Wind = Annotated[Number, *Conditions.model_fields["wind_kt"].metadata]
_FEW = Field(max_length=MAX_VALUES)


class StressRequest(SpecModel):
    """A sweep that is left out gets default values, and an empty one is skipped."""

    run_id: Count = Field(ge=1, le=MAX_ID)
    density_factor: Annotated[list[_Density], _FEW, ONE_OR_MANY] | None = None
    """Multiples of the task's traffic density."""
    separation_nm: Annotated[list[_Separation], _FEW, ONE_OR_MANY] | None = None
    wind_kt: Annotated[list[_Wind], _FEW, ONE_OR_MANY] | None = None
    scenarios: Count | None = Field(None, ge=1, le=MAX_SCENARIOS)
    """How many of the study's evaluation scenarios each point flies. By default up to 1,000."""


def request_stress_test(store: Store, study_id: int, request: StressRequest) -> int:
    """The id of its job. Asking again gives the same test, which goes on if it had stopped."""
    with store.write() as session:
        replay_resolver(study := lock_study(session, study_id))
        if (spec := stored_spec(study).evaluated_as) is None:
            raise ConflictError(
                f"Study {study_id} is a hierarchy study, which has no stress tests."
            )
        run = run_in(session, study_id, request.run_id)
        plan = _plan(spec, run.variant, request).model_dump(mode="json")
        weights = final_weights_path(run)
        earlier = select(Job).filter_by(
            study_id=study_id, kind=JobKind.STRESS, weights_path=weights
        )
        job = next((job for job in session.exec(earlier) if job.request == plan), None)
        if job is None:
            job = Job(study_id=study_id, kind=JobKind.STRESS, queue=Queue.SHORT, request=plan)
            job.weights_path = weights
            session.add(job)
        else:
            _requeue(job)
    wake(store.settings, Queue.SHORT)
    return job.id


def cancel_stress_test(store: Store, test_id: int) -> None:
    """The points that are flown stay."""
    with store.write() as session:
        job = _lock(session, test_id)
        if job.state in (State.FINISHED, State.FAILED):
            raise ConflictError(
                f"Stress test {test_id} has {job.state}, so it cannot be cancelled."
            )
        job.state, job.worker_id, job.leased_until = State.CANCELLED, None, None


def resume_stress_test(store: Store, test_id: int) -> None:
    with store.write() as session:
        _requeue(_lock(session, test_id))
    wake(store.settings, Queue.SHORT)


def delete_stress_test(store: Store, test_id: int) -> None:
    with store.write() as session:
        session.delete(_lock(session, test_id))


def default_values(task: Task, sweep: Sweep) -> list[float]:
    """Those of the usual ones that this task allows."""
    usual = {
        "density_factor": [0.5, 1.5, 2.0, 3.0],
        "separation_nm": [round(task.separation_nm * factor, 2) for factor in (0.6, 1.5, 2)],
        "wind_kt": [25.0, 50.0, 100.0],
    }
    allowed = []
    for value in usual[sweep]:
        with suppress(ValueError):
            Conditions.model_validate({sweep: value}).apply(task)
            allowed.append(value)
    return allowed


def _plan(spec: StudySpec, variant: str, request: StressRequest) -> StressPlan:
    task, sweeps = Task.of(spec.variant(variant).task), {}
    scenarios = request.scenarios or min(spec.eval_episodes, DEFAULT_SCENARIOS)
    if scenarios > spec.eval_episodes:
        raise refuse("scenarios", f"can be at most {spec.eval_episodes}, the study's count")
    for sweep in SWEEPS:
        given = getattr(request, sweep)
        if values := default_values(task, sweep) if given is None else given:
            sweeps[sweep] = sorted({trained_value(task, sweep), *values})
    plan = StressPlan(run_id=request.run_id, variant=variant, sweeps=sweeps, scenarios=scenarios)
    for point in plan.points(spec):
        point.conditions.apply(task)
    return plan


def _lock(session: Session, test_id: int) -> Job:
    owner = select(Job.study_id).filter_by(id=test_id, kind=JobKind.STRESS)
    if 0 < test_id <= MAX_ID and (study_id := session.exec(owner).first()):
        lock_study(session, study_id)
        if job := session.get(Job, test_id):
            return job
    raise NotFoundError(f"There is no stress test {test_id}.")


def _requeue(job: Job) -> None:
    if job.state in (State.FAILED, State.CANCELLED):
        job.queue_again()
