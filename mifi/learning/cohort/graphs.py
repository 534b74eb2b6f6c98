"""An update that is captured once and then replayed: as a CUDA graph, or on a CPU from a tape."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from weakref import WeakMethod

import torch
from torch import Tensor

from mifi.learning.cohort import tape

_WARM_UP_CALLS = 3


class Captured:
    """Calls `update(*tensors, **flags)`, by replaying a capture for each set of shapes and flags.

    `update` must keep its results in tensors that outlive it, and read nothing back to the host.
    Warm-up calls are real updates, so each call updates exactly once.
    """

    def __init__(self, update: Callable[..., None]) -> None:
        # Weak, so that a replaced learner and its graphs are freed at once. The garbage collector
        # might free them during another graph's capture, which would abort it.
        self._update = WeakMethod(update)
        self._calls: Counter[Hashable] = Counter()
        self._replays: dict[Hashable, tuple[Callable[[], object], list[Tensor]]] = {}

    def __call__(self, *tensors: Tensor, **flags: bool) -> None:
        key = (*(tensor.shape for tensor in tensors), *flags.items())
        if key in self._replays:
            replay, inputs = self._replays[key]
            torch._foreach_copy_(inputs, tensors)
            replay()
            return
        method, device = self._update(), tensors[0].device.type
        assert method is not None
        # Warm-up takes copies too: other strides could choose kernels that round differently.
        inputs = [tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors]
        update = partial(method, *inputs, **flags)
        self._calls[key] += 1
        if self._calls[key] > _WARM_UP_CALLS and device in _CAPTURES:
            self._replays[key] = _CAPTURES[device](update), inputs
            return
        with _on_side_stream() if device == "cuda" else nullcontext():
            update()


def _record_graph(update: Callable[[], None]) -> Callable[[], None]:
    gc.collect()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        update()
    graph.replay()  # a capture runs nothing
    return graph.replay


_CAPTURES = {"cpu": tape.record, "cuda": _record_graph}


@cache
def _side_stream() -> torch.cuda.Stream:
    """One for the process, since each stream keeps a cuBLAS workspace."""
    return torch.cuda.Stream()


@contextmanager
def _on_side_stream() -> Iterator[None]:
    """Where the warm-up before a capture has to run."""
    main, side = torch.cuda.current_stream(), _side_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        yield
    main.wait_stream(side)
