"""`pooling.maximum_and_sum` on a CPU, in one pass over memory each way where torch makes five."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload
from numpy.typing import NDArray
from torch import Tensor

from mifi.core.compiled import Singles, kernel
from mifi.learning.cohort.tape import as_one_step

Numbers = NDArray[Any]
"""Float32, or the bits of bfloat16, which NumPy lacks."""


def maximum_and_sum(embedded: Tensor, present: Tensor) -> Tensor:
    """(…, places, width) and (…, places) give float32 (…, 2 × width)."""
    pooled: Tensor = _Pooling.apply(embedded, present)  # type: ignore[no-untyped-call]
    return pooled


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, embedded: Tensor, present: Tensor) -> Tensor:
        embedded, present = embedded.detach(), present.detach()

        def pool() -> list[Tensor]:
            pooled = torch.empty((*embedded.shape[:-2], 2 * embedded.shape[-1]))
            _pool(_rows(embedded, 2), _rows(present, 1), _rows(pooled, 1))
            return [pooled]

        (pooled,) = as_one_step(pool)
        context.kept = embedded, present, pooled.detach()
        return pooled

    @staticmethod
    def backward(context: Any, *d_pooled: Tensor) -> tuple[Tensor, None]:
        embedded, present, pooled = context.kept
        d_embedded = torch.empty_like(embedded)

        def spread() -> list[Tensor]:
            left = d_pooled[0].clone(memory_format=torch.contiguous_format)
            forward = _rows(embedded, 2), _rows(present, 1), _rows(pooled, 1)
            _spread(*forward, _rows(left, 1), _rows(d_embedded, 2))
            return []

        as_one_step(spread)
        return d_embedded, None


def _rows(tensor: Tensor, inner: int) -> Numbers:
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.view(torch.uint16)
    return np.ascontiguousarray(tensor.numpy()).reshape(-1, *tensor.shape[-inner:])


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
def _pool(embedded: Numbers, present: Singles, pooled: Singles) -> None:
    rows, places, width = embedded.shape
    zero = np.float32(0)
    for row in range(rows):
        maxima, sums = pooled[row, :width], pooled[row, width:]
        for i in range(width):
            maxima[i] = sums[i] = zero
        for place in range(places):
            if present[row, place]:
                member = embedded[row, place]
                for i in range(width):
                    value = _number(member[i])
                    value = zero if value < zero else value
                    maxima[i] = value if value > maxima[i] else maxima[i]
                    sums[i] += value


@kernel
def _spread(
    embedded: Numbers, present: Singles, pooled: Singles, d_pooled: Singles, d_embedded: Numbers
) -> None:
    """The first member that reaches a maximum takes its gradient out of `d_pooled`."""
    rows, places, width = embedded.shape
    zero = np.float32(0)
    for row in range(rows):
        maxima, d_maxima, d_sums = pooled[row, :width], d_pooled[row, :width], d_pooled[row, width:]
        for place in range(places):
            member, d_member = embedded[row, place], d_embedded[row, place]
            least = zero if present[row, place] else np.float32(np.inf)
            for i in range(width):
                value, d_maximum, d_sum = _number(member[i]), d_maxima[i], d_sums[i]
                counts = value > least
                taken = d_maximum if counts & (value == maxima[i]) else zero
                d_maxima[i] = d_maximum - taken
                d_member[i] = _stored(d_sum + taken if counts else zero, member[i])
