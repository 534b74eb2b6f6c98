"""An update as one CUDA graph launch instead of a hundred kernel launches."""

from collections import Counter
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


class Captured:
    """Calls `update(*tensors, **flags)`; on CUDA, replays a graph per set of shapes and flags.

    `update` must keep its results in tensors that outlive it, and read nothing back to the host.
    Warm-up calls are real updates and a capture runs nothing, so each call updates exactly once.
    """

    def __init__(self, update: Callable[..., None]) -> None:
        self._update = update
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *tensors: Tensor, **flags: bool) -> None:
        if not tensors[0].is_cuda:
            self._update(*tensors, **flags)
            return
        key = (*(tensor.shape for tensor in tensors), *flags.items())
        self._calls[key] += 1
        if self._calls[key] <= _WARM_UP_CALLS:
            self._warm_up(tensors, flags)
            return
        if key not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
            with torch.cuda.graph(graph):
                self._update(*inputs, **flags)
            self._graphs[key] = graph, inputs
        graph, inputs = self._graphs[key]
        for static, tensor in zip(inputs, tensors, strict=True):
            static.copy_(tensor)
        graph.replay()

    def _warm_up(self, tensors: tuple[Tensor, ...], flags: dict[str, bool]) -> None:
        """On a side stream, as capturing requires."""
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            self._update(*tensors, **flags)
        main.wait_stream(side)
