"""SB3's buffers, made to keep the numbers that they are given."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from stable_baselines3.common.buffers import ReplayBuffer

from mifi.core.spaces import is_image


def store_as_floats(model: Any) -> None:
    """Call it before the first step. The model keeps its spaces, which its file must have.

    A buffer casts to the dtype of a `Box`. One of integers would cut the fractions off a LoFi's
    observations, and off the policy's own draws, which an off-policy algorithm keeps within ±1.
    """
    buffer = getattr(model, "replay_buffer", None) or model.rollout_buffer
    seen, done = map(_of_floats, (buffer.observation_space, buffer.action_space))
    buffer.observation_space, buffer.action_space = seen, done
    if not isinstance(buffer, ReplayBuffer):
        return  # a rollout makes its arrays as it begins
    buffer.observations = _empty_like(buffer.observations, seen)
    buffer.next_observations = _empty_like(buffer.next_observations, seen)
    buffer.actions = _empty_like(buffer.actions, done)


def _of_floats(space: Space[Any]) -> Space[Any]:
    if isinstance(space, Dict):
        return Dict([(key, _of_floats(part)) for key, part in space.items()])
    if isinstance(space, Box) and not (is_image(space) or np.can_cast(np.float32, space.dtype)):
        return Box(-np.inf, np.inf, space.shape)
    return space


def _empty_like(held: Any, space: Space[Any]) -> Any:
    if isinstance(space, Dict):
        return {key: _empty_like(array, space[key]) for key, array in held.items()}
    return held if np.can_cast(np.float32, held.dtype) else np.zeros(held.shape, space.dtype)
