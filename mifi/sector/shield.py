"""The safety shield: it replaces an action only when that action would soon lose separation."""

from collections.abc import Callable
from math import inf

import numpy as np

from mifi.core.compiled import Singles
from mifi.sector.lookahead import KEEP, LookAhead, Search
from mifi.sector.simulators import SimulatorChoice
from mifi.sector.steering import actions_towards, targets_of
from mifi.sector.task import Task
from mifi.sector.traffic import Traffic

SEARCH = Search(
    seconds=60,
    offsets_deg=(5, 10, 20, 30, 45, 65, 90),
    hold_seconds=(inf,),
    alarm_nm=0,
    buffer_nm=0.5,
    buffer_share=0.2,
    intrusion_cost=1,
    drift_cost=0,
    offset_cost=1,
)
"""Tuned on validation scenarios. It knows nothing of the goal, or of the task's penalties."""


def start_shield(
    traffic: Traffic, task: Task, simulator: SimulatorChoice
) -> Callable[[Singles], Singles]:
    """A function from the pilot's actions, within ±1, to the actions to fly.

    An action is judged as if the track and speed that it asks for were then held.
    """
    look_ahead = LookAhead(SEARCH, traffic, task, simulator)

    def guard(actions: Singles) -> Singles:
        track_rad, speed_mps = targets_of(actions, traffic, task)
        plans = look_ahead.improve(track_rad, inf, speed_mps)
        kept = look_ahead.choices == KEEP
        return np.where(kept[:, None], actions, actions_towards(*plans, traffic, task))

    return guard
