"""An update as one CUDA graph launch instead of a hundred kernel launches."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from weakref import WeakMethod

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


class Captured:
    """Calls `update(*tensors, **flags)`; on CUDA, replays a graph per set of shapes and flags.

    `update` must keep its results in tensors that outlive it, and read nothing back to the host.
    Warm-up calls are real updates and a capture runs nothing, so each call updates exactly once.
    """

    def __init__(self, update: Callable[..., None]) -> None:
        # Weak, so that a replaced learner and its graphs are freed at once. The garbage collector
        # might free them during another graph's capture, which would abort it.
        self._update = WeakMethod(update)
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *tensors: Tensor, **flags: bool) -> None:
        update = self._update()
        assert update is not None
        if not tensors[0].is_cuda:
            update(*tensors, **flags)
            return
        key = (*(tensor.shape for tensor in tensors), *flags.items())
        if key not in self._graphs:
            # Warm-up takes copies too: other strides could choose kernels that round differently.
            inputs = [tensor.clone() for tensor in tensors]
            self._calls[key] += 1
            if self._calls[key] <= _WARM_UP_CALLS:
                with _on_side_stream():
                    update(*inputs, **flags)
                return
            gc.collect()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                update(*inputs, **flags)
            self._graphs[key] = graph, inputs
        graph, inputs = self._graphs[key]
        for static, tensor in zip(inputs, tensors, strict=True):
            static.copy_(tensor)
        graph.replay()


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
