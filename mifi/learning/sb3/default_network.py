"""The observations that SB3's own feature extractors cannot take, and fail on without saying so."""

import numpy as np
from gymnasium.spaces import Box, Dict

from mifi.core.errors import refuse
from mifi.core.spaces import Spaces, is_image
from mifi.spec import Algorithm, StudySpec

MIN_IMAGE_PIXELS = 36
"""A side that is shorter leaves nothing after the three convolutions of `NatureCNN`."""


def check_default_network(spec: StudySpec, algorithm: Algorithm, spaces: Spaces) -> None:
    """Raises `SpecError` if the algorithm has that network, and it cannot take the observations."""
    chosen = spec.hyperparameters
    if chosen.of(algorithm).policy_kwargs.encoder != "mlp" or chosen.needs_plugins(algorithm):
        return
    # The cohort engine has SB3 build the network, but never run it.
    if obstacle := _obstacle(spaces, runs_in_sb3=spec.engine_of(algorithm) == "sb3"):
        raise refuse(
            "task.wrappers",
            f"Stable-Baselines3's network cannot take {obstacle}; add FlattenObservation or a "
            "wrapper of your own, or give the algorithm a features_extractor_class",
        )


def _obstacle(spaces: Spaces, runs_in_sb3: bool) -> str | None:
    seen = spaces.observation
    parts = dict(seen.items()) if isinstance(seen, Dict) else {"observation": seen}
    for key, part in parts.items():
        if isinstance(seen, Dict) and not _can_name_a_module(key):
            return f"the observation's key {key!r}, which torch refuses as a module's name"
        if not isinstance(part, Box):
            continue
        if runs_in_sb3 and not part.shape:
            return f"{part}, which has no axis"
        if is_image(part):
            # SB3 takes the first axis for the channels if no other is shorter, and else the last.
            sides = part.shape[1:] if np.argmin(part.shape) == 0 else part.shape[:2]
            if min(sides) < MIN_IMAGE_PIXELS:
                return f"{part}, an image with a side of under {MIN_IMAGE_PIXELS} pixels"
    return None


def _can_name_a_module(key: str) -> bool:
    from torch import nn  # which the check of most studies can do without

    try:
        nn.ModuleDict({key: nn.Identity()})
    except (KeyError, TypeError):
        return False
    return True
