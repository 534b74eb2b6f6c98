"""Metrics across the seeds of each algorithm and split."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mifi.analysis.inputs import Floats, RunResult, StudyResults
from mifi.analysis.metrics import hifi_steps, train_seconds
from mifi.analysis.models import Cell, Recovery, Spread
from mifi.spec import StudySpec


def known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def spread(values: Iterable[float | None]) -> Spread | None:
    """Mean and sample standard deviation of the values that are known."""
    numbers = known(values)
    n = len(numbers)
    if n == 0:
        return None
    mean = math.fsum(numbers) / n
    std = math.dist(numbers, [mean] * n) / math.sqrt(n - 1) if n > 1 else None
    return Spread(mean=mean, std=std, n=n)


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole values."""
    cut = len(values) // 4
    middle = sorted(values)[cut : len(values) - cut]
    return math.fsum(middle) / len(middle)


def run_metric(spec: StudySpec, name: str) -> Callable[[RunResult], float | None]:
    """How to read a metric from a run. A run that has not recovered gives its episodes so far."""
    readers: dict[str, Callable[[RunResult], float | None]] = {
        "eval_reward": lambda run: run.eval_reward,
        "conflict_free_share": lambda run: run.conflict_free_share,
        "transfer_penalty": lambda run: run.transfer.penalty if run.transfer else None,
        "recovery": lambda run: run.transfer.observed_episodes if run.transfer else None,
        "train_seconds": lambda run: (
            train_seconds(spec, run.lofi_percent, run.step_seconds)
            if run.trained and run.step_seconds
            else None
        ),
    }
    return readers[name]


def by_seed(study: StudyResults, value: Callable[[RunResult], float | None]) -> Floats:
    """A metric as (algorithm, split, seed) in the study's order, NaN where it is not known."""
    algorithms = study.algorithms
    splits = {split: index for index, split in enumerate(study.splits)}
    seeds = {seed: index for index, seed in enumerate(sorted({run.seed for run in study.runs}))}
    grid = np.full((len(algorithms), len(splits), len(seeds)), np.nan)
    for run in study.runs:
        for number in known([value(run)]):
            grid[algorithms.index(run.algorithm), splits[run.lofi_percent], seeds[run.seed]] = (
                number
            )
    return grid


def summarise(study: StudyResults) -> list[Cell]:
    return [_cell(study.spec, runs) for runs in study.by_cell().values()]


def _cell(spec: StudySpec, runs: Sequence[RunResult]) -> Cell:
    percent = runs[0].lofi_percent
    rewards = known(run.eval_reward for run in runs)
    transfers = [run.transfer for run in runs if run.transfer]
    return Cell(
        algorithm=runs[0].algorithm,
        lofi_percent=percent,
        variant=runs[0].variant,
        run_ids=[run.run_id for run in runs],
        partial=len(rewards) < len(runs),
        eval_reward=spread(rewards),
        eval_reward_iqm=interquartile_mean(rewards) if rewards else None,
        conflict_free_share=spread(run.conflict_free_share for run in runs),
        transfer_penalty=spread(transfer.penalty for transfer in transfers),
        short_window=any(transfer.short for transfer in transfers),
        recovery=recovery_of(runs),
        train_seconds=spread(map(run_metric(spec, "train_seconds"), runs)),
        hifi_steps=hifi_steps(spec, percent),
    )


def recovery_of(runs: Sequence[RunResult]) -> Recovery | None:
    transfers = [run.transfer for run in runs if run.transfer]
    episodes = spread(transfer.observed_episodes for transfer in transfers)
    if episodes is None:
        return None
    counts = Counter(transfer.recovery for transfer in transfers)
    return Recovery(
        episodes=episodes,
        lower_bound=counts["recovered"] < len(transfers),
        recovered=counts["recovered"],
        not_recovered=counts["not_recovered"],
        pending=counts["pending"],
    )
