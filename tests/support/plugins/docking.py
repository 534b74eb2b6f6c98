"""A user's batched task: steer a boat along a line to its dock, and stop the episode there."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from mifi.core.batch import Batch, Step
from mifi.core.metrics import Metric
from mifi.core.registry import register_task
from mifi.core.spaces import Spaces
from mifi.core.task import BaseTask

LAG = {"instant": 0.0, "sluggish": 0.5}


@register_task
class Docking(BaseTask):
    name: Literal["docking"] = "docking"
    time_limit: int = Field(30, ge=1)
    dock_width: float = Field(0.1, gt=0)

    def check_simulator(self, simulator):
        if simulator.name not in LAG:
            raise ValueError(f"should be instant or sluggish (got {simulator.name!r})")
        return simulator

    def spaces(self, simulator):
        return Spaces(Box(-np.inf, np.inf, (2,)), Box(-1, 1, (1,)))

    def episode_metrics(self):
        return (Metric("fuel", "Fuel", "l", "lower", "The throttle, summed over an episode."),)

    def make_batch(self, simulator, size):
        lag = simulator.parameters.get("lag", LAG[simulator.name])
        return Boats(self, lag, *np.zeros((4, size)))


@dataclass
class Boats(Batch):
    task: Docking
    lag: float
    position: np.ndarray
    speed: np.ndarray
    fuel: np.ndarray
    steps: np.ndarray

    def reset(self, rows, starts):
        draws = [np.random.default_rng(seed).uniform(-1, 1) for seed in starts.random_seeds()]
        self.position[rows] = draws + 0.3 * np.sign(draws)
        self.speed[rows] = self.fuel[rows] = self.steps[rows] = 0
        return self._observe(rows)

    def step(self, rows, actions):
        throttle = actions[:, 0]
        self.speed[rows] = self.lag * self.speed[rows] + (1 - self.lag) * 0.15 * throttle
        self.position[rows] += self.speed[rows]
        self.fuel[rows] += np.abs(throttle)
        self.steps[rows] += 1
        distance = np.abs(self.position[rows])
        docked, late = distance < self.task.dock_width, self.steps[rows] >= self.task.time_limit
        return Step(self._observe(rows), -distance, terminated=docked, truncated=late)

    def metrics(self, rows):
        return {"fuel": self.fuel[rows]}

    def picture(self, row):
        picture = np.full((16, 128, 3), (20, 60, 120), np.uint8)
        at = int(np.clip(64 + 30 * self.position[row], 2, 125))
        picture[:, 63:65], picture[5:11, at - 2 : at + 3] = (200, 160, 90), 255
        return picture

    def _observe(self, rows):
        return np.stack([self.position[rows], self.speed[rows]], axis=1)
