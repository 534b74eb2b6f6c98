"""The members' parameters in flat tensors, and their optimiser."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
"""Named tensors whose first dimension is the member."""


class Flat:
    """Named tensors that are views of one, so that a step or a copy of all is one kernel."""

    def __init__(self, like: Mapping[str, Tensor], dtype: torch.dtype = torch.float32) -> None:
        sizes = [tensor.numel() for tensor in like.values()]
        device = next(iter(like.values())).device
        self.all = torch.zeros(sum(sizes), dtype=dtype, device=device)
        self.views: Tensors = {
            name: part.view(tensor.shape)
            for (name, tensor), part in zip(like.items(), self.all.split(sizes), strict=True)
        }


class Weights:
    """Float32 values, with a copy in the type of the matrix products."""

    def __init__(self, initial: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        self.master = Flat(initial)
        for name, value in initial.items():
            self.master.views[name].copy_(value)
        self.compute = self.master if dtype == torch.float32 else Flat(initial, dtype)
        self.refresh()

    def refresh(self) -> None:
        """Every change of `master` ends with this, so that nothing acts on stale weights."""
        if self.compute is not self.master:
            self.compute.all.copy_(self.master.all)

    def follow(self, source: "Weights", tau: float) -> None:
        self.master.all.lerp_(source.master.all, tau)
        self.refresh()


@dataclass
class Optimizer:
    """Adam or RMSprop. Both work element by element, so members never affect each other.

    The learning rate and step count are tensors, which a CUDA graph reads afresh.
    """

    weights: Weights
    learning_rate: Tensor
    eps: float = 1e-8
    rmsprop: bool = False
    gradients: Flat = field(init=False)

    def __post_init__(self) -> None:
        like = self.weights.master.views
        self.gradients, self._squares = Flat(like), Flat(like)
        # RMSprop is Adam with no momentum, so late in training that bias correction has gone.
        self._means = self.gradients if self.rmsprop else Flat(like)
        self._betas = (0.0, 0.99) if self.rmsprop else (0.9, 0.999)
        self._steps = torch.full_like(self.learning_rate, 1e6 if self.rmsprop else 0)

    def clip_gradients(self, max_norm: float) -> None:
        """Scale each member's gradient to at most `max_norm`."""
        rows = [gradient.flatten(1) for gradient in self.gradients.views.values()]
        norms = torch.stack([torch.linalg.vector_norm(row, dim=1) for row in rows], 1)
        scale = (max_norm / (norms.norm(dim=1, keepdim=True) + 1e-6)).clamp_(max=1)
        for row in rows:
            row.mul_(scale)

    def step(self) -> None:
        self._steps += 1
        torch._fused_adam_(
            [self.weights.master.all],
            [self.gradients.all],
            [self._means.all],
            [self._squares.all],
            [],
            [self._steps],
            lr=self.learning_rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
        self.weights.refresh()

    def state(self) -> Tensors:
        members = len(next(iter(self._squares.views.values())))
        state = prefixed("squares", self._squares.views) | {"steps": self._steps.expand(members)}
        return state if self.rmsprop else state | prefixed("means", self._means.views)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, own in self.state().items():
            if name != "steps":
                own.copy_(state[name])
        self._steps.copy_(state["steps"][0])


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
