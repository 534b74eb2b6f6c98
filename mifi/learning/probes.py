"""A study's learner alone, on episodes in which nothing happens: to time it, or to try it."""

from contextlib import closing
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, InstanceOf

from mifi.core.batch import Batch, Step
from mifi.core.simulator import Simulator
from mifi.core.spaces import Singles, Spaces
from mifi.core.streams import Ints, Starts, Stream
from mifi.core.task import BaseTask, TaskDescription
from mifi.spec import BASE_VARIANT, Algorithm, StudySpec

_LEARNING_RATE = 1e-5
"""The cost does not depend on it, and a probe must not diverge."""
_KEPT_STEPS = 30


class _CostlessTask(BaseTask):
    """The spaces of another task, with episodes in which nothing happens."""

    describes_itself = True
    name: str = "costless"
    borrowed: InstanceOf[Spaces] = Field(exclude=True)
    seen: InstanceOf[np.ndarray] | None = Field(exclude=True)
    episode_steps: int

    def spaces(self, simulator: Simulator) -> Spaces:
        return self.borrowed

    def make_batch(self, simulator: Simulator, size: int) -> Batch:
        return _CostlessBatch(self, size)

    def describe(self, simulator: Simulator) -> TaskDescription:
        return replace(super().describe(simulator), episode_steps=self.episode_steps)


class _CostlessBatch(Batch):
    def __init__(self, task: _CostlessTask, size: int) -> None:
        shape = (size, task.borrowed.agents, task.borrowed.observation_size)
        random = np.random.default_rng(0)
        noise = random.random(shape, np.float32)
        seen = noise if task.seen is None else random.permutation(task.seen)
        turns = ceil(len(seen) / size)
        self._in_turn: list[Singles] = list(np.resize(seen, (turns, *shape)))
        self._rewards, self._episode_steps = noise[..., 0], task.episode_steps

    def reset(self, rows: Ints, starts: Starts) -> ArrayLike:
        self._steps_left = self._episode_steps
        # By the episode's number, so that a probe that resumes finds its episodes as they were.
        self._turn = int(starts.indices[0]) // len(rows) * (self._episode_steps + 1)
        return self._observe()

    def step(self, rows: Ints, actions: NDArray[Any]) -> Step:
        self._steps_left -= 1
        self._turn += 1
        return Step(self._observe(), self._rewards, truncated=not self._steps_left)

    def _observe(self) -> Singles:
        return self._in_turn[self._turn % len(self._in_turn)]


def real_observations(spec: StudySpec, episodes: int = 2, steps: int = 0) -> Singles:
    """Samples of the first training episodes, over at most so many steps under random actions."""
    simulator = spec.rungs[0] if any(spec.lofi_percent) else spec.high_fidelity
    with closing(spec.task.open(simulator, episodes)) as environments:
        rows, spaces = np.arange(episodes), environments.spaces
        seen = [environments.reset(rows, Starts(Stream.TRAINING, 0 * rows, rows)).copy()]
        spaces.action.seed(0)
        for step in range(1, steps + 1):
            outcome = environments.step(rows, random_actions(spaces, len(rows)))
            if step % ceil(steps / _KEPT_STEPS) == 0:
                seen.append(outcome.observations.copy())
            if outcome.ended is not None and not len(rows := rows[~outcome.ended]):
                break
        return np.concatenate(seen)


def random_actions(spaces: Spaces, environments: int) -> Singles:
    """One draw, for every agent of each."""
    action = np.ravel(spaces.action.sample()).astype(np.float32)
    return np.tile(action, (environments, spaces.agents, 1))


def probe_of(
    spec: StudySpec,
    algorithm: Algorithm,
    hyperparameters: dict[str, Any],
    shape: tuple[int, int, int],
    seen: Singles | None,
) -> StudySpec:
    """It learns from its first step on. `shape` is (rounds, their length, environments)."""
    rounds, round_length, n_envs = shape
    spaces = spec.task.spaces(spec.high_fidelity)
    task = _CostlessTask(borrowed=spaces, seen=seen, episode_steps=round_length)
    changes: dict[str, float] = {"learning_rate": _LEARNING_RATE}
    changes |= {"learning_starts": 0} if "learning_starts" in hyperparameters else {}
    return StudySpec.model_validate(
        spec.model_dump(include={"engine", "precision"})
        | {
            "algorithms": algorithm,
            "task": task,
            "high_fidelity": "none",
            "eval_every": 0,
            "n_envs": n_envs,
            "total_steps": rounds * round_length * n_envs,
            "hyperparameters": {algorithm: hyperparameters | changes},
        },
        context={BASE_VARIANT: task.describe(Simulator(name="none"))},
    )
