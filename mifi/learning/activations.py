"""torch's activation functions in NumPy, with their default arguments. Each may overwrite `x`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mifi.core.spaces import Singles

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _elu(x: Singles, alpha: float = 1) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _sigmoid(x: Singles) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _gelu(x: Singles) -> Any:
    from scipy.special import ndtr  # takes a while to load, and few policies need it

    return x * ndtr(x)


ACTIVATIONS: dict[str, Callable[[Singles], Singles]] = {
    "ReLU": lambda x: np.maximum(x, 0, out=x),
    "Tanh": lambda x: np.tanh(x, out=x),
    "ELU": _elu,
    "GELU": _gelu,
    "Hardtanh": lambda x: np.clip(x, -1, 1, out=x),
    "Identity": lambda x: x,
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x, out=x),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "ReLU6": lambda x: np.clip(x, 0, 6, out=x),
    "SELU": lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA),
    "Sigmoid": _sigmoid,
    "SiLU": lambda x: x * _sigmoid(x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
}
"""By the name of the class in `torch.nn`."""
