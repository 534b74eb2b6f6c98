"""What it takes runs to reach a level of validation reward."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from mifi.analysis.inputs import CellKey, Floats, Integers, RunResult, StudyResults, known
from mifi.analysis.models import Result
from mifi.analysis.tables import Value, to_csv

COSTS = ("steps", "hifi_steps", "train_seconds")
_DEFAULT_DIGITS = 3


@dataclass(frozen=True)
class ValidationCurve:
    """A run's validations so far, of which it has at least one, in order of step."""

    step: Integers
    hifi_steps: Integers | Floats
    """NaN for a log that does not name its simulator."""
    value: Floats
    """The reward or one of the task's metrics; NaN where that was not measured."""


Validations = Mapping[int, ValidationCurve]
"""By run id."""


class Costs(Result):
    """Of training, up to the first validation that reached the threshold."""

    steps: float | None
    hifi_steps: float | None
    train_seconds: float | None
    """Modelled, and so known only once a run is evaluated."""


class RunToThreshold(Costs):
    """Its costs are null unless it has reached the threshold."""

    run_id: int
    seed: int | None


class CellToThreshold(Costs):
    """Medians across seeds, in which a run that never reaches the threshold counts as endless.

    They are null if that leaves no median, or if an unfinished run could still change it.
    """

    algorithm: str
    lofi_percent: float
    variant: str
    reached: int
    unfinished: int
    """Runs that have not reached it, and that are still to train or were cancelled."""
    runs: list[RunToThreshold]


class ToThreshold(Result):
    """How soon each cell's validation reward reaches a threshold."""

    threshold: float | None
    """Null if none was given and no run has been validated."""
    is_default: bool
    cells: list[CellToThreshold]


def default_threshold(study: StudyResults, rewards: Validations) -> float | None:
    """The median of the runs' latest rewards, rounded down, which half of them have reached."""
    runs = study.of_first_task().runs
    if not (latest := known(rewards[r.run_id].value[-1] for r in runs if r.run_id in rewards)):
        return None
    middle = float(median(latest))
    decimals = _DEFAULT_DIGITS - 1 - math.floor(math.log10(abs(middle) or 1))
    nearest = round(middle, decimals)
    return nearest if nearest <= middle else round(nearest - 10.0**-decimals, decimals)


def to_threshold(
    study: StudyResults, rewards: Validations, threshold: float | None = None
) -> ToThreshold:
    """Find the first validation of each run whose reward is at least `threshold`."""
    level = default_threshold(study, rewards) if threshold is None else threshold
    cells = [
        _cell(key, runs, rewards, math.inf if level is None else level)
        for key, runs in study.by_cell.items()
    ]
    return ToThreshold(threshold=level, is_default=threshold is None, cells=cells)


def threshold_csv(found: ToThreshold) -> str:
    """A row for each run."""
    rows: list[list[Value]] = []
    for cell in found.cells:
        for run in cell.runs:
            labels = run.run_id, cell.algorithm, cell.lofi_percent, run.seed, cell.variant
            rows.append([*labels, found.threshold, *(getattr(run, cost) for cost in COSTS)])
    columns = ["run_id", "algorithm", "lofi_percent", "seed", "variant", "threshold", *COSTS]
    return to_csv(columns, rows)


def _cell(
    key: CellKey, runs: Sequence[RunResult], rewards: Validations, threshold: float
) -> CellToThreshold:
    listed, least, most, unfinished = [], [], [], 0
    for run in runs:
        curve = rewards.get(run.run_id)
        passed = np.flatnonzero(curve.value >= threshold if curve else False)
        costs = _costs(run, curve, passed[0]) if len(passed) else np.full(len(COSTS), np.inf)
        is_open = not len(passed) and (run.active or run.cancelled) and not _is_over(run, curve)
        unfinished += is_open
        least.append(_costs(run, curve, -1) if is_open else costs)
        most.append(costs)
        listed.append(RunToThreshold(run_id=run.run_id, seed=run.seed, **_as_fields(costs)))
    low, high = np.median(least, axis=0), np.median(most, axis=0)
    return CellToThreshold(
        **key._asdict(),
        **_as_fields(np.where(low == high, high, np.nan)),
        reached=sum(run.steps is not None for run in listed),
        unfinished=unfinished,
        runs=listed,
    )


def _is_over(run: RunResult, curve: ValidationCurve | None) -> bool:
    return curve is not None and bool(curve.step[-1] >= run.course.steps)


def _costs(run: RunResult, curve: ValidationCurve | None, at: int) -> Floats:
    """In the order of `COSTS`."""
    if curve is None:
        return np.zeros(len(COSTS))
    steps, hifi_steps, seconds = curve.step[at], curve.hifi_steps[at], np.nan
    if run.step_seconds and (course := run.course).plan:
        record, lofi_steps = course.record, steps - hifi_steps
        if record.extra_steps:  # which are among the HiFi steps, but not among the steps
            lofi_steps = np.interp(steps, *course.milestones[1:])
        # Hand-overs grow rarer as a policy learns. A run's other extra steps come before them.
        handed = lofi_steps + hifi_steps - steps - (record.extra_steps - record.handed_steps)
        costs = record.charged(run.step_seconds, handed / max(lofi_steps, 1))
        seconds = float(course.plan.seconds(lofi_steps, hifi_steps, costs))
    return np.array([steps, hifi_steps, seconds], np.float64)


def _as_fields(costs: Floats) -> dict[str, float | None]:
    return {
        name: cost if math.isfinite(cost) else None
        for name, cost in zip(COSTS, costs.tolist(), strict=True)
    }
