"""Which simulator and scenarios each round of a run uses, and which runs are still the same."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mifi.sector.batch import SectorBatch
from mifi.sector.scenarios import Stream, generate
from mifi.spec import RunSpec, SimulatorName, StudySpec

Member = tuple[int, ...]
"""Ids of runs that have had the same history so far, and so are trained as one."""


def simulator_of(spec: StudySpec, run: RunSpec, round_index: int) -> SimulatorName:
    in_lofi = round_index < spec.lofi_rounds(run.lofi_percent)
    return spec.low_fidelity if in_lofi else spec.high_fidelity


def members_of(spec: StudySpec, runs: Mapping[int, RunSpec], round_index: int) -> list[Member]:
    """Group the runs that are alike up to the end of this round: a seed's trunk, and branches."""
    groups = defaultdict(list)
    for run_id, run in sorted(runs.items()):
        lofi_rounds_by_then = min(spec.lofi_rounds(run.lofi_percent), round_index + 1)
        groups[run.seed, lofi_rounds_by_then].append(run_id)
    return [tuple(groups[key]) for key in sorted(groups)]


def start_round(
    batch: SectorBatch, spec: StudySpec, runs: Sequence[RunSpec], round_index: int
) -> NDArray[np.float32]:
    """Reset `batch`, which holds `n_envs` environments for each of `runs` in turn."""
    seeds = np.repeat([run.seed for run in runs], spec.n_envs)
    episodes = np.tile(np.arange(spec.n_envs) + round_index * spec.n_envs, len(runs))
    simulators = [simulator_of(spec, run, round_index) for run in runs]
    return batch.reset(
        generate(spec.task, Stream.TRAINING, seeds, episodes),
        [simulator for simulator in simulators for _ in range(spec.n_envs)],
    )
