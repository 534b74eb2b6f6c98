"""The step costs behind a study's "if run alone" training times."""

from collections.abc import Mapping
from functools import partial

from sqlmodel import select

from mifi.spec import StudySpec
from mifi_backend.jobs.leases import Locked
from mifi_backend.store.tables import StepCost
from mifi_worker import compute
from mifi_worker.attempt import Attempt


def note_step_costs(attempt: Attempt, hardware: compute.Hardware) -> None:
    """Give the job's runs their costs, timing every algorithm if no worker has yet."""
    if not isinstance(attempt.spec, StudySpec):
        return
    if not attempt.write(partial(adopt_first_timing, {}, hardware.description)):
        timed = attempt.call(compute.time_steps, attempt.spec, hardware.device)
        attempt.write(partial(adopt_first_timing, timed, hardware.description))


def adopt_first_timing(timed: Mapping[str, dict[str, float]], device: str, locked: Locked) -> bool:
    """One timing serves a whole study, or noise and unlike workers would show as time saved."""
    stored = locked.session.exec(select(StepCost).filter_by(study_id=locked.study.id))
    costs = {cost.algorithm: cost.step_seconds for cost in stored}
    if not costs:
        costs = dict(timed)
        locked.session.add_all(
            StepCost(study_id=locked.study.id, algorithm=name, device=device, step_seconds=seconds)
            for name, seconds in timed.items()
        )
    for run in locked.open_runs().values():
        run.step_seconds = costs.get(run.algorithm, {})
    return bool(costs)
