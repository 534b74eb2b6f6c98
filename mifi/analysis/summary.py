"""Metrics across the seeds of each algorithm, variant and split."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from statistics import fmean

import numpy as np

from mifi.analysis.inputs import CellKey, Floats, RunResult, StudyResults, known
from mifi.analysis.metrics import METRICS, RECOVERIES
from mifi.analysis.models import Cell, Recovery, Spread

SPREADS = ("eval_reward", "paired_penalty", "transfer_penalty", "fidelity_gap", "train_seconds")
"""Those of `METRICS` that a cell has as a `Spread`."""


def spread(values: Iterable[float | None], modelled: bool = False) -> Spread | None:
    """Mean and sample standard deviation of the values that are known.

    Modelled values have no deviation: what makes them alike or unlike is not the seed.
    """
    return _spread(tuple(values), modelled)


@lru_cache(maxsize=8192)
def _spread(values: tuple[float | None, ...], modelled: bool) -> Spread | None:
    """Pages ask for every cell's at every event, and few have changed."""
    numbers = known(values)
    n = len(numbers)
    if n == 0:
        return None
    mean = math.fsum(numbers) / n
    std = math.dist(numbers, [mean] * n) / math.sqrt(n - 1) if n > 1 and not modelled else None
    return Spread(mean=mean, std=std, n=n)


def spread_of(runs: Sequence[RunResult], metric: str) -> Spread | None:
    """Give a metric's mean and spread across the runs, or None if no run has it."""
    return spread(values_of(runs, metric), bool(runs) and runs[0].is_modelled(metric))


def values_of(runs: Sequence[RunResult], metric: str) -> list[float | None]:
    """Of one of `METRICS` that a single run has, or of one of the task's metrics."""
    if metric in METRICS:
        return list(map(attrgetter(metric), runs))
    return [run.metrics.get(metric) for run in runs]


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole values."""
    cut = len(values) // 4
    middle = sorted(values)[cut : len(values) - cut]
    return math.fsum(middle) / len(middle)


def by_seed(study: StudyResults, metric: str) -> Floats:
    """A metric as (series, split, seed) in the study's order, NaN where it is not known.

    Runs that repeat a seed in a cell are not independent, so they count once, as their mean.
    """
    values = np.array([*values_of(study.runs, metric), None], np.float64)
    for repeats in study.repeated_seeds:
        if numbers := known(values[repeats].tolist()):
            values[repeats] = math.fsum(numbers) / len(numbers)
    return np.where(np.isfinite(values), values, np.nan)[study.seed_grid]


def awaits_evaluation(run: RunResult) -> bool:
    """It is unfinished, failed or cancelled. A run from a log was never to be evaluated."""
    if run.eval_reward is not None and math.isfinite(run.eval_reward):
        return False
    return run.course.planned or run.episodes == 0


def has_short_window(run: RunResult) -> bool:
    """The paired one alone is short where pure HiFi ends with fewer episodes."""
    return bool((run.transfer and run.transfer.short) or (run.paired and run.paired.short))


def hifi_steps_of(runs: Sequence[RunResult]) -> int | None:
    """The mean of those flown: by the runs behind the cell's reward, once there are any."""
    counted = [run for run in runs if not awaits_evaluation(run)] or runs
    steps = known(run.course.hifi_steps for run in counted)
    return round(sum(steps) / len(steps)) if steps else None


def summarise(study: StudyResults) -> list[Cell]:
    """Sum up the runs of each cell across their seeds."""
    metrics, beats = tuple(study.metrics), study.beats_baseline
    return [_cell(key, tuple(runs), metrics, beats.get(key)) for key, runs in study.by_cell.items()]


@lru_cache(maxsize=512)
def _cell(
    key: CellKey, runs: tuple[RunResult, ...], metrics: tuple[str, ...], beats_baseline: bool | None
) -> Cell:
    """Runs are told apart by identity, and the store gives an unchanged one again."""
    algorithm, lofi_percent, variant = key.stated()
    rewards = known(run.eval_reward for run in runs)
    measured = known(run.clock_seconds for run in runs)
    return Cell(
        algorithm=algorithm,
        lofi_percent=lofi_percent,
        variant=variant,
        run_ids=[run.run_id for run in runs],
        partial=any(map(awaits_evaluation, runs)),
        eval_reward_iqm=interquartile_mean(rewards) if rewards else None,
        short_window=any(map(has_short_window, runs)),
        beats_baseline=beats_baseline,
        metrics=_task_spreads(tuple(run for run in runs if run.metrics), metrics),
        clock_seconds=fmean(measured) if measured else None,
        hifi_steps=hifi_steps_of(runs),
        **{metric: spread_of(runs, metric) for metric in SPREADS},
        **{metric: recovery_of(runs, metric) for metric in RECOVERIES},
    )


@lru_cache(maxsize=512)
def _task_spreads(runs: tuple[RunResult, ...], names: tuple[str, ...]) -> dict[str, Spread | None]:
    """These stay as they are while the cell's other seeds train."""
    return {name: spread_of(runs, name) for name in names}


def recovery_of(runs: Sequence[RunResult], metric: str) -> Recovery | None:
    """Sum up how long the runs took to recover from the switch, and how many did."""
    episodes = spread_of(runs, metric)
    if episodes is None:
        return None
    counts = Counter(own.recovery for run in runs if (own := run.transfer_behind(metric)))
    return Recovery(
        episodes=episodes,
        lower_bound=counts["recovered"] < episodes.n,
        recovered=counts["recovered"],
        not_recovered=counts["not_recovered"],
        pending=counts["pending"],
    )
