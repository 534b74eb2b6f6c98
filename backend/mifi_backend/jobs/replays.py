"""Replays: one evaluation scenario, flown again by a short job and kept as a file."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlmodel import Session, select

from mifi.spec import AnySpec, HierarchySpec, SimulatorName, open_spec
from mifi.spec.errors import refuse
from mifi.spec.kinds import BASELINES
from mifi_backend.jobs.wakeups import wake
from mifi_backend.store import Store
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.studies import MAX_ID, lock_study
from mifi_backend.store.tables import Job, Kind, Queue, Run, State


class ReplayRequest(BaseModel):
    """Give either `run_id` or `baseline`."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    run_id: int | None = Field(None, ge=1, le=MAX_ID)
    baseline: Literal["straight", "direct"] | None = None
    """`direct` is that of a hierarchy study."""
    scenario: int = Field(0, ge=0, le=MAX_ID)
    """Index among the study's evaluation scenarios, or starts."""
    simulator: SimulatorName = "bluesky"
    """Like `stage`, for a curriculum study only."""
    stage: Literal["final", "switch"] = "final"
    """The run's policy at the end of training, or as it left the low-fidelity simulator."""

    @model_validator(mode="after")
    def _check_pilot(self) -> Self:
        if (self.run_id is None) == (self.baseline is None):
            raise ValueError("give either run_id or baseline")
        return self


def request_replay(store: Store, study_id: int, request: ReplayRequest) -> int:
    """The id of the job that makes this replay, or has made it. One that failed is tried again."""
    with store.write() as session:
        _check(open_spec(lock_study(session, study_id, changing=False).spec), request)
        weights = None if request.baseline else _weights_path(session, study_id, request)
        key = f"{request.simulator}:{request.scenario}:{request.baseline or weights}"
        job = session.exec(select(Job).where(Job.study_id == study_id, Job.key == key)).first()
        if job is None:
            job = Job(study_id=study_id, kind=Kind.REPLAY, queue=Queue.SHORT, key=key)
            job.request, job.weights_path = request.model_dump(), weights
            session.add(job)
        elif job.state == State.FAILED:
            job.state, job.failure, job.crashes, job.lost_workers = State.QUEUED, None, 0, 0
        else:
            return job.id
    wake(store.settings, Queue.SHORT)
    return job.id


def _check(spec: AnySpec, request: ReplayRequest) -> None:
    if request.baseline not in (None, BASELINES[spec.kind]):
        raise refuse("baseline", f"should be {BASELINES[spec.kind]} for a {spec.kind} study")
    if isinstance(spec, HierarchySpec):
        count = spec.eval_starts
        for name in request.model_dump(include={"simulator", "stage"}, exclude_defaults=True):
            raise refuse(name, "is not a choice in a hierarchy study")
    else:
        count = spec.eval_episodes
        if request.simulator == "twin":
            spec.task.check_twin_matches()
    if request.scenario >= count:
        raise refuse("scenario", f"should be below {count}, the study's count")


def _weights_path(session: Session, study_id: int, request: ReplayRequest) -> str:
    run = session.get(Run, request.run_id)
    if run is None or run.study_id != study_id:
        raise NotFoundError(f"Study {study_id} has no run {request.run_id}.")
    if request.stage == "final" or run.lofi_percent == 100:
        path, missing = run.weights_path, "has not finished training"
    else:
        never = run.lofi_percent == 0
        path = run.switch_weights_path
        missing = "has no switch" if never else "has not reached its switch"
    if path is None:
        raise ConflictError(f"Run {run.id} {missing}.")
    return path
