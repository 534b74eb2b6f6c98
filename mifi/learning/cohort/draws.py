"""Random numbers that are a function of (seed, purpose, position) alone.

So a run draws the same in any cohort and on any device, a branch draws what the run alone would,
and a checkpoint needs only the position.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_NUMBERS = 2**15

Shape = tuple[int, ...]
Sampler = Callable[[np.random.Generator, Shape], NDArray[Any]]


def normal(generator: np.random.Generator, shape: Shape) -> NDArray[np.float32]:
    """Draw from the standard normal distribution."""
    return generator.standard_normal(shape, np.float32)


def gumbel(generator: np.random.Generator, shape: Shape) -> NDArray[np.float32]:
    """Draw the Gumbel noise with which discrete actions are sampled."""
    return generator.gumbel(size=shape).astype(np.float32)


def uniform_action(generator: np.random.Generator, shape: Shape) -> NDArray[np.float32]:
    """Draw actions uniformly between −1 and 1."""
    return generator.uniform(-1, 1, shape).astype(np.float32)


def fraction(generator: np.random.Generator, shape: Shape) -> NDArray[np.float64]:
    """Draw uniformly from 0 up to, but not including, 1."""
    return generator.random(shape)


def permutation(generator: np.random.Generator, shape: Shape) -> NDArray[np.int64]:
    """Draw random orders of the indices along the last axis."""
    return generator.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1)


class Draws:
    """`draws[position]` has the shape (members, *shape). Neighbouring positions come in blocks."""

    def __init__(self, seeds: Sequence[int], purpose: str, shape: Shape, sampler: Sampler) -> None:
        self._seeds, self._purpose, self._sampler = seeds, zlib.crc32(purpose.encode()), sampler
        self._shape = (max(_BLOCK_NUMBERS // math.prod(shape), 1), *shape)
        self._block_index = -1

    def __getitem__(self, position: int) -> NDArray[Any]:
        block_index, offset = divmod(position, self._shape[0])
        if block_index != self._block_index:
            by_seed = {
                seed: self._sampler(
                    np.random.default_rng([seed, self._purpose, block_index]), self._shape
                )
                for seed in set(self._seeds)
            }
            self._block = np.stack([by_seed[seed] for seed in self._seeds], 1)
            self._block_index = block_index
        drawn: NDArray[Any] = self._block[offset]
        return drawn
