"""Loops that move a set's members between padded observations and packed rows, on a CPU.

The members of sample i are the packed rows from `starts[i]` up to `starts[i + 1]`.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from mifi.core.compiled import Ints, Singles, kernel

Numbers = NDArray[Any]
"""Float32, or the bits of bfloat16, which NumPy lacks."""


def _number(stored: Any) -> Any:
    """An element of `Numbers` as a float32."""


def _stored(number: Any, like: Any) -> Any:
    """A float32 as an element of the same type as `like`."""


@overload(_number, strict=False)
def _compile_number(stored: Any) -> Callable[..., Any]:
    if stored == numba.float32:
        return lambda stored: stored
    return lambda stored: np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)


@overload(_stored, strict=False)
def _compile_stored(number: Any, like: Any) -> Callable[..., Any]:
    if like == numba.float32:
        return lambda number, like: number
    half = np.uint32(2**15)  # rounds to the nearest
    return lambda number, like: np.uint16(
        np.uint32(np.float32(number).view(np.uint32) + half) >> 16
    )


@kernel
def count_members(observations: Singles, places: int, mask_start: int, starts: Ints) -> None:
    """Fill `starts`. Without a mask, `mask_start` is negative."""
    starts[0] = 0
    for sample in range(len(observations)):
        count = 0
        for place in range(places):
            count += mask_start < 0 or observations[sample, mask_start + place] != 0
        starts[sample + 1] = starts[sample] + count


@kernel
def pack(
    observations: Singles, own: Singles, start: int, places: int, mask_start: int, rows: Numbers
) -> None:
    """Each row becomes a member that is present, followed by its sample's `own` numbers."""
    size, at = rows.shape[1] - own.shape[1], 0
    for sample in range(len(observations)):
        for place in range(places):
            if mask_start < 0 or observations[sample, mask_start + place] != 0:
                row, member = rows[at], observations[sample, start + place * size :]
                for i in range(size):
                    row[i] = _stored(member[i], row[0])
                for i in range(own.shape[1]):
                    row[size + i] = _stored(own[sample, i], row[0])
                at += 1


@kernel
def pool(embedded: Numbers, starts: Ints, pooled: Singles) -> None:
    """As `pooling.maximum_and_sum`."""
    width, zero = embedded.shape[1], np.float32(0)
    for sample in range(len(pooled)):
        maxima, sums = pooled[sample, :width], pooled[sample, width:]
        for i in range(width):
            maxima[i] = sums[i] = zero
        for at in range(starts[sample], starts[sample + 1]):
            member = embedded[at]
            for i in range(width):
                value = _number(member[i])
                value = zero if value < zero else value
                maxima[i] = value if value > maxima[i] else maxima[i]
                sums[i] += value


@kernel
def spread(
    embedded: Numbers, starts: Ints, pooled: Singles, d_pooled: Singles, d_embedded: Numbers
) -> None:
    """The gradient of `pool`. The first member to reach a maximum takes that out of `d_pooled`."""
    width, zero = embedded.shape[1], np.float32(0)
    for sample in range(len(pooled)):
        maxima = pooled[sample, :width]
        d_maxima, d_sums = d_pooled[sample, :width], d_pooled[sample, width:]
        for at in range(starts[sample], starts[sample + 1]):
            member, d_member = embedded[at], d_embedded[at]
            for i in range(width):
                value, d_maximum, d_sum = _number(member[i]), d_maxima[i], d_sums[i]
                counts = value > zero
                taken = d_maximum if counts & (value == maxima[i]) else zero
                d_maxima[i] = d_maximum - taken
                d_member[i] = _stored(d_sum + taken if counts else zero, member[i])


@kernel
def add_members(rows: Singles, starts: Ints, sums: Singles) -> None:
    """Add each row to its sample's."""
    for sample in range(len(sums)):
        for at in range(starts[sample], starts[sample + 1]):
            for i in range(rows.shape[1]):
                sums[sample, i] += rows[at, i]
