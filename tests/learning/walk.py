"""A small task with everything that the sector lacks, so that the engines are tested on it.

Walkers move on a line. One terminates beyond its ends, and is truncated after a few steps.
"""

from itertools import count
from typing import Literal

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, flatten

from mifi.core.batch import Batch, Step
from mifi.core.metrics import Metric
from mifi.core.registry import register_task
from mifi.core.spaces import Spaces
from mifi.core.task import BaseTask

ACTIONS = {
    "box": Box(np.float32([-2, 0, -1]), np.float32([2, 1, 3])),
    "one": Box(-2, 2, (1,)),
    "discrete": Discrete(3),
    "multi": MultiDiscrete([3, 2]),
    "binary": MultiBinary(2),
}
OBSERVATIONS = {
    "box": Box(-9, 9, (2,)),
    "dict": Dict({"side": Discrete(2), "place": Box(-9, 9, (1, 2))}),
    "set": Dict({"age": Box(-9, 9), "mask": MultiBinary(3), "others": Box(-9, 9, (3, 1))}),
    "image": Box(0, 255, (36, 36, 1), np.uint8),
}
_unrepeatable = count()


@register_task
class Walk(BaseTask):
    default_simulators = ("calm", "windy")
    describes_itself = True

    name: str = "walk"
    actions: Literal[*ACTIONS] = "box"
    observations: Literal[*OBSERVATIONS] = "box"
    agents: int = 1
    """All but the first join late."""
    limit: int = 13
    repeats: bool = True

    def spaces(self, simulator):
        return Spaces(OBSERVATIONS[self.observations], ACTIONS[self.actions], self.agents)

    def episode_metrics(self):
        return (Metric("walkers_lost", better="lower"), Metric("wind"))

    def make_batch(self, simulator, size):
        return Walkers(self, 0.1 if simulator.name == "windy" else 0.0, size)


class Walkers(Batch):
    def __init__(self, task, wind, size):
        self.task, self.wind = task, wind
        self.place, self.age = np.zeros((2, size, task.agents))
        self.there = np.zeros((size, task.agents), bool)
        self.lost = np.zeros(size)

    def reset(self, rows, starts):
        for row, seed in zip(rows, starts.random_seeds(), strict=True):
            seed += 0 if self.task.repeats else next(_unrepeatable)
            self.place[row] = np.random.default_rng(seed).uniform(-0.8, 0.8, self.task.agents)
        self.age[rows] = -np.arange(self.task.agents)
        self.there[rows], self.lost[rows] = self.age[rows] == 0, 0
        return self._observe(rows)

    def present(self, rows):
        return self.there[rows]

    def step(self, rows, actions):
        numbers = actions.reshape(len(rows), self.task.agents, -1)
        there = self.there[rows]
        push = numbers[..., 0] - (self.task.actions in ("discrete", "multi"))
        self.place[rows] += there * (0.2 * push + self.wind)
        self.age[rows] += 1
        off, joined = there & (abs(self.place[rows]) > 1), self.age[rows] == 0
        tired = there & (self.age[rows] >= self.task.limit)
        self.there[rows] = there & ~off & ~tired | joined
        self.lost[rows] += off.sum(1)
        rewards = np.where(there, 1 - abs(self.place[rows]) - 0.01 * numbers[..., -1], 1000)
        return Step(self._observe(rows), rewards, off, tired, joined)

    def metrics(self, rows):
        return {"walkers_lost": self.lost[rows], "wind": np.full(len(rows), self.wind)}

    def _observe(self, rows):
        seen = np.stack([self.place[rows], self.age[rows] / 10], -1).reshape(-1, 2)
        if self.task.observations == "image":
            return np.repeat((seen.clip(-1, 1) * 100 + 128).round(), 36 * 18, axis=1)
        if self.task.observations == "set":  # those of three posts that are near, if any is
            posts = np.array([-0.5, 0, 0.5]) - seen[:, :1]
            return np.column_stack([seen[:, 1], abs(posts) < 0.4, posts])
        if self.task.observations == "dict":
            each = ({"side": int(row[0] > 0), "place": row[None]} for row in seen)
            return np.array([flatten(OBSERVATIONS["dict"], one) for one in each])
        return seen
