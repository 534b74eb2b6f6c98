"""A run's curriculum as one SB3 environment, so that one `learn()` spans the switch."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from mifi.learning.schedule import start_round
from mifi.sector.batch import EpisodeTotals, SectorBatch
from mifi.sector.environments import action_space, observation_space
from mifi.spec import RunSpec, StudySpec


class CurriculumEnv(VecEnv):
    def __init__(self, study: StudySpec, run: RunSpec, first_round: int = 0) -> None:
        spec = study.variant(run.variant)
        self.render_mode = None
        super().__init__(spec.n_envs, observation_space(spec.task), action_space())
        self._study, self._spec, self._run = study, spec, run
        self._round, self._step = first_round, 0
        self._ended: EpisodeTotals | None = None
        self.on_round_end: Callable[[EpisodeTotals], None] = lambda totals: None

    @cached_property
    def _batch(self) -> SectorBatch:
        return SectorBatch(self._spec.task, self.num_envs)

    def report_ended_round(self) -> None:
        if self._ended is not None:
            totals, self._ended = self._ended, None
            self.on_round_end(totals)

    def reset(self) -> VecEnvObs:
        self._step = 0
        # SB3 looks past the last round, which must not start a simulator that the run never uses.
        round_index = min(self._round, self._spec.rounds - 1)
        return start_round(self._batch, self._study, [self._run], round_index).copy()

    def step_async(self, actions: NDArray[np.float32]) -> None:
        # Only now has SB3 stored, and learnt from, the last step of the round before.
        self.report_ended_round()
        self._actions = np.asarray(actions, np.float32)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards = (array.copy() for array in self._batch.step(self._actions))
        self._step += 1
        if self._step < self._spec.task.episode_steps:
            return observations, rewards, np.zeros(self.num_envs, bool), [{} for _ in rewards]
        self._ended = self._batch.totals()
        self._round += 1
        infos = [{"terminal_observation": o, "TimeLimit.truncated": True} for o in observations]
        return self.reset(), rewards, np.ones(self.num_envs, bool), infos

    def close(self) -> None:
        self._batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the batch has no separate environments")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("the batch has no separate environments")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
