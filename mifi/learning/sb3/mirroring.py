"""Mirrored samples for an SB3 replay buffer."""

from typing import Any

import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.preprocessing import preprocess_obs

from mifi.core.spaces import Spaces
from mifi.core.symmetry import Reflection, mirrored_samples


def mirror_samples(model: Any, spaces: Spaces) -> None:
    """From now on, half of each batch that this off-policy model draws is mirrored."""
    model.replay_buffer = _MirroringBuffer(model.replay_buffer, spaces)


class _MirroringBuffer:
    def __init__(self, buffer: ReplayBuffer, spaces: Spaces) -> None:
        assert spaces.mirror is not None
        self._buffer, self._spaces, self._mirror = buffer, spaces, spaces.mirror

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer, name)

    def sample(self, batch_size: int, env: Any = None) -> Any:
        samples = self._buffer.sample(batch_size, env)
        return samples._replace(
            observations=self._observations(samples.observations),
            next_observations=self._observations(samples.next_observations),
            actions=self._buffer.to_torch(_half_mirrored(samples.actions, self._mirror.action)),
        )

    def _observations(self, seen: Any) -> Any:
        parts = preprocess_obs(seen, self._spaces.observation, normalize_images=False)
        flat = [
            part.flatten(1) for part in (parts.values() if isinstance(parts, dict) else [parts])
        ]
        rows = _half_mirrored(torch.cat(flat, 1), self._mirror.observation)
        mirrored = self._spaces.as_observations(rows)
        if isinstance(mirrored, dict):
            return {key: self._buffer.to_torch(part) for key, part in mirrored.items()}
        return self._buffer.to_torch(mirrored)


def _half_mirrored(rows: torch.Tensor, reflection: Reflection) -> Any:
    array, half = rows.numpy(force=True).copy(), mirrored_samples(len(rows))
    array[half] = reflection(array[half])
    return array
