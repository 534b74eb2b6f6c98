"""Stacked perceptrons: the block from which a cohort's networks are made.

A perceptron is one node of autograd's graph, so that its products can use the kernels in
`products`. All else, such as a loss or a pooling between two perceptrons, is ordinary torch.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from mifi.learning.cohort.parameters import Optimizer, Weights
from mifi.learning.cohort.products import best_singly, product, product_into

Layer = tuple[Tensor, Tensor]
"""Weight (networks, out, in) and bias (networks, 1, out); for one network, (out, in) and (out,)."""


class _Layers:
    """Networks that go through the kernels together, or one alone with no dimension for them."""

    def __init__(self, layers: list[Layer], head: Layer, activation: str) -> None:
        self._weights = [weight for weight, _ in layers]
        self._hidden = [(weight.mT, bias) for weight, bias in layers[:-1]]
        self._head, self._activation = (head[0].mT, head[1]), activation

    def forward(self, x: Tensor) -> list[Tensor]:
        """Each layer's input, the last of them again in float32, and the output."""
        values = [x]
        for weight, bias in self._hidden:
            values.append(product(values[-1], weight, bias, self._activation))
        values.append(values[-1].float())
        return [*values, product(values[-1], *self._head)]

    def backward(self, values: list[Tensor], d_layer: Tensor, gradients: list[Layer]) -> Tensor:
        """Fill in `gradients`, if any. Returns the gradient before the first activation."""
        inputs = [*values[:-2], values[-1]]
        for layer in reversed(range(len(self._weights))):
            if gradients:
                d_weight, d_bias = gradients[layer]
                product_into(d_weight, d_layer.mT, inputs[layer])
                d_bias.copy_(d_layer.sum(-2, keepdim=d_bias.ndim > 1))
            if layer:
                below = values[layer]
                d_layer = product(d_layer.to(below.dtype), self._weights[layer])
                if self._activation == "relu":
                    _RELU_BACKWARD(d_layer, below, 0, grad_input=d_layer)
                else:
                    _TANH_BACKWARD(d_layer, below, grad_input=d_layer)
        return d_layer

    def input_gradient(self, d_first_layer: Tensor, features: slice) -> Tensor:
        return product(d_first_layer, self._weights[0].mT[..., features, :].contiguous().mT)


_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input
_TANH_BACKWARD = torch.ops.aten.tanh_backward.grad_input


class Perceptron:
    """The tensors `name.0.weight`, `name.0.bias`, … of shape (members, copies, out, …).

    It joins its inputs, each (members, batch, features), and gives (members × copies, batch, out)
    in float32. Without an `optimizer`, its own weights get no gradient.
    """

    def __init__(
        self,
        name: str,
        weights: Weights,
        activation: str,
        optimizer: Optimizer | None = None,
        first_copy_only: bool = False,
    ) -> None:
        depth = sum(key.startswith(f"{name}.") for key in weights.compute) // 2
        self._names = [f"{name}.{at}.{kind}" for at in range(depth) for kind in ("weight", "bias")]
        self._copies = 1 if first_copy_only else weights.copies
        layers = self._stacked(weights.compute)
        # In float32: bfloat16's three digits could not tell apart two similar actions' values.
        head = self._stacked(weights.master.views)[-1]
        self._together = [_Layers(layers, head, activation)]
        self._singly = [
            _Layers(own, own_head, activation) for *own, own_head in _each_network([*layers, head])
        ]
        self._largest_layer = max(weight[0].numel() for weight, _ in layers)
        self._dtype = layers[0][0].dtype
        self._parameters = [optimizer.parameters[key] for key in self._names] if optimizer else []
        self._gradients = self._places(optimizer.gradients.views) if optimizer else None
        self._open_passes = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return self._forward(inputs)[0]
        self._open_passes += 1
        output: Tensor = _Differentiable.apply(self, len(inputs), *inputs, *self._parameters)  # type: ignore[no-untyped-call]
        return output

    def _forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[list[Tensor]]]:
        x = (torch.cat([*inputs], -1) if len(inputs) > 1 else inputs[0].detach()).to(self._dtype)
        if self._copies > 1:
            x = x[:, None].expand(-1, self._copies, -1, -1).flatten(0, 1)
        singly = best_singly(x, self._largest_layer)
        values = [layers.forward(part) for layers, part in self._deal(x, singly)]
        return _join([each.pop() for each in values]), values

    def _backward(
        self, values: list[list[Tensor]], d_output: Tensor, wanted: Sequence[slice | None]
    ) -> list[Tensor | None]:
        """The gradients of the inputs at the `wanted` features, and then of the weights."""
        self._open_passes -= 1
        singly = values[0][0].ndim == 2
        own: list[Tensor] = []
        places: list[list[Layer]] = [[] for _ in values]
        if self._gradients:
            # The last pass to come back writes where the optimiser reads, which saves a copy.
            own, together, apart = self._fresh_places() if self._open_passes else self._gradients
            places = apart if singly else together
        dealt = list(self._deal(d_output.contiguous(), singly))
        d_inputs: list[list[Tensor]] = [[] for _ in wanted]
        for (layers, part), saved, place in zip(dealt, values, places, strict=True):
            d_first_layer = layers.backward(saved, part, place)
            for parts, features in zip(d_inputs, wanted, strict=True):
                if features:
                    parts.append(layers.input_gradient(d_first_layer, features))
        return [*(self._over_copies(parts) if parts else None for parts in d_inputs), *own]

    def _over_copies(self, parts: list[Tensor]) -> Tensor:
        stacked = _join(parts).float()
        return stacked.view(-1, self._copies, *stacked.shape[1:]).sum(1)

    def _deal(self, x: Tensor, singly: bool) -> Iterator[tuple[_Layers, Tensor]]:
        layers, parts = (self._singly, x.unbind()) if singly else (self._together, (x,))
        return zip(layers, parts, strict=True)

    def _stacked(self, tensors: Mapping[str, Tensor]) -> list[Layer]:
        stacks = [tensors[name][:, : self._copies].flatten(0, 1) for name in self._names]
        return [(w, bias[:, None]) for w, bias in zip(stacks[::2], stacks[1::2], strict=True)]

    def _places(
        self, gradients: Mapping[str, Tensor]
    ) -> tuple[list[Tensor], list[list[Layer]], list[list[Layer]]]:
        """The same gradients three ways: by name, as one stack, and network by network."""
        layers = self._stacked(gradients)
        return [gradients[name] for name in self._names], [layers], _each_network(layers)

    def _fresh_places(self) -> tuple[list[Tensor], list[list[Layer]], list[list[Layer]]]:
        like = zip(self._names, self._parameters, strict=True)
        return self._places({name: weight.new_zeros(weight.shape) for name, weight in like})


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, perceptron: Perceptron, inputs: int, *tensors: Tensor) -> Tensor:
        ends = list(accumulate((x.shape[-1] for x in tensors[:inputs]), initial=0))
        context.perceptron = perceptron
        context.wanted = [
            slice(ends[at], ends[at + 1]) if tensors[at].requires_grad else None
            for at in range(inputs)
        ]
        output, context.values = perceptron._forward(tensors[:inputs])
        return output

    @staticmethod
    def backward(context: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        values, context.values = context.values, None
        return None, None, *context.perceptron._backward(values, *d_outputs, context.wanted)


def _each_network(layers: list[Layer]) -> list[list[Layer]]:
    networks = range(len(layers[0][0]))
    return [[(weight[at], bias[at, 0]) for weight, bias in layers] for at in networks]


def _join(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts) if parts[0].ndim == 2 else parts[0]
