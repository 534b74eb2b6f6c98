"""Between actions and the tracks and speeds that they ask for."""

from collections.abc import Callable
from math import pi, radians, tau

import numpy as np

from mifi.core.compiled import Floats, Singles
from mifi.sector.aircraft import KNOT_MPS
from mifi.sector.task import Task
from mifi.sector.traffic import TRACK_RAD, Traffic

Steering = Callable[[], Singles]
"""Gives the next actions (scenarios, 2) for the traffic that it was made for."""


def actions_towards(track_rad: Floats, speed_mps: Floats, traffic: Traffic, task: Task) -> Singles:
    """The actions that come nearest to these tracks and airspeeds."""
    own = traffic.ownships
    actions = np.zeros((len(own), 2), np.float32)
    turn_rad = (track_rad - traffic.state[TRACK_RAD, own] + pi) % tau - pi
    actions[:, 0] = _share(np.degrees(turn_rad), task.max_heading_change_deg)
    if task.max_speed_change_kt:
        change_kt = (speed_mps - traffic.airspeed_mps[own]) / KNOT_MPS
        actions[:, 1] = _share(change_kt, task.max_speed_change_kt)
    return actions


def targets_of(actions: Singles, traffic: Traffic, task: Task) -> tuple[Floats, Floats]:
    """The tracks and airspeeds that these actions ask for."""
    own, (turn, change) = traffic.ownships, actions.T.astype(np.float64)
    return (
        traffic.state[TRACK_RAD, own] + turn * radians(task.max_heading_change_deg),
        traffic.airspeed_mps[own] + change * task.max_speed_change_kt * KNOT_MPS,
    )


def goal_bearings_rad(traffic: Traffic) -> Floats:
    """Give the bearing from each ownship to its goal, clockwise from north."""
    east_nm, north_nm = traffic.to_goals_nm()
    bearings_rad: Floats = np.arctan2(east_nm, north_nm)
    return bearings_rad


def _share(change: Floats, most: float) -> Floats:
    return np.clip(change, -most, most) / most
