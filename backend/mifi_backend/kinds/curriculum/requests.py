"""The checks of a request to replay a policy or a baseline."""

from sqlmodel import Session

from mifi.core.errors import refuse
from mifi.sector.task import Task
from mifi.spec import SIMULATORS, StudySpec
from mifi_backend.features.replays.request import (
    ReplayRequest,
    check_scenario,
    refuse_all_but,
)
from mifi_backend.features.traffic.files import own_traffic
from mifi_backend.results.policies import policy_path
from mifi_backend.store.tables import Run

_OF_ANY_TASK = {"run_id", "variant", "scenario", "simulator", "stage"}


def resolve_replay(
    session: Session, spec: StudySpec, request: ReplayRequest, run: Run | None
) -> tuple[ReplayRequest, str | None]:
    request = _resolve(session, spec, request, run)
    if run is None:
        return request, None
    return request, policy_path(session.connection(), run.id, request.stage, "weights")


def _resolve(
    session: Session, spec: StudySpec, request: ReplayRequest, run: Run | None
) -> ReplayRequest:
    """Checked, and with the variant whose task is flown."""
    if run and "variant" in request.model_fields_set and request.variant != run.variant:
        raise refuse("variant", f"run {run.id} is of variant {run.variant}")
    variant = run.variant if run else request.variant
    if variant not in spec.variant_names:
        raise refuse("variant", f"should be one of {', '.join(spec.variant_names)}")
    check_scenario(request, spec.eval_episodes)
    own = spec.variant(variant)
    if not isinstance(own.task, Task):
        refuse_all_but(_OF_ANY_TASK, request, f"a study of the task {own.task.name}")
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
