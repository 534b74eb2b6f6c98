"""RMSprop, as A2C uses it. torch has no fused kernel for it, so on a CPU Numba makes one."""

from typing import Any

import numpy as np

from mifi.core.compiled import Singles, kernel, subroutine
from mifi.learning.cohort.parameters import Optimizer

_DECAY, _REST, _ROOT = np.array([0.99, 0.01, 0.5], np.float32)


class RMSprop(Optimizer):
    """The RMSprop optimiser over a cohort's flat weights, which A2C uses by default."""

    def _step(self) -> None:
        flats = (self.weights.master, self.gradients, self.moments["squares"])
        weights, gradients, squares = (flat.all for flat in flats)
        rates = self._learning_rates
        if weights.is_cpu:
            arrays = (weights.numpy(), gradients.numpy(), squares.numpy(), rates.numpy())
            _step_rows(*arrays, np.float32(self._eps))
        else:
            weights[:], squares[:] = _stepped(
                weights, gradients, squares, rates[:, None], self._eps
            )


def _stepped(weight: Any, gradient: Any, square: Any, rate: Any, eps: Any) -> tuple[Any, Any]:
    """The weight and its mean squared gradient after a step: of numbers, or of tensors."""
    square = square * _DECAY + gradient * gradient * _REST
    return weight - rate * gradient / (square**_ROOT + eps), square


_stepped_number = subroutine(_stepped)


@kernel
def _step_rows(
    weights: Singles, gradients: Singles, squares: Singles, rates: Singles, eps: np.float32
) -> None:
    for member in range(len(weights)):
        rate = rates[member % len(rates)]
        weight, gradient, square = weights[member], gradients[member], squares[member]
        for i in range(len(weight)):
            weight[i], square[i] = _stepped_number(weight[i], gradient[i], square[i], rate, eps)
