"""A trained deterministic policy as a safetensors file. NumPy alone flies the lab's own."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mifi.core.episodes import Policy
from mifi.core.sets import SetLayout
from mifi.core.spaces import Singles, Spaces
from mifi.learning.activations import ACTIVATIONS

FORMAT_VERSION = 2
Layer = tuple[Singles, Singles]
"""Weight (out, in) and bias."""


def save_network(
    parts: Mapping[str, Sequence[Layer]],
    hidden_tanh: bool,
    output_limit: float,
    squash: bool,
    spaces: Spaces,
) -> bytes:
    """The file of the policy that `network_arrays` describes."""
    return save_arrays(network_arrays(parts, hidden_tanh, output_limit, squash, spaces))


def network_arrays(
    parts: Mapping[str, Sequence[Layer]],
    hidden_tanh: bool,
    output_limit: float,
    squash: bool,
    spaces: Spaces,
) -> dict[str, NDArray[Any]]:
    """`parts` are the layers of an encoder's `embed` and `score`, if any, and under "" the rest.

    The output is clipped to the limit, then squashed by tanh.
    """
    arrays = {
        "hidden_tanh": np.array(hidden_tanh),
        "output_limit": np.array(output_limit),
        "squash": np.array(squash),
    }
    if spaces.action_kind == "continuous":
        arrays["bounds"] = np.array(spaces.action_bounds)
    else:
        arrays["choices"] = np.array(spaces.choices, np.int64)
    if "embed" in parts and (others := spaces.others):
        mask_start = -1 if others.mask_start is None else others.mask_start
        layout = [others.start, others.places, others.size, mask_start, spaces.observation_size]
        arrays["set"] = np.array(layout)
    for part, layers in parts.items():
        arrays[f"{part}layers"] = np.array(len(layers))
        for index, (weight, bias) in enumerate(layers):
            arrays |= {f"{part}{index}.weight": weight, f"{part}{index}.bias": bias}
    return arrays


def text_array(text: str) -> NDArray[np.uint8]:
    """Text, as a policy's file can hold it."""
    return np.frombuffer(text.encode(), np.uint8)


def save_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The file of a policy that these arrays describe."""
    return safetensors.numpy.save({"version": np.array(FORMAT_VERSION), **arrays})


def load_policy(weights: bytes, spaces: Spaces | Callable[[], Spaces] | None = None) -> Policy:
    """A policy whose action for an observation does not depend on the others in its batch.

    One that sees images, or has a plug-in's code, needs torch and its task's `spaces` or a function
    that gives them. One with an encoder needs those to see a set with another number of places.
    """
    arrays = safetensors.numpy.load(weights)
    if arrays["version"] > FORMAT_VERSION:
        raise ValueError("this policy was saved by a newer MiFi Lab; upgrade to open it")
    if "layers" not in arrays:
        if spaces is None:
            raise ValueError("this policy is more than a perceptron, so it needs its task's spaces")
        from mifi.learning.sb3.models import load_whole_policy

        return load_whole_policy(arrays, spaces() if callable(spaces) else spaces)
    head = _perceptron(arrays, "")
    encode = _encoder(arrays, spaces) if "set" in arrays else None
    if "extractor" in arrays:
        if spaces is None:
            raise ValueError("this policy has a features extractor, so it needs its task's spaces")
        from mifi.learning.sb3.extractors import load_extractor

        encode = load_extractor(arrays, spaces() if callable(spaces) else spaces)

    def act(observations: Singles) -> Singles:
        if "normalization" in arrays:
            mean, divisor, limit = arrays["normalization"]
            observations = np.clip((observations - mean) / divisor, -limit, limit)
        rows = np.ascontiguousarray(observations, np.float32)
        # As a stack of single rows: BLAS would round a taller matrix in another way.
        return _actions(head((encode(rows) if encode else rows)[:, None])[:, 0], arrays)

    return act


def _perceptron(
    arrays: Mapping[str, NDArray[Any]], part: str, activation: str | None = None
) -> Callable[[Singles], Singles]:
    """By default with the policy's own activation. Only a model from elsewhere names that."""
    named = arrays["activation"].tobytes().decode() if "activation" in arrays else None
    activate = ACTIVATIONS[activation or named or ("Tanh" if arrays["hidden_tanh"] else "ReLU")]
    *hidden, (last_weight, last_bias) = [
        (arrays[f"{part}{index}.weight"].T.copy(), arrays[f"{part}{index}.bias"])
        for index in range(int(arrays[f"{part}layers"]))
    ]

    def forward(x: Singles) -> Singles:
        for weight, bias in hidden:
            x = x @ weight
            x += bias
            x = activate(x)
        output: Singles = x @ last_weight
        output += last_bias
        return output

    return forward


def _encoder(
    arrays: Mapping[str, NDArray[Any]], spaces: Spaces | Callable[[], Spaces] | None
) -> Callable[[Singles], Singles]:
    """`sb3.encoders.SetEncoder`, without torch."""
    embed = _perceptron(arrays, "embed")
    score = _perceptron(arrays, "score", "Tanh") if "scorelayers" in arrays else None
    start, places, size, mask_start, trained_size = arrays["set"].tolist()
    trained = SetLayout(start, places, size, None if mask_start < 0 else mask_start)

    @cache
    def locate(row_size: int) -> tuple[SetLayout, NDArray[np.int64]]:
        # Rows of the trained size may still have another layout, but a function is slow to ask.
        given = spaces() if callable(spaces) and row_size != trained_size else spaces
        layout = given.others if isinstance(given, Spaces) else None
        if layout is None and row_size == trained_size:
            layout = trained
        if layout is None or layout.widths(row_size) != trained.widths(trained_size):
            raise ValueError(f"this policy takes {trained_size} numbers, and not these {row_size}")
        return layout, layout.own_columns(row_size)

    def encode(rows: Singles) -> Singles:
        layout, own_columns = locate(rows.shape[1])
        members = rows[:, layout.members].reshape(len(rows), layout.places, size)
        own = rows[:, own_columns]
        beside = np.broadcast_to(own[:, None], (*members.shape[:2], len(own_columns)))
        present = True if layout.mask_start is None else rows[:, layout.mask, None] != 0
        embedded = embed(np.concatenate([members, beside], -1))
        np.maximum(embedded, 0, out=embedded)
        embedded *= present
        if score is None:
            return np.concatenate([embedded.max(1), embedded.sum(1), own], -1)
        scores = np.where(present, score(np.concatenate([embedded, beside], -1)), -np.inf)
        highest = scores.max(1, keepdims=True, initial=0)
        weights = np.exp(scores - highest)
        weights /= weights.sum(1, keepdims=True) + np.exp(-highest)
        return np.concatenate([(embedded * weights).sum(1), own], -1)

    return encode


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
