"""The aircraft of many scenarios, side by side in flat arrays."""

from dataclasses import dataclass

import numpy as np

from mifi.sector.compiled import Floats, Ints
from mifi.sector.earth import mercator_y_nm, rhumb_stretch
from mifi.sector.scenarios import Scenarios

X_NM, Y_NM, EAST_MPS, NORTH_MPS, TRACK_RAD, SPEED_MPS = range(6)
"""The rows of `Traffic.state`. There is no wind, so track is heading and speed is true airspeed."""

COMMANDED_TRACK_RAD, COMMANDED_SPEED_MPS = range(2)
"""The rows of `Traffic.commands`."""


@dataclass(frozen=True)
class Traffic:
    state: Floats
    """(6, aircraft)"""
    first: Ints
    """Scenario i has the aircraft from `first[i]`, its ownship, up to `first[i + 1]`."""
    commands: Floats
    """(2, scenarios): what each ownship is told to fly."""
    goals_nm: Floats
    """(2, scenarios): x and y of each ownship's goal; on the sphere, on the Mercator chart."""


def place_traffic(
    scenarios: Scenarios, rows: Ints, goal_distance_nm: float, on_sphere: bool
) -> Traffic:
    """The scenarios in `rows`, at their start."""
    aircraft = scenarios.aircraft[rows]
    present = np.arange(scenarios.x_nm.shape[1]) < aircraft[:, None]
    x_nm, y_nm, track_rad, speed_mps = (
        padded[rows][present]
        for padded in (scenarios.x_nm, scenarios.y_nm, scenarios.track_rad, scenarios.speed_mps)
    )
    east, north = np.sin(track_rad), np.cos(track_rad)
    state = np.stack([x_nm, y_nm, speed_mps * east, speed_mps * north, track_rad, speed_mps])
    first = np.concatenate([[0], np.cumsum(aircraft)])

    own = first[:-1]
    start_nm = np.stack([x_nm[own], y_nm[own]])
    route_nm = goal_distance_nm * np.stack([east[own], north[own]])
    if on_sphere:
        route_nm *= rhumb_stretch(start_nm[1], route_nm[1])
        start_nm[1] = mercator_y_nm(start_nm[1])
    return Traffic(state, first, np.stack([track_rad[own], speed_mps[own]]), start_nm + route_nm)
