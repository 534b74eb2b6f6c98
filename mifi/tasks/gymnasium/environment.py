"""A Gymnasium environment as a row of a batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike, NDArray

from mifi.core.spaces import Spaces
from mifi.tasks.hosted.environment import flattener, make_drawn, picture_of
from mifi.tasks.hosted.info import InfoMetric, InfoTally
from mifi.tasks.hosted.task import Wrap


class GymnasiumEnvironment:
    def __init__(
        self, spec: EnvSpec, wraps: Sequence[Wrap], metrics: Sequence[InfoMetric], drawn: bool
    ) -> None:
        # The lab checks every answer itself, and never steps before a reset.
        bare = replace(spec, order_enforce=False, disable_env_checker=True)
        self._env: gymnasium.Env[Any, Any] = make_drawn(partial(gymnasium.make, bare), drawn)
        for wrap in wraps:
            self._env = wrap(self._env)
        self._flatten = flattener(self._env.observation_space)
        self._tally, self._has_metrics = InfoTally(metrics), bool(metrics)

    def spaces(self) -> Spaces:
        return Spaces(self._env.observation_space, self._env.action_space)

    def reset(self, seed: int) -> tuple[ArrayLike, ArrayLike]:
        self._tally.clear()
        # Environments sample their spaces too, whose draws must not repeat those of `np_random`.
        self._env.unwrapped.action_space.seed(seed + 2**32)
        self._env.unwrapped.observation_space.seed(seed + 2**33)
        observation, _ = self._env.reset(seed=seed)
        return self._flatten(observation), True

    def step(self, action: Any) -> tuple[ArrayLike, ...]:
        observation, reward, terminated, truncated, info = self._env.step(action)
        if self._has_metrics:
            self._tally.add(info)
        return self._flatten(observation), _scalar(reward), bool(terminated), bool(truncated)

    def metrics(self) -> list[float]:
        return self._tally.results()

    def info_keys(self) -> set[str]:
        return self._tally.keys_seen

    def picture(self) -> NDArray[np.uint8] | None:
        return picture_of(self._env)

    def close(self) -> None:
        self._env.close()


def _scalar(reward: Any) -> float:
    """Some environments give an array of one."""
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)
