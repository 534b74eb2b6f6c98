"""What the analysis is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mifi.analysis.models import Transfer
from mifi.spec import ALGORITHMS, BASE_VARIANT, Algorithm, SimulatorName, StudySpec

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
CellKey = tuple[Algorithm, float]


@dataclass(frozen=True)
class RunResult:
    run_id: int
    algorithm: Algorithm
    lofi_percent: float
    seed: int
    variant: str = BASE_VARIANT
    active: bool = False
    """More results may come: the run has not finished, failed or been cancelled."""
    trained: bool = False
    """The whole budget is trained."""
    eval_reward: float | None = None
    conflict_free_share: float | None = None
    step_seconds: Mapping[SimulatorName, float] | None = None
    """Cost of a step in each simulator, for the run alone."""
    transfer: Transfer | None = None


@dataclass(frozen=True)
class StudyResults:
    id: int | str
    spec: StudySpec
    runs: Sequence[RunResult]
    """All of them, with or without results."""
    baselines: Mapping[str, float] = field(default_factory=dict)
    """Mean evaluation reward by name."""

    @property
    def algorithms(self) -> list[Algorithm]:
        """On-policy first."""
        present = {run.algorithm for run in self.runs}
        return [algorithm for algorithm in ALGORITHMS if algorithm in present]

    @property
    def splits(self) -> list[float]:
        return sorted({run.lofi_percent for run in self.runs})

    def by_cell(self) -> dict[CellKey, list[RunResult]]:
        """In order of algorithm, split and seed."""
        cells: dict[CellKey, list[RunResult]] = {}
        for run in sorted(
            self.runs, key=lambda run: (ALGORITHMS.index(run.algorithm), run.lofi_percent, run.seed)
        ):
            cells.setdefault((run.algorithm, run.lofi_percent), []).append(run)
        return cells


@dataclass(frozen=True)
class Buckets:
    """One metric of one run, over stretches of episodes that never straddle the switch."""

    first_episode: Integers
    """Ascending."""
    count: Integers
    mean: Floats
    worst: Floats | None = None
    """The lowest reward, or the most intrusions or drift, of a single episode."""


@dataclass(frozen=True)
class Diagnostics:
    step: Integers
    values: Mapping[str, Floats]
    """By name, such as `critic_loss` or `steps_per_second`; NaN where there is none."""
