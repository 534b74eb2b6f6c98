"""How the tasks' loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from mifi import sources

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it lets a loop's vector body and its scalar tail round differently, and an
# environment's results would then depend on its place in the batch.
# Kernels allocate nothing, so they do without Numba's reference counting (`_nrt`).
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INTERNAL_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, once for each version of the simulation's source."""
    # Numba watches only the kernel's own file, but it names the cache files after the function.
    function.__qualname__ += f"_{sources.SIMULATION_AT_START[:16]}"
    # A process that outlives an edit holds modules of both versions, and must not store the mix.
    unchanged = sources.digest(*sources.SIMULATION) == sources.SIMULATION_AT_START
    return cast(Function, numba.njit(cache=unchanged, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles sooner."""
    return cast(Function, numba.njit(**_INTERNAL_OPTIONS)(function))
