"""Which episodes of a run are low-fidelity ones. Each `spec` here is one variant's.

Every schedule spends exactly `spec.lofi_rounds` rounds' worth of episodes in low fidelity.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mifi.spec.hyperparameters import OffPolicy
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


def lofi_episodes(spec: StudySpec, run: RunSpec, rounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many LoFi episodes the run has had after each number of `rounds`.

    Neither the time nor the memory that this takes grows with the budget.
    """
    handover, n_envs = spec.handover(run.lofi_percent), spec.n_envs
    episodes: NDArray[np.int64] = np.minimum(rounds, handover.start) * n_envs
    if not (length := len(handover)):
        return episodes
    offsets = np.clip(rounds - handover.start, 0, length)
    if spec.schedule == "blend":
        during = np.minimum.outer(offsets, _rounds_until_moved(length, n_envs)).sum(axis=1)
    else:
        during = [_interleaved_before(run.seed, length, n_envs, at) for at in offsets.tolist()]
    return episodes + np.array(during, np.int64)


def buffer_lofi_share(
    spec: StudySpec, run: RunSpec, rounds: NDArray[np.int64]
) -> NDArray[np.float64] | None:
    """Of the transitions in the replay buffer after each number of `rounds`, if the run has one."""
    settings = spec.hyperparameters.of(run.algorithm)
    if not isinstance(settings, OffPolicy):
        return None
    capacity = max(settings.buffer_size // spec.n_envs, 1) / spec.round_length
    starts = np.maximum(rounds - capacity, 0)
    if flush := spec.flush_round(run):
        starts = np.where(rounds > flush, np.maximum(starts, flush), starts)
    # The oldest round in a buffer may be there in part.
    oldest = starts.astype(np.int64)
    counts = lofi_episodes(spec, run, np.stack([oldest, oldest + 1, rounds], axis=1).ravel())
    before_oldest, after_oldest, so_far = counts.reshape(-1, 3).T
    held = so_far - before_oldest - (starts - oldest) * (after_oldest - before_oldest)
    share: NDArray[np.float64] = np.clip(held / spec.n_envs / (rounds - starts), 0, 1)
    return share


def _rounds_until_moved(length: int, n_envs: int) -> NDArray[np.int64]:
    """Evenly spaced. Rounding is symmetric about the centre, so it adds nothing to the total."""
    from_centre = length // 2 * (2 * np.arange(n_envs) + 1 - n_envs) / n_envs
    return length // 2 + np.rint(from_centre).astype(np.int64)


def _block_rounds(n_envs: int) -> int:
    return max(_BLOCK_EPISODES // n_envs, 1)


def _comb_position(seed: int, length: int, n_envs: int, offset: int) -> tuple[int, int]:
    """The teeth that the chances of the first `offset` rounds have passed, and what is left."""
    unit = 2 * length
    comb = int(np.random.default_rng([seed, _PURPOSE]).integers(unit))
    return divmod(comb + n_envs * offset * (unit - offset), unit)


def _interleaved_before(seed: int, length: int, n_envs: int, offset: int) -> int:
    """LoFi episodes in the first `offset` rounds. Whole blocks are counted without being drawn."""
    block, rows = divmod(offset, _block_rounds(n_envs))
    count, _ = _comb_position(seed, length, n_envs, offset - rows)
    if rows:
        count += int(np.count_nonzero(_interleaved(seed, length, n_envs, block)[:rows]))
    return count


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
    _, start = _comb_position(seed, length, n_envs, first)
    order = np.random.default_rng([seed, _PURPOSE, block + 1]).permutation(len(chances))
    chosen = np.empty(len(chances), np.bool_)
    chosen[order] = np.diff((start + chances[order].cumsum()) // unit, prepend=0) > 0
    return chosen.reshape(-1, n_envs)
