"""Whoever gives the orders: a policy, or one of the baselines."""

from collections.abc import Callable
from functools import partial
from math import pi, tau

import numpy as np

from mifi.core.compiled import Floats, Ints
from mifi.core.episodes import Policy
from mifi.sector.traffic import TRACK_RAD
from mifi.tasks.airspace.episodes import Episodes
from mifi.tasks.airspace.rules import FULL_TURN_DEG
from mifi.tasks.airspace.task import BASELINES

Pilot = Policy | str
"""A policy, or the name of a baseline."""
Steering = Callable[[Ints], Floats]
"""Gives the next orders (rows, places, 2) for some rows of the episodes that it was made for."""


def steering_of(pilot: Pilot, episodes: Episodes) -> Steering:
    """Make it once the episodes have begun."""
    if not isinstance(pilot, str):
        return partial(_ask, pilot, episodes)
    if pilot not in BASELINES:
        raise ValueError(f"unknown baseline {pilot!r}; choose from {', '.join(BASELINES)}")
    return partial(_fly_straight if pilot == "straight" else _follow_routes, episodes)


def _ask(policy: Policy, episodes: Episodes, rows: Ints) -> Floats:
    flying = episodes.flying(rows)
    actions = np.zeros((*flying.shape, 2), np.float32)
    actions[flying] = policy(episodes.observations(rows)[flying])
    return episodes.orders_for(rows, actions)


def _fly_straight(episodes: Episodes, rows: Ints) -> Floats:
    return np.zeros((len(rows), episodes.world.places, 2))


def _follow_routes(episodes: Episodes, rows: Ints) -> Floats:
    east, north = np.moveaxis(episodes.by_row(episodes.view.intents)[rows], 2, 0)
    track_rad = episodes.by_row(episodes.world.state[TRACK_RAD])[rows]
    turn_deg = np.degrees((np.arctan2(east, north) - track_rad + pi) % tau - pi)
    return np.stack([np.clip(turn_deg / FULL_TURN_DEG, -1, 1), np.ones_like(turn_deg)], 2)
