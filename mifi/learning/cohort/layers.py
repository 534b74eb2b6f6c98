"""The passes through a stack of perceptrons, on tensors or, for a few rows, on NumPy arrays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mifi.learning.cohort.products import array_product, product, product_into

Values = Any
"""A tensor, or an array, as the `Layers` that made it chose."""
Layer = tuple[Values, Values]
"""Weight (networks, out, in) and bias (networks, 1, out); for one network, (out, in) and (out,)."""

_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input
_TANH_BACKWARD = torch.ops.aten.tanh_backward.grad_input


class Layers:
    """Networks that go through the kernels together, or one alone with no dimension for them."""

    def __init__(self, layers: list[Layer], head: Layer, activation: str) -> None:
        """`head` is the last of the `layers` again, in the type of the output."""
        *layers, head = self.adopt([*layers, head])
        self._weights = [weight for weight, _ in layers]
        self._hidden = [(weight.mT, bias) for weight, bias in layers[:-1]]
        self._head, self._activation = (head[0].mT, head[1]), activation

    def forward(self, x: Tensor) -> tuple[Tensor, list[Values]]:
        """The output; and each layer's input, with the last of them again in the output's type."""
        values = [self._take(x)]
        for weight, bias in self._hidden:
            values.append(self._product(values[-1], weight, bias, self._activation))
        values.append(self._cast(values[-1], self._head[0]))
        return self._give(self._product(values[-1], *self._head)), values

    def backward(self, values: list[Values], d_output: Tensor, gradients: list[Layer]) -> Values:
        """Fill in `gradients`, if any. Returns the gradient before the first activation."""
        inputs, d_layer = [*values[:-2], values[-1]], self._take(d_output)
        for layer in reversed(range(len(self._weights))):
            if gradients:
                self._fill(*gradients[layer], d_layer, inputs[layer])
            if layer:
                d_layer = self._product(self._cast(d_layer, values[layer]), self._weights[layer])
                self._back_through_activation(d_layer, values[layer])
        return d_layer

    def input_gradient(self, d_first_layer: Values, features: slice) -> Tensor:
        """Of some of the input's features, from what `backward` returned."""
        weights = self._take(self._give(self._weights[0]).mT[..., features, :].contiguous()).mT
        return self._give(self._product(self._cast(d_first_layer, weights), weights))

    def adopt(self, layers: list[Layer]) -> list[Layer]:
        """Tensors, in the form that this class computes on."""
        return [(self._take(weight), self._take(bias)) for weight, bias in layers]

    _product: Any = staticmethod(product)

    def _take(self, tensor: Tensor) -> Values:
        return tensor

    def _give(self, values: Values) -> Tensor:
        tensor: Tensor = values
        return tensor

    def _cast(self, values: Values, like: Values) -> Values:
        return values if values.dtype == like.dtype else values.to(like.dtype)

    def _fill(self, d_weight: Values, d_bias: Values, d_layer: Values, inputs: Values) -> None:
        product_into(d_weight, d_layer.mT, inputs)
        d_bias.copy_(d_layer.sum(-2, keepdim=d_bias.ndim > 1))

    def _back_through_activation(self, d_layer: Values, activated: Values) -> None:
        if self._activation == "relu":
            _RELU_BACKWARD(d_layer, activated, 0, grad_input=d_layer)
        else:
            _TANH_BACKWARD(d_layer, activated, grad_input=d_layer)


class ArrayLayers(Layers):
    """For float32 on a CPU. A call costs NumPy a third of what it costs torch."""

    _product = staticmethod(array_product)

    def _take(self, tensor: Tensor) -> Values:
        return tensor.numpy()

    def _give(self, values: Values) -> Tensor:
        return torch.from_numpy(values)

    def _fill(self, d_weight: Values, d_bias: Values, d_layer: Values, inputs: Values) -> None:
        np.matmul(d_layer.mT, inputs, out=d_weight)
        np.add.reduce(d_layer, -2, out=d_bias, keepdims=True)

    def _back_through_activation(self, d_layer: Values, activated: Values) -> None:
        d_layer *= activated > 0 if self._activation == "relu" else 1 - activated * activated
