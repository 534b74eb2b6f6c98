"""Replays: one scenario, flown again by a short job and kept as a file."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlmodel import Session, select

from mifi.core.errors import refuse
from mifi.core.simulator import Simulator
from mifi.sector.conditions import NOMINAL, Conditions
from mifi.sector.task import BaselineName, Task
from mifi.spec import BASE_VARIANT, SIMULATORS, HierarchySpec, SimulatorName, StudySpec
from mifi.spec.merging import SIMULATOR_FIELDS
from mifi_backend.jobs.baselines import fingerprint
from mifi_backend.jobs.traffic import own_traffic, replay_key_prefix
from mifi_backend.jobs.wakeups import wake
from mifi_backend.store import Store
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.studies import MAX_ID, lock_study
from mifi_backend.store.tables import Job, Kind, Queue, Run, State, Study

ReplaySimulator = SimulatorName | Literal["low_fidelity", "high_fidelity", "evaluation"]
_OF_ANY_TASK = {"run_id", "variant", "scenario", "simulator", "stage"}


class ReplayRequest(BaseModel):
    """Give either `run_id` or `baseline`. A hierarchy study takes only these and `scenario`.

    A task other than the sector takes `run_id`, `scenario`, `simulator` and `stage`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    run_id: int | None = Field(None, ge=1, le=MAX_ID)
    baseline: BaselineName | Literal["direct"] | None = None
    """`direct` is that of a hierarchy study."""
    variant: str = BASE_VARIANT
    """Whose task a baseline flies. A run flies its own variant's."""
    scenario: int = Field(0, ge=0, le=MAX_ID)
    """Index among the study's evaluation scenarios, or starts."""
    simulator: ReplaySimulator = "evaluation"
    """The one that evaluates, one of the study's two, or one of the sector's by its name."""
    stage: Literal["final", "switch"] = "final"
    """The run's policy at the end of training, or as it left the low-fidelity simulator."""
    conditions: Conditions = NOMINAL
    shield: bool = False
    """Replace an action when a short look-ahead predicts a loss of separation."""
    traffic_id: int | None = Field(None, ge=1, le=MAX_ID)
    """An uploaded file, to fly in place of `scenario`."""
    ownship: str | None = Field(None, max_length=100)
    """The callsign, in that file, of the aircraft to steer."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.run_id is None) == (self.baseline is None):
            raise ValueError("give either run_id or baseline")
        if (self.traffic_id is None) != (self.ownship is None):
            raise ValueError("give traffic_id and ownship together")
        if self.traffic_id and (self.scenario or self.conditions != NOMINAL):
            raise ValueError(
                "an uploaded file is flown as it is: leave out scenario and conditions"
            )
        return self

    def simulator_in(self, spec: StudySpec) -> Simulator:
        """`spec` is of the variant that is replayed."""
        if self.simulator == "evaluation":
            return spec.task.evaluation_simulator(spec.high_fidelity)
        own = dict(zip(SIMULATOR_FIELDS, spec.simulators, strict=True))
        return own.get(self.simulator) or Simulator(name=self.simulator)


def request_replay(store: Store, study_id: int, request: ReplayRequest) -> int:
    """The id of the job that makes this replay, or has made it. One that failed is tried again."""
    with store.write() as session:
        spec = flown_spec(lock_study(session, study_id, changing=False))
        run = None if request.run_id is None else run_in(session, study_id, request.run_id)
        if isinstance(spec, HierarchySpec):
            request = _resolve_rollout(spec, request)
        else:
            request = _resolve(session, spec, request, run)
        weights = None if run is None else _weights_path(spec, run, request.stage)
        key = _key(request, weights)
        job = session.exec(select(Job).where(Job.study_id == study_id, Job.key == key)).first()
        if job is None:
            job = Job(study_id=study_id, kind=Kind.REPLAY, queue=Queue.SHORT, key=key)
            job.request, job.weights_path = request.model_dump(), weights
            session.add(job)
        elif job.state == State.FAILED:
            job.queue_again()
        else:
            return job.id
    wake(store.settings, Queue.SHORT)
    return job.id


def fly_again(store: Store, study_id: int, replay_id: int) -> None:
    """Queue a finished replay whose file is damaged."""
    with store.write() as session:
        lock_study(session, study_id, changing=False)
        if (job := session.get(Job, replay_id)) and job.state == State.FINISHED:
            job.state, job.result_path = State.QUEUED, None
    wake(store.settings, Queue.SHORT)


def flown_spec(study: Study) -> StudySpec | HierarchySpec:
    if (kind := study.spec["kind"]) not in ("curriculum", "hierarchy"):
        what = "was imported from logs" if kind == "imported" else f"is a {kind}"
        raise ConflictError(f"Study {study.id} {what}, so it has no policy to fly.")
    spec = stored_spec(study)
    assert isinstance(spec, StudySpec | HierarchySpec)
    return spec


def run_in(session: Session, study_id: int, run_id: int) -> Run:
    run = session.get(Run, run_id)
    if run is None or run.study_id != study_id:
        raise NotFoundError(f"Study {study_id} has no run {run_id}.")
    return run


def final_weights_path(run: Run) -> str:
    if run.weights_path is None:
        raise ConflictError(f"Run {run.id} has not finished training.")
    return run.weights_path


def _resolve_rollout(spec: HierarchySpec, request: ReplayRequest) -> ReplayRequest:
    if request.baseline not in (None, "direct"):
        raise refuse("baseline", "should be direct for a hierarchy study")
    _refuse_all_but({"run_id", "baseline", "scenario", "simulator"}, request, "a hierarchy study")
    if request.simulator not in ("evaluation", "bluesky"):
        raise refuse("simulator", "is not a choice in a hierarchy study")
    _check_scenario(request, spec.eval_starts)
    return request.model_copy(update={"simulator": "bluesky"})  # as the keys of stored ones have it


def _refuse_all_but(choices: set[str], request: ReplayRequest, where: str) -> None:
    for name in request.model_dump(exclude=choices, exclude_defaults=True):
        raise refuse(name, f"is not a choice in {where}")


def _check_scenario(request: ReplayRequest, count: int) -> None:
    if request.scenario >= count:
        raise refuse("scenario", f"should be below {count}, the study's count")


def _resolve(
    session: Session, spec: StudySpec, request: ReplayRequest, run: Run | None
) -> ReplayRequest:
    """Checked, and with the variant whose task is flown."""
    if run and "variant" in request.model_fields_set and request.variant != run.variant:
        raise refuse("variant", f"run {run.id} is of variant {run.variant}")
    variant = run.variant if run else request.variant
    if variant not in spec.variant_names:
        raise refuse("variant", f"should be one of {', '.join(spec.variant_names)}")
    _check_scenario(request, spec.eval_episodes)
    own = spec.variant(variant)
    if not isinstance(own.task, Task):
        _refuse_all_but(_OF_ANY_TASK, request, f"a study of the task {own.task.name}")
        if request.simulator in SIMULATORS:
            raise refuse("simulator", "should be evaluation, low_fidelity or high_fidelity")
        return request.model_copy(update={"variant": variant})
    if request.baseline == "direct":
        raise refuse("baseline", "should be straight, mvp or planner for a curriculum study")
    if (label := request.simulator_in(own).label) in SIMULATORS:  # one flight has one request
        request = request.model_copy(update={"simulator": label})
    task = request.conditions.apply(own.task)
    if request.simulator == "twin":
        task.check_twin_matches()
    if request.simulator != "bluesky" and (request.conditions.wind or request.baseline == "mvp"):
        needs = "wind" if request.conditions.wind else "MVP"
        raise refuse("simulator", f"should be bluesky, which alone has {needs}")
    is_own = run or request.simulator not in SIMULATORS
    resolved = {"variant": variant if is_own else spec.task_owner(variant)}
    if request.traffic_id:
        traffic = own_traffic(session, request.traffic_id, str(request.ownship), task)
        resolved["ownship"] = traffic.aircraft[0].callsign
    return request.model_copy(update=resolved)


def _weights_path(spec: StudySpec | HierarchySpec, run: Run, stage: str) -> str:
    if isinstance(spec, HierarchySpec) or stage == "final" or run.lofi_percent == 100:
        return final_weights_path(run)
    if run.switch_weights_path is None:
        never = spec.variant(run.variant).switch_round(run.lofi_percent) is None
        missing = "has no switch" if never else "has not reached its switch"
        raise ConflictError(f"Run {run.id} {missing}.")
    return run.switch_weights_path


def _key(request: ReplayRequest, weights_path: str | None) -> str:
    key = f"{request.simulator}:{request.scenario}:{request.baseline or weights_path}"
    named = {"variant", "conditions", "shield", "ownship"}
    if others := request.model_dump(include=named, exclude_defaults=True):
        key += f":{fingerprint(others)}"
    return replay_key_prefix(request.traffic_id) + key if request.traffic_id else key
