"""A user's task with positive rewards, a baseline, and metrics that are awkward in every way."""

from dataclasses import replace
from typing import Literal

import numpy as np
from gymnasium.spaces import Box

from mifi.core.batch import Batch, Step
from mifi.core.metrics import Metric
from mifi.core.registry import register_task
from mifi.core.spaces import Spaces
from mifi.core.task import BaseTask


@register_task
class Orchard(BaseTask):
    """Each step earns the `sun`, less the action's distance from the ripeness."""

    name: Literal["orchard"] = "orchard"

    def spaces(self, simulator):
        return Spaces(Box(0, 1, (1,)), Box(-1, 1, (1,)))

    def episode_metrics(self):
        return (
            Metric("=sun/π", "<i>Sun</i> & $x_{0}$", "%{y}", explanation="The <b>sun</b>."),
            Metric("error", "Error", "m", "lower", "Measured only where the fruit is ripe."),
            Metric("ripe", "Ripe", better="higher", form="share"),
            Metric("frost"),
        )

    def make_batch(self, simulator, size):
        return Trees(simulator.parameters["sun"], size)

    def describe(self, simulator):
        return replace(super().describe(simulator), baselines=("oracle",))

    def evaluate(self, pilot, *where):
        return super().evaluate((lambda seen: seen) if pilot == "oracle" else pilot, *where)


class Trees(Batch):
    def __init__(self, sun, size):
        self.sun = sun
        self.ripeness, self.error, self.steps = np.zeros((3, size))

    def reset(self, rows, starts):
        self.ripeness[rows] = np.where(starts.indices % 4 == 0, 0.25, 0.75)
        self.error[rows] = self.steps[rows] = 0
        return self.ripeness[rows]

    def step(self, rows, actions):
        miss = np.abs(actions[:, 0] - self.ripeness[rows])
        self.error[rows] += miss
        self.steps[rows] += 1
        return Step(self.ripeness[rows], self.sun - miss, truncated=self.steps[rows] == 5)

    def metrics(self, rows):
        ripe = self.ripeness[rows] > 0.5
        return {
            "=sun/π": np.full(len(rows), self.sun),
            "error": np.where(ripe, self.error[rows], np.nan),
            "ripe": ripe,
            "frost": np.full(len(rows), np.nan),
        }
