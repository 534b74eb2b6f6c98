"""A policy file of the lab's from a `model.zip`. It acts as the deterministic `predict` does."""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim
from numpy.typing import NDArray

from mifi.core.spaces import Spaces
from mifi.formats.sb3_actor import SB3_EXTRACTORS, Actor, read_actor
from mifi.formats.sb3_model import SavedModel
from mifi.formats.sb3_spaces import parts_of
from mifi.formats.sources import FormatError
from mifi.learning.policy import Layer, load_policy, network_arrays, save_arrays, text_array
from mifi.learning.sb3.extractors import extractor_arrays
from mifi.learning.sb3.saved import read_weights

_Arrays = Mapping[str, NDArray[Any]]
_FLATTENING = (f"{SB3_EXTRACTORS}FlattenExtractor", f"{SB3_EXTRACTORS}CombinedExtractor")
_LAYER = re.compile(r"(?:0\.0\.(embed|score)\.)?((?:\d{1,4}\.)*)(weight|bias)")
"""Within a network. An encoder of the lab's is the first part of its first layer."""


def rebuild_policy(
    model: SavedModel, spaces: Spaces, normalization: NDArray[np.float64] | None = None
) -> bytes:
    """For a task that it fits. Raises `SpecError` if the weights are not those of its settings.

    `normalization` has the mean, divisor and clip of each number observed.
    """
    actor = read_actor(model)
    weights = {
        name: (each.float() if each.is_floating_point() else each).contiguous().numpy(force=True)
        for name, each in read_weights(model).items()
    }
    parts = _layers(model, actor, weights)
    own = next(filter(None, (_under(weights, each) for each in actor.family.extractors)), {})
    more = {} if normalization is None else {"normalization": normalization}
    if own or spaces.has_images or actor.extractor.path not in _FLATTENING:
        more |= extractor_arrays(model, actor, own, spaces)
    elif not actor.has_encoder:
        parts[""][0] = _in_order_of_task(model, parts[""][0], spaces)
    arrays = network_arrays(parts, False, actor.output_limit, actor.squashes, spaces)
    policy = save_arrays(arrays | more | {"activation": text_array(actor.activation)})
    try:
        load_policy(policy, spaces)(np.zeros((1, spaces.observation_size), np.float32))
    except (ValueError, RuntimeError, KeyError) as error:
        raise _unlike(model, f"{error!s:.200}") from None
    return policy


def _under(weights: _Arrays, prefix: str) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def _layers(model: SavedModel, actor: Actor, weights: _Arrays) -> dict[str, list[Layer]]:
    """As `network_arrays` takes them."""
    parts: dict[str, list[Layer]] = {}
    for prefix in actor.family.layers:
        found: dict[tuple[str, tuple[int, ...]], dict[str, NDArray[Any]]] = {}
        for name, values in _under(weights, prefix).items():
            if not (named := _LAYER.fullmatch(name)) or (named[1] and not actor.has_encoder):
                raise _unlike(model, f"{prefix}{name:.100} is of no plain layer")
            place = tuple(map(int, named[2].split(".")[:-1]))
            found.setdefault((named[1] or "", place), {})[named[3]] = values
        for (part, _), layer in sorted(found.items()):
            weight, bias = (layer.get(name, np.empty(())) for name in ("weight", "bias"))
            if weight.ndim != 2 or bias.shape != weight.shape[:1]:
                raise _unlike(model, f"{prefix[:-1]} has a layer that is not a Linear")
            parts.setdefault(part, []).append((weight.astype("f"), bias.astype("f")))
    outputs = flatdim(model.action_space)
    if "" not in parts or len(parts[""][-1][1]) != outputs:
        raise _unlike(model, f"its actor does not end in {outputs} output(s)")
    return parts


def _in_order_of_task(model: SavedModel, first: Layer, spaces: Spaces) -> Layer:
    """SB3 joins the parts of a Dict in the order that they had in training."""
    (weight, bias), saved = first, parts_of(model.observation_space)
    if weight.shape[1] != spaces.observation_size:
        raise _unlike(model, f"its first layer takes {weight.shape[1]} numbers")
    ends = pairwise(accumulate(map(flatdim, saved.values()), initial=0))
    columns = {key: weight[:, start:stop] for key, (start, stop) in zip(saved, ends, strict=True)}
    return np.concatenate([columns[key] for key in parts_of(spaces.observation)], axis=1), bias


def _unlike(model: SavedModel, cause: str) -> FormatError:
    return FormatError(model.name, f"has weights that are not those of its policy: {cause}")
