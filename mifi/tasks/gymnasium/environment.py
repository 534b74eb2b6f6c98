"""A Gymnasium environment as a row of a batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import NormalizeObservation, NormalizeReward
from numpy.typing import ArrayLike

from mifi.core.spaces import Spaces
from mifi.tasks.hosted.adapter import Adapter, flattener, layers_of, space_seeder
from mifi.tasks.hosted.info import InfoMetric
from mifi.tasks.hosted.task import Wrap

RUNNING_STATISTICS = (
    "keeps running statistics, which neither a checkpoint nor a trained policy would hold"
)


class GymnasiumEnvironment(Adapter):
    """Adapts one Gymnasium environment, with its wrappers, to what a batch needs."""

    def __init__(
        self, spec: EnvSpec, wraps: Sequence[Wrap], metrics: Sequence[InfoMetric], drawn: bool
    ) -> None:
        # The lab checks every answer itself, and never steps before a reset.
        bare = replace(spec, order_enforce=False, disable_env_checker=True)
        super().__init__(partial(gymnasium.make, bare), wraps, metrics, drawn)
        self._flatten = flattener(self._env.observation_space)
        self._seed_spaces = space_seeder(self._env, attrgetter("action_space", "observation_space"))

    def spaces(self) -> Spaces:
        return Spaces(self._env.observation_space, self._env.action_space)

    def obstacle(self) -> str | None:
        for layer in layers_of(self._env):
            normalises = isinstance(layer, NormalizeObservation | NormalizeReward)
            if normalises and layer.update_running_mean:
                return (
                    f"is wrapped in {type(layer).__name__}, which {RUNNING_STATISTICS}; remove "
                    "it, or give it fixed statistics and set its update_running_mean to False"
                )
        return None

    def reset(self, seed: int) -> tuple[ArrayLike, ArrayLike]:
        self._tally.clear()
        self._seed_spaces(seed)
        observation, _ = self._env.reset(seed=seed)
        return self._flatten(observation), True

    def step(self, action: Any) -> tuple[ArrayLike, ...]:
        observation, reward, terminated, truncated, info = self._env.step(action)
        if self._has_metrics:
            self._tally.add(info)
        return self._flatten(observation), _scalar(reward), bool(terminated), bool(truncated)


def _scalar(reward: Any) -> float:
    """Some environments give an array of one."""
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)
