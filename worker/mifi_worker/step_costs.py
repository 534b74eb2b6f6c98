"""The step costs behind a study's "if run alone" training times."""

from functools import partial
from typing import cast

from sqlmodel import select

from mifi.spec import RunSpec, StudySpec
from mifi.spec.cohorts import learner_of
from mifi_backend.jobs.leases import Locked
from mifi_backend.store.tables import StepCost
from mifi_worker import compute
from mifi_worker.attempt import Attempt


def note_step_costs(attempt: Attempt, hardware: compute.Hardware) -> None:
    """Give the job's runs their costs, timing every learner if no worker has yet."""
    if not isinstance(spec := attempt.spec, StudySpec):
        return
    if not attempt.write(partial(adopt_first_timing, spec, {}, hardware.description)):
        timed = attempt.call(compute.time_steps, spec, hardware.device)
        attempt.write(partial(adopt_first_timing, spec, timed, hardware.description))


def adopt_first_timing(
    spec: StudySpec, timed: compute.StepCosts, device: str, locked: Locked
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
        run.step_seconds = costs.get(learner_of(spec, cast(RunSpec, run.as_spec())), {})
    return bool(costs)
