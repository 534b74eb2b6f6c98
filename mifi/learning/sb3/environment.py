"""A run's curriculum as one SB3 environment, so that one `learn()` spans the switch."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from mifi.core.spaces import Spaces
from mifi.learning.environments import TrainingEnvironments


class SpacesEnv(VecEnv):
    """All that SB3 needs to build a model: the spaces, and how many environments there are."""

    def __init__(self, spaces: Spaces, n_envs: int) -> None:
        self.render_mode = None
        # SB3 seeds and samples the action space, which may be the very one that a simulator does.
        super().__init__(n_envs, spaces.observation, deepcopy(spaces.action))
        self.spaces = spaces

    def reset(self) -> VecEnvObs:
        raise NotImplementedError("it has no simulator")

    def step_async(self, actions: NDArray[Any]) -> None:
        raise NotImplementedError("it has no simulator")

    def step_wait(self) -> VecEnvStepReturn:
        raise NotImplementedError("it has no simulator")

    def close(self) -> None:
        """It owns nothing."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the batch has no separate environments")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("the batch has no separate environments")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class CurriculumEnv(SpacesEnv):
    """Presents a run's environments, which follow its schedule, as an SB3 `VecEnv`."""

    def __init__(self, environments: TrainingEnvironments, n_envs: int, round_length: int) -> None:
        super().__init__(environments.spaces, n_envs)
        self._environments, self._round_length = environments, round_length
        self.round_has_ended = False
        self.on_round_end: Callable[[], object] = environments.end_round

    def report_ended_round(self) -> None:
        if self.round_has_ended:
            self.round_has_ended = False
            self.on_round_end()

    def reset(self) -> VecEnvObs:
        observations: VecEnvObs = self.spaces.as_observations(self._environments.observe()[:, 0])
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        # Only now has SB3 stored, and learnt from, the last step of the round before.
        self.report_ended_round()
        self._actions = np.array(actions, np.float32).reshape(self.num_envs, 1, -1)

    def step_wait(self) -> VecEnvStepReturn:
        self._environments.observe()
        last, rewards, _, truncated, ended = self._environments.step(self._actions)
        self.round_has_ended = self._environments.steps_done % self._round_length == 0
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        if ended is None or truncated is None:
            return self.reset(), rewards[:, 0], np.zeros(self.num_envs, np.bool_), infos
        seen = self.spaces.as_observations(last[:, 0])
        for at in np.flatnonzero(ended):
            own = {k: part[at] for k, part in seen.items()} if isinstance(seen, dict) else seen[at]
            infos[at] = {"terminal_observation": own, "TimeLimit.truncated": truncated[at, 0]}
        return self.reset(), rewards[:, 0], ended, infos
