"""A user's task that flies scenario sets. An episode's reward says which scenario it had."""

from typing import Literal

import numpy as np
from gymnasium.spaces import Box

from mifi.core.batch import Batch, Step
from mifi.core.registry import register_task
from mifi.core.scenario_sets import Fitted
from mifi.core.spaces import Spaces
from mifi.core.task import BaseTask


@register_task
class Courier(BaseTask):
    """One step delivers a parcel, and earns its fee. Drawn parcels earn nothing."""

    name: Literal["courier"] = "courier"
    highest_fee: int = 100

    def spaces(self, simulator):
        return Spaces(Box(0, 1, (1,)), Box(-1, 1, (1,)))

    def fit_scenario(self, written):
        if (fee := written.value["fee"]) < 0:
            raise ValueError("the fee is negative")
        capped = [f"pays {self.highest_fee}, not {fee}"] * (fee > self.highest_fee)
        return Fitted(min(fee, self.highest_fee), capped)

    def make_batch(self, simulator, size):
        return Parcels(self, size)


class Parcels(Batch):
    def __init__(self, task, size):
        self.task, self.fees = task, np.zeros(size)

    def reset(self, rows, starts):
        self.fees[rows] = self.task.given_scenarios(starts) or 0
        return np.zeros(len(rows))

    def step(self, rows, actions):
        return Step(np.zeros(len(rows)), self.fees[rows], terminated=True)
