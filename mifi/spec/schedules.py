"""Which episodes of a run are low-fidelity ones. Each `spec` here is one variant's.

Every schedule spends exactly `spec.lofi_rounds` rounds' worth of episodes in low fidelity.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mifi.spec.study import RunSpec, StudySpec

_BLOCK_EPISODES = 2**15
_PURPOSE = 0x1EAF
"""Keeps these draws apart from all others of the seed."""


def in_lofi(spec: StudySpec, run: RunSpec, round_index: int) -> NDArray[np.bool_]:
    """For each of the run's environments."""
    handover = spec.handover(run.lofi_percent)
    if round_index not in handover:
        return np.full(spec.n_envs, round_index < handover.start)
    offset = round_index - handover.start
    if spec.schedule == "blend":
        return offset < _rounds_until_moved(len(handover), spec.n_envs)
    block, row = divmod(offset, _block_rounds(spec.n_envs))
    drawn: NDArray[np.bool_] = _interleaved(run.seed, len(handover), spec.n_envs, block)[row]
    return drawn


def _rounds_until_moved(length: int, n_envs: int) -> NDArray[np.int64]:
    """Evenly spaced. Rounding is symmetric about the centre, so it adds nothing to the total."""
    from_centre = length // 2 * (2 * np.arange(n_envs) + 1 - n_envs) / n_envs
    return length // 2 + np.rint(from_centre).astype(np.int64)


def _block_rounds(n_envs: int) -> int:
    return max(_BLOCK_EPISODES // n_envs, 1)


@lru_cache(maxsize=256)
def _interleaved(seed: int, length: int, n_envs: int, block: int) -> NDArray[np.bool_]:
    """(rounds, n_envs), where an episode of round r is LoFi with chance 1 − (r + ½) / length.

    Independent draws would miss the stated share. This is systematic sampling in a random order:
    the chances are laid end to end, and the episodes hit by a comb of unit spacing are chosen.
    """
    unit = 2 * length  # chances are whole multiples of 1 / unit
    first = block * _block_rounds(n_envs)
    rounds = np.arange(first, min(first + _block_rounds(n_envs), length))
    chances = np.repeat(unit - 2 * rounds - 1, n_envs)
    comb = int(np.random.default_rng([seed, _PURPOSE]).integers(unit))
    start = (comb + n_envs * first * (unit - first)) % unit  # past the chances of earlier blocks
    order = np.random.default_rng([seed, _PURPOSE, block + 1]).permutation(len(chances))
    chosen = np.empty(len(chances), np.bool_)
    chosen[order] = np.diff((start + chances[order].cumsum()) // unit, prepend=0) > 0
    return chosen.reshape(-1, n_envs)
