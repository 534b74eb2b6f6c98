"""Stacked multilayer perceptrons with an explicit backward pass.

Autograd's bookkeeping costs as much as a small network's arithmetic, and could not use the
kernels in `products`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mifi.learning.cohort.parameters import Flat, Weights
from mifi.learning.cohort.products import best_singly, product, product_into

Layer = tuple[Tensor, Tensor]
"""Weight (networks, out, in) and bias (networks, 1, out); for one network, (out, in) and (out,)."""


class _Stack:
    """Networks that go through the kernels together, or one alone with no dimension for them."""

    def __init__(
        self, layers: list[Layer], head: Layer, gradients: list[Layer], activation: str
    ) -> None:
        self._weights = [weight for weight, _ in layers]
        self._hidden = [(weight.mT, bias) for weight, bias in layers[:-1]]
        self._head = (head[0].mT, head[1])
        self._gradients, self._activation = gradients, activation

    def forward(self, x: Tensor) -> list[Tensor]:
        """Each layer's input, the last of them again in float32, and the output."""
        values = [x]
        for weight, bias in self._hidden:
            values.append(product(values[-1], weight, bias, self._activation))
        values.append(values[-1].float())
        return [*values, product(values[-1], *self._head)]

    def backward(self, values: list[Tensor], d_layer: Tensor) -> None:
        inputs = [*values[:-2], values[-1]]
        for layer in reversed(range(len(self._weights))):
            d_weight, d_bias = self._gradients[layer]
            product_into(d_weight, d_layer.mT, inputs[layer])
            d_bias.copy_(d_layer.sum(-2, keepdim=d_bias.ndim > 1))
            if layer:
                d_layer = self._back_through(layer, values, d_layer)

    def input_gradient(self, values: list[Tensor], d_layer: Tensor, features: slice) -> Tensor:
        for layer in range(len(self._weights) - 1, 0, -1):
            d_layer = self._back_through(layer, values, d_layer)
        return product(d_layer, self._weights[0].mT[..., features, :].contiguous().mT)

    def _back_through(self, layer: int, values: list[Tensor], d_layer: Tensor) -> Tensor:
        """From the gradient before one layer's activation to that before the previous one's."""
        below = values[layer]
        d_below = product(d_layer.to(below.dtype), self._weights[layer])
        if self._activation == "relu":
            torch.ops.aten.threshold_backward.grad_input(d_below, below, 0, grad_input=d_below)
        else:
            torch.ops.aten.tanh_backward.grad_input(d_below, below, grad_input=d_below)
        return d_below


@dataclass
class Pass:
    output: Tensor
    """(networks, batch, out), in float32."""
    singly: bool
    values: list[list[Tensor]]


class Network:
    """The tensors `name.0.weight`, `name.0.bias`, … of shape (members, copies, out, …).

    Copies, such as twin critics, run as further networks: (members × copies, batch, features).
    """

    def __init__(
        self,
        name: str,
        weights: Weights,
        activation: str,
        gradients: Flat | None = None,
        first_copy_only: bool = False,
    ) -> None:
        layers = _layers(name, weights.compute.views, first_copy_only)
        # In float32: bfloat16's three digits could not tell apart two similar actions' values.
        head = _layers(name, weights.master.views, first_copy_only)[-1]
        d_layers = _layers(name, gradients.views, first_copy_only) if gradients else []

        def one(at: int) -> _Stack:
            def cut(some: list[Layer]) -> list[Layer]:
                return [(weight[at], bias[at, 0]) for weight, bias in some]

            return _Stack(cut(layers), cut([head])[0], cut(d_layers), activation)

        self._together = [_Stack(layers, head, d_layers, activation)]
        self._singly = [one(at) for at in range(len(head[0]))]
        self._largest_layer = max(weight[0].numel() for weight, _ in layers)
        self._dtype = weights.compute.all.dtype

    def forward(self, x: Tensor) -> Pass:
        x = x.to(self._dtype)
        singly = best_singly(x, self._largest_layer)
        values = [stack.forward(part) for stack, part in self._deal(x, singly)]
        return Pass(_join([each.pop() for each in values], singly), singly, values)

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x).output

    def backward(self, forward: Pass, d_output: Tensor) -> None:
        """Set the gradient of every weight, given that of the output."""
        dealt = self._deal(d_output, forward.singly)
        for (stack, part), values in zip(dealt, forward.values, strict=True):
            stack.backward(values, part)

    def input_gradient(self, forward: Pass, d_output: Tensor, features: slice) -> Tensor:
        """The gradient of some input features, leaving the weights' alone."""
        each = zip(self._deal(d_output, forward.singly), forward.values, strict=True)
        parts = [stack.input_gradient(values, part, features) for (stack, part), values in each]
        return _join(parts, forward.singly).float()

    def _deal(self, x: Tensor, singly: bool) -> Iterator[tuple[_Stack, Tensor]]:
        stacks, parts = (self._singly, x.unbind()) if singly else (self._together, (x,))
        return zip(stacks, parts, strict=True)


def _join(parts: list[Tensor], singly: bool) -> Tensor:
    return torch.stack(parts) if singly else parts[0]


def _layers(name: str, tensors: Mapping[str, Tensor], first_copy_only: bool) -> list[Layer]:
    layers: list[Layer] = []
    while f"{name}.{len(layers)}.weight" in tensors:
        weight, bias = (
            tensor[:, 0] if first_copy_only else tensor.flatten(0, 1)
            for tensor in (tensors[f"{name}.{len(layers)}.{kind}"] for kind in ("weight", "bias"))
        )
        layers.append((weight, bias[:, None]))
    return layers
