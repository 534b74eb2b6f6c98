"""Stacked perceptrons: the block from which a cohort's networks are made.

A perceptron is one node of autograd's graph, so that its products can use the kernels in
`products`. All else, such as a loss or a pooling between two perceptrons, is ordinary torch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from mifi.learning.cohort.layers import ArrayLayers, Layer, Layers, Values
from mifi.learning.cohort.parameters import Optimizer, Weights
from mifi.learning.cohort.products import Route, best_route
from mifi.learning.cohort.tape import as_one_step


@dataclass
class Pass:
    """What the way back needs of the way forward."""

    route: Route = "together"
    input_shape: tuple[int, ...] = ()
    values: list[list[Values]] = field(default_factory=list)


class Perceptron:
    """The tensors `name.0.weight`, `name.0.bias`, … of shape (members, copies, out, …).

    It joins its inputs, each (members, …, features) or (members × copies, …, features), and gives
    (members × copies, …, out). That is float32 if it is `precise`, as bfloat16's three digits could
    not tell apart similar actions' values. Without an `optimizer`, its weights get no gradient.
    """

    def __init__(
        self,
        name: str,
        weights: Weights,
        activation: str,
        optimizer: Optimizer | None = None,
        first_copy_only: bool = False,
        precise: bool = True,
    ) -> None:
        depth = sum(key.startswith(f"{name}.") for key in weights.compute) // 2
        self._names = [f"{name}.{at}.{kind}" for at in range(depth) for kind in ("weight", "bias")]
        self._copies = 1 if first_copy_only else weights.copies
        head = self._stacked(weights.master.views if precise else weights.compute)[-1]
        self._layers = [*self._stacked(weights.compute), head]
        self._activation, self._dtype = activation, self._layers[0][0].dtype
        self._networks = len(head[0])
        self._shapes = tuple((w.shape[1], w.shape[2]) for w, _ in self._layers)
        self._routes: dict[Route, list[Layers]] = {}
        self._parameters = [optimizer.parameters[key] for key in self._names] if optimizer else []
        self._gradients = [optimizer.gradients.views[k] for k in self._names] if optimizer else []
        self._gradient_places: dict[Route, list[list[Layer]]] = {}
        self._open_passes = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return as_one_step(lambda: self._forward(inputs, None))[0]
        self._open_passes += 1
        output: Tensor = _Differentiable.apply(self, len(inputs), *inputs, *self._parameters)  # type: ignore[no-untyped-call]
        return output

    def _forward(self, inputs: Sequence[Tensor], kept: Pass | None) -> list[Tensor]:
        x = torch.cat([*inputs], -1) if len(inputs) > 1 else inputs[0]
        x = x if x.dtype == self._dtype else x.to(self._dtype)
        shape, is_nested = x.shape, x.ndim > 3
        if is_nested:
            x = x.flatten(1, -2)
        if shape[0] < self._networks:
            x = x[:, None].expand(-1, self._copies, -1, -1).flatten(0, 1)
        route, outputs = best_route(x, self._shapes), []
        if kept:
            kept.route, kept.input_shape, kept.values = route, shape, []
        for layers, part in zip(self._by(route), _deal(x, route), strict=True):
            output, values = layers.forward(part)
            outputs.append(output)
            if kept:
                kept.values.append(values)
        joined = _join(outputs, route)
        return [torch.unflatten(joined, 1, shape[1:-1]) if is_nested else joined]

    def _backward(
        self, kept: Pass, d_output: Tensor, wanted: Sequence[slice], places: list[list[Layer]]
    ) -> list[Tensor]:
        """Fill in the weights' gradients, and give those of the `wanted` input features."""
        d_inputs: list[list[Tensor]] = [[] for _ in wanted]
        parts = _deal(d_output.contiguous().flatten(1, -2), kept.route)
        for layers, part, place in zip(self._by(kept.route), parts, places, strict=True):
            d_first_layer = layers.backward(kept.values.pop(0), part, place)
            for own, features in zip(d_inputs, wanted, strict=True):
                own.append(layers.input_gradient(d_first_layer, features))
        stacks = (_join(own, kept.route).float() for own in d_inputs)
        given, *rows, _ = kept.input_shape
        return [stack.view(given, -1, *rows, stack.shape[-1]).sum(1) for stack in stacks]

    def _claim_gradients(self, route: Route) -> tuple[list[Tensor], list[list[Layer]]]:
        """Tensors for the weights' gradients, and the same in the form of the route's layers.

        The last pass to come back writes where the optimiser reads, which saves a copy.
        """
        self._open_passes -= 1
        if self._open_passes:
            fresh = [gradient.new_zeros(gradient.shape) for gradient in self._gradients]
            return fresh, self._places(fresh, route)
        if route not in self._gradient_places:
            self._gradient_places[route] = self._places(self._gradients, route)
        return self._gradients, self._gradient_places[route]

    def _places(self, gradients: list[Tensor], route: Route) -> list[list[Layer]]:
        if not gradients:
            return [[] for _ in self._by(route)]
        stacked = self._stacked(dict(zip(self._names, gradients, strict=True)))
        dealt = zip(self._by(route), _deal_layers(stacked, route), strict=True)
        return [layers.adopt(own) for layers, own in dealt]

    def _by(self, route: Route) -> list[Layers]:
        if route not in self._routes:
            kind = ArrayLayers if route == "arrays" else Layers
            dealt = _deal_layers(self._layers, route)
            self._routes[route] = [kind(own, head, self._activation) for *own, head in dealt]
        return self._routes[route]

    def _stacked(self, tensors: Mapping[str, Tensor]) -> list[Layer]:
        stacks = [tensors[name][:, : self._copies].flatten(0, 1) for name in self._names]
        return [(w, bias[:, None]) for w, bias in zip(stacks[::2], stacks[1::2], strict=True)]


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, perceptron: Perceptron, count: int, *tensors: Tensor) -> Tensor:
        inputs, kept = [x.detach() for x in tensors[:count]], Pass()
        ends = list(accumulate((x.shape[-1] for x in inputs), initial=0))
        wanted = [at for at in range(count) if tensors[at].requires_grad]
        context.perceptron, context.kept, context.count = perceptron, kept, count
        context.wanted = {at: slice(ends[at], ends[at + 1]) for at in wanted}
        return as_one_step(lambda: perceptron._forward(inputs, kept))[0]

    @staticmethod
    def backward(context: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        perceptron, kept, wanted = context.perceptron, context.kept, context.wanted
        gradients, places = perceptron._claim_gradients(kept.route)
        features = list(wanted.values())
        found = as_one_step(lambda: perceptron._backward(kept, *d_outputs, features, places))
        d_inputs = dict(zip(wanted, found, strict=True))
        return None, None, *map(d_inputs.get, range(context.count)), *gradients


def _deal(x: Tensor, route: Route) -> Sequence[Tensor]:
    return x.unbind() if route == "singly" else (x,)


def _deal_layers(layers: list[Layer], route: Route) -> list[list[Layer]]:
    if route != "singly":
        return [layers]
    return [[(w[at], bias[at, 0]) for w, bias in layers] for at in range(len(layers[0][0]))]


def _join(parts: list[Tensor], route: Route) -> Tensor:
    if route != "singly":
        return parts[0]
    return torch.stack(parts) if len(parts) > 1 else parts[0].unsqueeze(0)
