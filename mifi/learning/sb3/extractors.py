"""The features extractor of a model from elsewhere, in front of a policy of the lab's."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Space
from numpy.typing import NDArray
from stable_baselines3.common import torch_layers
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from mifi.core.errors import SpecError
from mifi.core.spaces import Singles, Spaces
from mifi.formats.sb3_actor import SB3_EXTRACTORS, Actor
from mifi.formats.sb3_model import SavedModel
from mifi.formats.sb3_spaces import parts_of
from mifi.formats.sources import FormatError
from mifi.learning.policy import text_array
from mifi.learning.sb3.classes import extractor_class

_PREFIX = "extractor."
_OF_SB3 = ("FlattenExtractor", "NatureCNN", "CombinedExtractor")
_Arrays = Mapping[str, NDArray[Any]]


def extractor_arrays(
    model: SavedModel, actor: Actor, weights: _Arrays, spaces: Spaces
) -> dict[str, NDArray[Any]]:
    """Its part of a policy's file. Raises `FormatError` unless it works with these weights."""
    saved, given = parts_of(model.observation_space), parts_of(spaces.observation)
    described = {
        "class": actor.extractor.path,
        "arguments": actor.extractor_kwargs,
        "normalizes_images": actor.normalizes_images,
        "channels_moved": {key: part.shape != given[key].shape for key, part in saved.items()},
    }
    arrays = {_PREFIX + name: values for name, values in weights.items()}
    arrays["extractor"] = text_array(json.dumps(described))
    its = f"its features extractor {actor.extractor.path:.200}"
    try:
        _check_widths(actor, weights)
        load_extractor(arrays, spaces)(np.zeros((1, spaces.observation_size), np.float32))
    except SpecError as error:
        cause = f"cannot be rebuilt without unpickling it: {its} is not SB3's, and {error}"
        raise FormatError(model.name, cause) from None
    except Exception as error:  # a plug-in's class may raise anything
        cause = f"{its} does not work with its weights: {type(error).__name__}: {error!s:.400}"
        raise FormatError(model.name, cause) from None
    return arrays


def load_extractor(arrays: _Arrays, spaces: Spaces) -> Callable[[Singles], Singles]:
    """From flat observations to features."""
    described = json.loads(arrays["extractor"].tobytes())
    moved, given = described["channels_moved"], parts_of(spaces.observation)
    parts = [(key, _channels_first(given[key]) if moved[key] else given[key]) for key in moved]
    space = Dict(parts) if isinstance(spaces.observation, Dict) else parts[0][1]
    extractor = _class_named(described["class"])(space, **described["arguments"]).eval()
    own = (name for name in arrays if name.startswith(_PREFIX))
    extractor.load_state_dict({name[len(_PREFIX) :]: torch.tensor(arrays[name]) for name in own})

    def features(row: Singles) -> Any:
        seen = spaces.as_observations(row[None])
        tensors = {
            key: torch.as_tensor(np.moveaxis(part, -1, 1) if moved[key] else part)
            for key, part in (seen if isinstance(seen, dict) else {"": seen}).items()
        }
        observation = tensors if isinstance(seen, dict) else tensors[""]
        return extractor(preprocess_obs(observation, space, described["normalizes_images"]))

    @torch.no_grad()
    def extract(rows: Singles) -> Singles:
        # Row by row, so that an action does not depend on what else is in the batch.
        return torch.cat([features(row) for row in rows]).numpy()

    return extract


def _class_named(path: str) -> type[BaseFeaturesExtractor]:
    """A plug-in's is found by its name alone, as a training script's module is `__main__`."""
    name = path.rpartition(".")[2]
    if path == SB3_EXTRACTORS + name and name in _OF_SB3:
        stock: type[BaseFeaturesExtractor] = getattr(torch_layers, name)
        return stock
    return extractor_class("", name)


def _check_widths(actor: Actor, weights: _Arrays) -> None:
    """Or a few bytes of settings could ask for a network that fills the memory."""
    most = max((max(each.shape, default=1) for each in weights.values()), default=0)
    is_stock = actor.extractor.path.startswith(SB3_EXTRACTORS)
    for name in ("features_dim", "cnn_output_dim"):
        if is_stock and actor.extractor_kwargs.get(name, 0) > most:
            raise ValueError(f"{name} is larger than any of its layers")


def _channels_first(space: Space[Any]) -> Box[Any]:
    assert isinstance(space, Box)
    low, high = (np.moveaxis(bound, -1, 0) for bound in (space.low, space.high))
    return Box(low, high, dtype=space.dtype.type)
