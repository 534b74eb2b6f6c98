"""Stacked multilayer perceptrons with an explicit backward pass.

Autograd's bookkeeping costs as much as a small network's arithmetic, and could not use the
kernels in `products`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mifi.learning.cohort.parameters import Flat, Weights
from mifi.learning.cohort.products import product, product_into

Layer = tuple[Tensor, Tensor]
"""Weight (networks, out, in) and bias (networks, 1, out)."""


@dataclass
class Pass:
    """A forward pass: the output (networks, batch, out) in float32, and each layer's input."""

    output: Tensor
    inputs: list[Tensor]

    def rows(self, rows: slice) -> "Pass":
        return Pass(self.output[:, rows], [x[:, rows] for x in self.inputs])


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
        def layers(flat: Flat) -> list[Layer]:
            return _layers(name, flat.views, first_copy_only)

        self._activation = activation
        self._layers = layers(weights.compute)
        self._hidden = [(weight.mT, bias) for weight, bias in self._layers[:-1]]
        # bfloat16's three digits could not tell apart the values of two similar actions.
        weight, bias = layers(weights.master)[-1]
        self._head = (weight.mT, bias)
        self._gradients = layers(gradients) if gradients else []
        self._dtype = weights.compute.all.dtype

    def forward(self, x: Tensor) -> Pass:
        inputs = [x.to(self._dtype)]
        for weight, bias in self._hidden:
            inputs.append(product(inputs[-1], weight, bias, self._activation))
        return Pass(product(inputs[-1].float(), *self._head), inputs)

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x).output

    def backward(self, forward: Pass, d_output: Tensor) -> None:
        """Set the gradient of every weight, given that of the output."""

        def record(layer: int, d_layer: Tensor) -> None:
            d_weight, d_bias = self._gradients[layer]
            product_into(d_weight, d_layer.mT, forward.inputs[layer])
            d_bias.copy_(d_layer.sum(1, keepdim=True))

        record(0, self._back_to_first_layer(forward, d_output, record))

    def input_gradient(self, forward: Pass, d_output: Tensor, features: slice) -> Tensor:
        """The gradient of some input features, leaving the weights' alone."""
        d_first = self._back_to_first_layer(forward, d_output, lambda layer, d_layer: None)
        return product(d_first, self._layers[0][0][:, :, features].contiguous()).float()

    def _back_to_first_layer(
        self, forward: Pass, d_output: Tensor, visit: Callable[[int, Tensor], None]
    ) -> Tensor:
        d_layer = d_output.to(self._dtype)
        for layer in range(len(self._layers) - 1, 0, -1):
            visit(layer, d_layer)
            d_layer, below = product(d_layer, self._layers[layer][0]), forward.inputs[layer]
            if self._activation == "relu":
                torch.ops.aten.threshold_backward.grad_input(d_layer, below, 0, grad_input=d_layer)
            else:
                torch.ops.aten.tanh_backward.grad_input(d_layer, below, grad_input=d_layer)
        return d_layer


def _layers(name: str, tensors: Mapping[str, Tensor], first_copy_only: bool) -> list[Layer]:
    layers: list[Layer] = []
    while f"{name}.{len(layers)}.weight" in tensors:
        weight, bias = (
            tensor[:, 0] if first_copy_only else tensor.flatten(0, 1)
            for tensor in (tensors[f"{name}.{len(layers)}.{kind}"] for kind in ("weight", "bias"))
        )
        layers.append((weight, bias[:, None]))
    return layers
