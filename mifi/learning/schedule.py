"""Which simulator and scenarios each round of a run uses, and which runs are still the same."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mifi.sector.batch import SectorBatch
from mifi.sector.scenarios import Stream, generate
from mifi.spec import RunSpec, SimulatorName, StudySpec
from mifi.spec.lineage import lineage
from mifi.spec.schedules import in_lofi

Member = tuple[int, ...]
"""Ids of runs that have had the same history so far, and so are trained as one."""


def simulators_of(study: StudySpec, run: RunSpec, round_index: int) -> tuple[SimulatorName, ...]:
    """One for each of the run's environments."""
    spec = study.variant(run.variant)
    chosen = in_lofi(spec, run, round_index).tolist()
    return tuple(spec.low_fidelity if low else spec.high_fidelity for low in chosen)


def members_of(study: StudySpec, runs: Mapping[int, RunSpec], round_index: int) -> list[Member]:
    """Group the runs that are alike up to the end of this round: a seed's trunk, and branches."""
    groups = defaultdict(list)
    for run_id, run in sorted(runs.items()):
        trunk, trunk_rounds, branch = lineage(study, run)
        in_trunk = round_index < trunk_rounds
        history = (round_index + 1, trunk) if in_trunk else (trunk_rounds, branch)
        groups[run.seed, *history].append(run_id)
    return [tuple(groups[key]) for key in sorted(groups)]


def first_kept_round(study: StudySpec, run: RunSpec, round_index: int) -> int:
    """During this round, the run's replay buffer holds nothing from before the one returned."""
    flush_round = study.variant(run.variant).flush_round(run) or 0
    return flush_round if round_index >= flush_round else 0


def start_round(
    batch: SectorBatch, study: StudySpec, runs: Sequence[RunSpec], round_index: int
) -> NDArray[np.float32]:
    """Reset `batch`, which holds `n_envs` environments for each of `runs` in turn."""
    n_envs = batch.size // len(runs)
    seeds = np.repeat([run.seed for run in runs], n_envs)
    episodes = np.tile(np.arange(n_envs) + round_index * n_envs, len(runs))
    return batch.reset(
        generate(batch.task, Stream.TRAINING, seeds, episodes),
        [name for run in runs for name in simulators_of(study, run, round_index)],
    )
