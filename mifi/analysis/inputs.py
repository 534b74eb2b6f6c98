"""What the analysis is given."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mifi.analysis.course import Course, StepSeconds
from mifi.analysis.metrics import METRICS, PAIRED, RAW, Measure, averaged, eval_reward_in
from mifi.analysis.models import Baseline, Cell, Effect, Gain, HeadStart, Transfer
from mifi.core.metrics import Metric
from mifi.spec import ALGORITHMS, BASE_VARIANT, OFF_POLICY, StudySpec

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

UNKNOWN_ALGORITHM = "unknown"
UNKNOWN_SPLIT = -1.0
"""These two stand for what a log does not say, so that its runs can be sorted and chosen."""


def known(values: Iterable[float | None]) -> list[float]:
    """Keep the values that are neither None, NaN nor infinite."""
    return [value for value in values if value is not None and math.isfinite(value)]


class Series(NamedTuple):
    """What is followed across the splits."""

    algorithm: str
    variant: str = BASE_VARIANT


class CellKey(NamedTuple):
    """Names a cell: the runs that share an algorithm, a split and a variant."""

    algorithm: str
    lofi_percent: float
    variant: str = BASE_VARIANT

    @classmethod
    def of(cls, algorithm: str | None, lofi_percent: float | None, variant: str) -> "CellKey":
        split = UNKNOWN_SPLIT if lofi_percent is None else lofi_percent
        return cls(algorithm or UNKNOWN_ALGORITHM, split, variant)

    @property
    def series(self) -> Series:
        return Series(self.algorithm, self.variant)

    def among(
        self, algorithms: Collection[str], splits: Collection[float], variants: Collection[str]
    ) -> bool:
        """Say whether the cell is among those chosen. An empty choice stands for all."""
        choices = zip(self, (algorithms, splits, variants), strict=True)
        return all(not chosen or value in chosen for value, chosen in choices)

    def stated(self) -> tuple[str | None, float | None, str]:
        """Give the algorithm, split and variant, with None for what is unknown."""
        algorithm = None if self.algorithm == UNKNOWN_ALGORITHM else self.algorithm
        split = None if self.lofi_percent == UNKNOWN_SPLIT else self.lofi_percent
        return algorithm, split, self.variant


@dataclass(frozen=True, eq=False)
class RunResult:
    """What the analysis knows of one run."""

    run_id: int
    key: CellKey
    seed: int | None
    """A run of unknown seed is never paired with another."""
    course: Course
    active: bool = False
    """More results may come: the run has not finished, failed or been cancelled."""
    cancelled: bool = False
    episodes: int = 0
    """How many are stored so far."""
    eval_reward: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    """The mean of each of the task's metrics that its evaluation measured."""
    fidelity_gap: float | None = None
    fidelity_gap_error: float | None = None
    """The gap's standard error across episodes."""
    step_seconds: StepSeconds | None = None
    """Cost of a step in each simulator, for the run alone."""
    transfer: Transfer | None = None
    paired: Transfer | None = None
    """The transfer figures of its reward minus a reference's on the same episodes."""

    def value(self, name: str) -> float | None:
        """Give the run's value of one of `METRICS`, or of one of the task's metrics."""
        value: float | None = getattr(self, name) if name in METRICS else self.metrics.get(name)
        return value

    def transfer_behind(self, metric: str) -> Transfer | None:
        """The transfer that a penalty or a recovery is read from."""
        return self.paired if metric in PAIRED else self.transfer

    def is_modelled(self, metric: str) -> bool:
        """A log's training time is measured."""
        return metric in METRICS and METRICS[metric].modelled and self.course.planned

    @property
    def switch(self) -> int | None:
        """That of its course, unless the run has ended before it and so never switches."""
        return self.course.switch if self.active or self.course.has_left_lofi else None

    @property
    def handover(self) -> range:
        """That of its course, or as much of it as the run had flown when it ended."""
        episodes, flown = self.course.handover, self.course.record.episodes
        return episodes if self.active else range(episodes.start, min(episodes.stop, flown))

    @property
    def paired_penalty(self) -> float | None:
        return self.paired.penalty if self.paired else None

    @property
    def paired_recovery(self) -> int | None:
        return self.paired.observed_episodes if self.paired else None

    @property
    def transfer_penalty(self) -> float | None:
        return self.transfer.penalty if self.transfer else None

    @property
    def recovery(self) -> int | None:
        """A run that has not recovered gives its episodes so far."""
        return self.transfer.observed_episodes if self.transfer else None

    @property
    def is_trained(self) -> bool:
        return self.episodes == self.course.episodes

    @cached_property
    def train_seconds(self) -> float | None:
        return self.course.train_seconds(self.step_seconds) if self.is_trained else None

    @cached_property
    def clock_seconds(self) -> float | None:
        return self.course.record.seconds if self.is_trained else None


@dataclass(frozen=True)
class StudyResults:
    """What the analysis knows of one study: its spec, its runs and its baselines."""

    id: int | str
    name: str
    spec: StudySpec | None
    """None for a study that was read from logs."""
    runs: Sequence[RunResult]
    """All of them, with or without results."""
    baselines: Mapping[str, Mapping[str, Baseline]] = field(default_factory=dict)
    """By the variant that owns their task, then by name."""
    wall_seconds: float = 0
    """Measured: the time during which some job of the study ran."""
    logged_metrics: Sequence[Metric] = ()
    """Without a spec, those of the task that its logs are taken to be of."""
    logged_validations: bool = False
    trained_elsewhere: bool = False
    """Its run is a model that the lab only evaluated, and its spec says only how."""
    head_starts: Mapping[str, HeadStart] = field(default_factory=dict)
    """By variant, for those that have `init_from`."""
    choosing_validation_steps: Mapping[int, int] = field(default_factory=dict)
    """By run id, the steps of all its validations, if they choose its `final_policy`."""

    @cached_property
    def algorithms(self) -> list[str]:
        """On-policy first, then off-policy, then any others that logs name."""
        names = sorted({run.key.algorithm for run in self.runs}, key=algorithm_order)
        return sorted(names, key=lambda name: (False, True, None).index(self.is_off_policy(name)))

    def is_off_policy(self, algorithm: str) -> bool | None:
        """None where that is not known."""
        if algorithm in ALGORITHMS:
            return algorithm in OFF_POLICY
        return self.spec.is_off_policy(algorithm) if self.spec else None

    @cached_property
    def splits(self) -> list[float]:
        return sorted({run.key.lofi_percent for run in self.runs})

    @cached_property
    def variants(self) -> list[str]:
        present = {run.key.variant for run in self.runs}
        listed = self.spec.variant_names if self.spec else [BASE_VARIANT, *sorted(present)]
        return [name for name in dict.fromkeys(listed) if name in present]

    @property
    def has_variants(self) -> bool:
        return any(name != BASE_VARIANT for name in self.variants)

    @cached_property
    def series(self) -> list[Series]:
        return list(dict.fromkeys(key.series for key in self.by_cell))

    @cached_property
    def by_cell(self) -> dict[CellKey, list[RunResult]]:
        """In order of algorithm, variant, split and seed."""
        algorithms = {name: index for index, name in enumerate(self.algorithms)}
        variants = {name: index for index, name in enumerate(self.variants)}

        def order(run: RunResult) -> tuple[int, int, float, int]:
            algorithm, split, variant = run.key
            return algorithms[algorithm], variants[variant], split, run.seed or 0

        cells: dict[CellKey, list[RunResult]] = {}
        for run in sorted(self.runs, key=order):
            cells.setdefault(run.key, []).append(run)
        return cells

    @cached_property
    def seed_grid(self) -> Integers:
        """Each run's index in `runs`, as (series, split, seed); -1 where there is none.

        At 0% LoFi, a series has the runs of `pure_hifi_of`.
        """
        seeded = {at: run for at, run in enumerate(self.runs) if run.seed is not None}
        seeds = sorted({run.seed or 0 for run in seeded.values()})
        series, splits, columns = (
            {value: index for index, value in enumerate(axis)}
            for axis in (self.series, self.splits, seeds)
        )
        rows = {key: (series[key.series], splits[key.lofi_percent]) for key in self.by_cell}
        grid = np.full((len(series), len(splits), len(seeds)), -1)
        for at, run in seeded.items():
            grid[*rows[run.key], columns[run.seed]] = at
        for row, own in enumerate(self.series):
            if pure := self.pure_hifi_of(own):
                grid[row, splits[0]] = grid[rows[pure]]
        return grid

    @cached_property
    def repeated_seeds(self) -> list[list[int]]:
        """The indices in `runs` of those that share a cell and a seed, as only logs can."""
        places: dict[tuple[CellKey, int], list[int]] = {}
        for at, run in enumerate(() if self.spec else self.runs):
            if run.seed is not None:
                places.setdefault((run.key, run.seed), []).append(at)
        return [own for own in places.values() if len(own) > 1]

    def pure_hifi_of(self, series: Series) -> CellKey | None:
        """Its own cell at 0% LoFi, or else the one of another variant that trains alike."""
        shared = self.spec.pure_hifi_owners.get(series) if self.spec else None
        keys = (CellKey(series.algorithm, 0, name) for name in (series.variant, shared) if name)
        return next((key for key in keys if key in self.by_cell), None)

    def splits_of(self, series: Series) -> list[float]:
        keys = (CellKey(series.algorithm, split, series.variant) for split in self.splits)
        return [key.lofi_percent for key in keys if key in self.by_cell]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The metrics of its variants' tasks."""
        if self.spec is None:
            return averaged(self.logged_metrics)
        specs = map(self.spec.variant, self.spec.variant_names)
        return averaged(metric for spec in specs for metric in spec.description.metrics)

    @property
    def trade_off(self) -> list[Metric]:
        """The two that its task weighs against each other, if it names any."""
        names = (self.spec and self.spec.description.trade_off) or ()
        pair = [self.metrics[name] for name in names if name in self.metrics]
        return pair if len(pair) == 2 else []

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """`METRICS` as they are in this study, and its tasks' metrics."""
        found = METRICS | {name: Measure.of(metric) for name, metric in self.metrics.items()}
        if self.spec:
            found["eval_reward"] = eval_reward_in(self.evaluated_in)
        if self.trained_elsewhere:  # on episodes that the lab does not know
            explanation = f"Mean episode reward in {self.evaluated_in}. Higher is better."
            found["eval_reward"] = replace(found["eval_reward"], explanation=explanation)
        return found

    @property
    def evaluated_in(self) -> str:
        """The simulators that judge its runs, as part of a sentence."""
        specs = [self.spec.variant(name) for name in self.variants] if self.spec else []
        return " or ".join(dict.fromkeys(spec.evaluated_in for spec in specs))

    @property
    def has_reference(self) -> bool:
        """Whether its task can pair runs where the study has no pure HiFi."""
        return self.spec is not None and self.spec.task.has_reference

    @property
    def is_validated(self) -> bool:
        return self.spec.eval_every != 0 if self.spec else self.logged_validations

    @property
    def is_hifi_alone(self) -> bool:
        return self.spec is not None and not any(self.spec.splits)

    @cached_property
    def is_paired(self) -> bool:
        """Without pure HiFi, it needs the task's own reference, which earlier releases lacked."""
        if self.spec is None or all(self.spec.pure_hifi_owners.values()):
            return self.spec is not None
        evaluated = (run for run in self.runs if run.eval_reward is not None)
        return self.has_reference and all(run.paired for run in evaluated if run.transfer)

    @property
    def penalty_metric(self) -> str:
        """The penalty that pages lead with and hypotheses test."""
        return (PAIRED if self.is_paired else RAW)[0]

    @property
    def recovery_metric(self) -> str:
        return (PAIRED if self.is_paired else RAW)[1]

    @property
    def time_metric(self) -> str:
        """The entry of `METRICS` that describes its runs' `train_seconds`."""
        return "train_seconds" if self.spec else "logged_seconds"

    @cached_property
    def beats_baseline(self) -> dict[CellKey, bool]:
        """For each cell whose mean evaluation reward is known, like that of its first baseline."""
        first = {name: self.first_baseline(name) for name in self.variants}
        return {
            key: fmean(rewards) > baseline.eval_reward.mean
            for key, runs in self.by_cell.items()
            if (baseline := first[key.variant])
            and (rewards := known(run.eval_reward for run in runs))
        }

    @property
    def weak_cells(self) -> list[CellKey]:
        """The cells that do no better than their task's first baseline."""
        return [key for key, beats in self.beats_baseline.items() if not beats]

    def where(self, keep: Callable[[RunResult], object]) -> "StudyResults":
        runs = [run for run in self.runs if keep(run)]
        return self if len(runs) == len(self.runs) else replace(self, runs=runs)

    def of_variant(self, name: str) -> "StudyResults":
        """The variant as a study of its own, with the pure HiFi that it shares with another."""
        own = self.where(lambda run: run.key.variant == name)
        shared = [
            replace(run, key=pure._replace(variant=name))
            for pure in map(self.pure_hifi_of, own.series)
            if pure and pure.variant != name
            for run in self.by_cell[pure]
        ]
        return replace(own, runs=[*shared, *own.runs]) if shared else own

    def of_first_task(self) -> "StudyResults":
        """The runs whose rewards are on one scale with those of the first variant."""
        owners = {name: self.task_owner(name) for name in self.variants}
        return self.where(lambda run: owners[run.key.variant] == owners[self.variants[0]])

    def switches(self, variant: str) -> bool:
        """Whether its schedule is a single switch, as that of every log is."""
        return self.spec is None or self.spec.variant(variant).switches

    def task_owner(self, variant: str) -> str:
        return self.spec.task_owner(variant) if self.spec else variant

    def baselines_of(self, variant: str) -> Mapping[str, Baseline]:
        return self.baselines.get(self.task_owner(variant), {})

    def first_baseline(self, variant: str) -> Baseline | None:
        """The simplest, which any useful policy beats, once it has been evaluated."""
        names = self.spec.variant(variant).description.baselines if self.spec else ()
        return self.baselines_of(variant).get(names[0]) if names else None


def key_of(result: Cell | Gain | Effect) -> CellKey:
    """Give the key of the cell that a result is about."""
    return CellKey.of(result.algorithm, result.lofi_percent, result.variant)


def algorithm_order(name: str) -> tuple[int, str]:
    """The built-in ones first, and then those of plug-ins and logs."""
    return ALGORITHMS.index(name) if name in ALGORITHMS else len(ALGORITHMS), name


@dataclass(frozen=True)
class Buckets:
    """One metric of one run, over stretches of episodes that never straddle the switch."""

    first_episode: Integers
    """Ascending."""
    count: Integers
    mean: Floats
    worst: Floats | None = None
    """The lowest reward, or the most intrusions or drift, of a single episode."""
    missing: Floats | None = None
    """How many of its `count` lack the metric, and so are not in its mean."""
    end_step: Floats | None = None
    """For an axis of steps, where each episode of a log ended, if its milestones do not tell."""


@dataclass(frozen=True)
class Diagnostics:
    """Samples of a run's losses and speed, with the step at which each was taken."""

    step: Integers
    values: Mapping[str, Floats]
    """By name, such as `critic_loss` or `steps_per_second`; NaN where there is none."""
