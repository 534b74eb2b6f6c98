"""A trained deterministic policy as a safetensors file. NumPy alone flies a perceptron."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mifi.core.episodes import Policy
from mifi.core.spaces import Singles, Spaces

FORMAT_VERSION = 2


def save_perceptron(
    layers: Sequence[tuple[Singles, Singles]],
    hidden_tanh: bool,
    output_limit: float,
    squash: bool,
    spaces: Spaces,
) -> bytes:
    """`layers` are (weight, bias). The output is clipped to the limit, then squashed by tanh."""
    arrays = {
        "layers": np.array(len(layers)),
        "hidden_tanh": np.array(hidden_tanh),
        "output_limit": np.array(output_limit),
        "squash": np.array(squash),
    }
    if spaces.action_kind == "continuous":
        arrays["bounds"] = np.array(spaces.action_bounds)
    else:
        arrays["choices"] = np.array(spaces.choices, np.int64)
    for index, (weight, bias) in enumerate(layers):
        arrays |= {f"{index}.weight": weight, f"{index}.bias": bias}
    return save_arrays(arrays)


def save_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The file of a policy that these arrays describe."""
    return safetensors.numpy.save({"version": np.array(FORMAT_VERSION), **arrays})


def load_policy(weights: bytes, spaces: Spaces | Callable[[], Spaces] | None = None) -> Policy:
    """A policy whose action for an observation does not depend on the others in its batch.

    One that sees images needs torch, and its task's `spaces` or a function that gives them.
    """
    arrays = safetensors.numpy.load(weights)
    if arrays["version"] > FORMAT_VERSION:
        raise ValueError("this policy was saved by a newer MiFi Lab; upgrade to open it")
    if "layers" not in arrays:
        if spaces is None:
            raise ValueError("this policy sees images, so it needs its task's spaces")
        from mifi.learning.sb3.models import load_whole_policy

        return load_whole_policy(arrays, spaces() if callable(spaces) else spaces)
    *hidden, (last_weight, last_bias) = [
        (arrays[f"{index}.weight"].T.copy(), arrays[f"{index}.bias"])
        for index in range(int(arrays["layers"]))
    ]

    def act(observations: Singles) -> Singles:
        # As a stack of single rows: BLAS would round a taller matrix in another way.
        x = np.ascontiguousarray(observations, np.float32)[:, None]
        for weight, bias in hidden:
            x = x @ weight
            x += bias
            x = np.tanh(x, out=x) if arrays["hidden_tanh"] else np.maximum(x, 0, out=x)
        return _actions((x @ last_weight)[:, 0] + last_bias, arrays)

    return act


def _actions(outputs: Singles, arrays: Mapping[str, NDArray[Any]]) -> Singles:
    if "choices" in arrays:
        if not len(arrays["choices"]):  # each number of the action is on or off
            return (outputs > 0).astype(np.float32)
        parts = np.split(outputs, arrays["choices"].cumsum()[:-1], axis=1)
        return np.stack([part.argmax(1) for part in parts], 1).astype(np.float32)
    low, high = arrays.get("bounds", np.array([-1, 1], np.float32))  # format 1 had only these
    limit = float(arrays["output_limit"])
    actions: Singles = np.clip(outputs, -limit, limit)
    if arrays["squash"]:
        actions = (high + low) / 2 + (high - low) / 2 * np.tanh(actions)
    return np.clip(actions, low, high)
