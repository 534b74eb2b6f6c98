"""The step costs behind a study's "if run alone" training times."""

from functools import partial

from sqlmodel import select

from mifi.spec import StudySpec
from mifi.spec.cohorts import learner_of
from mifi_backend.queue.leases import Locked
from mifi_backend.store.tables import StepCost
from mifi_worker.handlers.curriculum import calls
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware


def note_step_costs(attempt: Attempt, hardware: Hardware, spec: StudySpec) -> None:
    """Give the job's runs their costs, timing every learner if no worker has yet."""
    if not attempt.write(partial(adopt_first_timing, spec, {}, hardware.description)):
        timed = attempt.call(calls.time_steps, spec, hardware.device)
        attempt.write(partial(adopt_first_timing, spec, timed, hardware.description))


def adopt_first_timing(
    spec: StudySpec, timed: calls.StepCosts, device: str, locked: Locked
) -> bool:
    """One timing serves a whole study, or noise and unlike workers would show as time saved."""
    study_id = locked.study.id
    stored = locked.session.exec(select(StepCost).filter_by(study_id=study_id))
    costs = {(cost.algorithm, cost.variant): cost.step_seconds for cost in stored}
    if not costs:
        costs = dict(timed)
        locked.session.add_all(
            StepCost(
                study_id=study_id, algorithm=name, variant=variant, device=device, step_seconds=cost
            )
            for (name, variant), cost in timed.items()
        )
    for run in locked.open_runs().values():
        run.step_seconds = costs.get(learner_of(spec, spec.run_of(run)), {})
    return bool(costs)
