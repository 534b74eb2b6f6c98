"""The sector task as Gymnasium environments, single and vector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from mifi.core.compiled import Singles
from mifi.core.episodes import Flags
from mifi.core.errors import validated
from mifi.core.simulator import Simulator
from mifi.core.streams import Starts
from mifi.sector.batch import SectorBatch, refuse_nan
from mifi.sector.frames import capture
from mifi.sector.picture import Picture, draw
from mifi.sector.scenarios import Stream, generate
from mifi.sector.task import Task

Info = dict[str, Any]
Chosen = str | Mapping[str, Any] | Simulator
"""A simulator as a spec gives it: its name, or a mapping that has parameters too."""

_RENDERING = {"render_modes": ["rgb_array"], "render_fps": 15}


class _Episodes:
    """What both environments do: each slot flies its seed's training scenarios 0, 1, 2, …"""

    def __init__(
        self,
        size: int,
        simulator: Chosen,
        task: Task | Mapping[str, Any] | None,
        render_mode: str | None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode is {render_mode!r}; it can be 'rgb_array' or None")
        self.task = validated(Task, task)
        self.batch = SectorBatch(self.task, size)
        self._simulator = self.task.check_simulator(Simulator.model_validate(simulator))
        self._seeds = np.random.default_rng().integers(2**63, size=size, dtype=np.uint64)
        self._indices = np.zeros(size, np.int64)

    @property
    def over(self) -> bool:
        return self.batch.steps_flown == self.task.episode_steps

    def seed(self, slot: int, seed: int) -> None:
        self._seeds[slot], self._indices[slot] = seed % 2**64, 0

    def start_next(self) -> Singles:
        self._scenarios = generate(self.task, Stream.TRAINING, self._seeds, self._indices)
        starts = Starts(Stream.TRAINING, self._seeds.view(np.int64), self._indices.copy())
        self._indices += 1
        return self.batch.reset(self._scenarios, self._simulator, starts).copy()

    def final_info(self) -> dict[str, NDArray[Any]]:
        totals = self.batch.totals()
        return {"intrusion_steps": totals.intrusion_steps, "mean_drift_rad": totals.mean_drift_rad}

    def draw(self, slot: int) -> Picture:
        frame = capture(self.batch, slot)
        goal_nm = self._scenarios.goal_nm(slot, self.task.goal_distance_nm)
        return draw(frame, self._scenarios.sector_nm(slot), goal_nm, self.task)


class SectorEnv(Env[Singles, Singles]):
    """One ownship. `task` overrides figures of the task, as in a study's spec.

    `reset(seed=s)` starts scenario 0 of seed s, and each plain `reset()` the next. An episode ends
    by truncation, with its `intrusion_steps` and `mean_drift_rad` in the info.
    """

    metadata = _RENDERING

    def __init__(
        self,
        simulator: Chosen = "lofi",
        task: Task | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._episodes = _Episodes(1, simulator, task, render_mode)
        self.task = self._episodes.task
        self.render_mode = render_mode
        self.observation_space = self.task.observation_space
        self.action_space = self.task.action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        if seed is not None:
            self._episodes.seed(0, seed)
        return self._episodes.start_next()[0], {}

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, Info]:
        observations, rewards = self._episodes.batch.step(refuse_nan(action)[None])
        truncated = self._episodes.over
        final = self._episodes.final_info() if truncated else {}
        info = {name: values.item() for name, values in final.items()}
        return observations[0].copy(), rewards.item(), False, truncated, info

    def render(self) -> Any:
        return self._episodes.draw(0) if self.render_mode else None

    def close(self) -> None:
        self._episodes.batch.close()


class SectorVectorEnv(VectorEnv[Singles, Singles, NDArray[Any]]):
    """`num_envs` environments in one simulator, equal to as many `SectorEnv` in a `SyncVectorEnv`.

    `reset(seed=s)` gives them the seeds s, s + 1, …. All are truncated on the same step.
    `autoreset_mode` says when their next episodes start, as in Gymnasium.
    """

    metadata = _RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        simulator: Chosen = "lofi",
        task: Task | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        if num_envs < 1:
            raise ValueError(f"num_envs should be at least 1, not {num_envs}")
        self._episodes = _Episodes(num_envs, simulator, task, render_mode)
        self.task = self._episodes.task
        self.num_envs = num_envs
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = _RENDERING | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise ValueError("these environments run in lockstep: reset_mask must select them all")
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        if seed is not None:
            if len(seed) != self.num_envs:
                raise ValueError(f"got {len(seed)} seeds for {self.num_envs} environments")
            for slot, own_seed in enumerate(seed):
                if own_seed is not None:
                    self._episodes.seed(slot, own_seed)
        return self._episodes.start_next(), {}

    def step(self, actions: Singles) -> tuple[Singles, NDArray[Any], Flags, Flags, Info]:
        if self._episodes.over:
            if self.autoreset_mode is AutoresetMode.DISABLED:
                raise ResetNeeded("the episodes have ended, and autoreset is disabled: call reset")
            observations, rewards = self._episodes.start_next(), np.zeros(self.num_envs)
        else:
            reused, single_rewards = self._episodes.batch.step(refuse_nan(actions))
            observations, rewards = reused.copy(), single_rewards.astype(np.float64)
        truncated = np.full(self.num_envs, self._episodes.over)
        info: Info = {}
        if self._episodes.over:
            for name, values in self._episodes.final_info().items():
                info |= {name: values, f"_{name}": truncated.copy()}
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                final = np.fromiter(observations, object, self.num_envs)
                info = {"final_obs": final, "final_info": info}
                info |= {f"_{name}": truncated.copy() for name in info}
                observations = self._episodes.start_next()
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    def render(self) -> Any:
        return tuple(map(self._episodes.draw, range(self.num_envs))) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self._episodes.batch.close()
