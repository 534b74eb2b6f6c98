"""A trained deterministic policy as a small safetensors file that NumPy alone can fly."""

from collections.abc import Callable, Sequence

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Floats = NDArray[np.float32]
FORMAT_VERSION = 1


def save_policy(
    layers: Sequence[tuple[Floats, Floats]], hidden_tanh: bool, output_limit: float, squash: bool
) -> bytes:
    """`layers` are (weight, bias). The output is clipped to the limit, then squashed by tanh."""
    arrays = {
        "version": np.array(FORMAT_VERSION),
        "layers": np.array(len(layers)),
        "hidden_tanh": np.array(hidden_tanh),
        "output_limit": np.array(output_limit),
        "squash": np.array(squash),
    }
    for index, (weight, bias) in enumerate(layers):
        arrays |= {f"{index}.weight": weight, f"{index}.bias": bias}
    return safetensors.numpy.save(arrays)


def load_policy(weights: bytes) -> Callable[[Floats], Floats]:
    """A function from observations (n, size) to actions (n, 2)."""
    arrays = safetensors.numpy.load(weights)
    if arrays["version"] > FORMAT_VERSION:
        raise ValueError("this policy was saved by a newer MiFi Lab; upgrade to open it")
    *hidden, (last_weight, last_bias) = [
        (arrays[f"{index}.weight"].T.copy(), arrays[f"{index}.bias"])
        for index in range(int(arrays["layers"]))
    ]
    limit = float(arrays["output_limit"])

    def act(observations: Floats) -> Floats:
        x = observations
        for weight, bias in hidden:
            x = x @ weight
            x += bias
            x = np.tanh(x, out=x) if arrays["hidden_tanh"] else np.maximum(x, 0, out=x)
        actions: Floats = np.clip(x @ last_weight + last_bias, -limit, limit)
        return np.tanh(actions) if arrays["squash"] else actions

    return act
