"""Scenarios laid out in NM east and north of 52° N, 4° E, and a pilot for them."""

from math import atan2, cos, degrees, radians

import numpy as np

from mifi.tasks.airspace.layout import OWN
from mifi.tasks.airspace.scenario import Scenario

SQUARE = [(-60, -60), (60, -60), (60, 60), (-60, 60)]


def point(x_nm, y_nm):
    return 52 + y_nm / 60, 4 + x_nm / 60 / cos(radians(52))


def box(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north)]


def scenario(flights, areas=(), sector=SQUARE):
    """Each flight is (start, goal), and begins by pointing at that."""
    agents = [
        {"ac_id": f"AC{at}", "start": point(*start), "goal": point(*goal), "speed": 150}
        | {"heading": degrees(atan2(goal[0] - start[0], goal[1] - start[1])) % 360}
        for at, (start, goal) in enumerate(flights)
    ]
    obstacles = [{"vertices": [point(*corner) for corner in area]} for area in areas]
    corners = [point(*corner) for corner in sector]
    return Scenario(center=(52, 4), sector=corners, obstacles=obstacles, agents=agents)


# A notch in the sector, areas that overlap, a start inside one, and two meetings.
EVENTFUL = scenario(
    [((-15, 0), (15, 1)), ((14, 2), (-14, -1)), ((-12, 14), (12, 15)), ((1, -1), (-3, -25))],
    [box(-4, -4, 3, 4), [(0, -3), (8, 0), (0, 5), (2, 0)]],
    [(-30, -30), (30, -30), (30, 30), (3, 30), (0, 8), (-3, 30), (-30, 30)],
)


def restless(observations):
    """It weaves along its route, at changing speeds, and heeds all else that it sees a little."""
    turn, length = (
        observations[:, OWN.index(name)] for name in ("turn_to_route_right", "route_length")
    )
    rest = 0.02 * np.cos(observations.astype(float).sum(1) / 20)
    return np.stack([turn + 0.6 * np.sin(50 * length) + rest, 1.5 * np.cos(25 * length)], 1)
