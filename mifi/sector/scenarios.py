"""Scenarios: a sector and its traffic, each a function of (stream, seed, index) alone.

Positions are in NM east (x) and north (y) of the sector's centre; tracks run clockwise from north.
"""

from dataclasses import dataclass
from math import atan2, cos, log, sin, sqrt, tau

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.core.streams import GOLDEN_GAMMA, episode_keys, scramble
from mifi.core.streams import Stream as Stream
from mifi.sector.task import Task

MAX_CORNERS = 128
"""Far more than the largest accepted `min_area_nm2` needs, which is about 20."""

Counter = NDArray[np.uint64]


@dataclass(frozen=True)
class Scenarios:
    """Row i is scenario i. Its first `aircraft[i]` columns are in use; column 0 is the ownship."""

    aircraft: Ints
    x_nm: Floats
    y_nm: Floats
    track_rad: Floats
    speed_mps: Floats
    corners: Ints
    corners_nm: Floats
    """(scenarios, MAX_CORNERS, 2)"""

    def __len__(self) -> int:
        return len(self.aircraft)

    def sector_nm(self, scenario: int) -> Floats:
        """The corners (x, y) of one sector, anticlockwise."""
        return self.corners_nm[scenario, : self.corners[scenario]]

    def goal_nm(self, scenario: int, distance_nm: float) -> tuple[float, float]:
        """Where to draw one ownship's goal."""
        track_rad = self.track_rad[scenario, 0]
        return (
            self.x_nm[scenario, 0] + distance_nm * sin(track_rad),
            self.y_nm[scenario, 0] + distance_nm * cos(track_rad),
        )


def generate(task: Task, stream: Stream, seeds: ArrayLike, indices: ArrayLike) -> Scenarios:
    """One scenario for each seed and index, which broadcast against each other."""
    keys = episode_keys(stream, seeds, indices)
    size = len(keys)
    aircraft, corners = np.zeros((2, size), np.int64)
    corners_nm = np.zeros((size, MAX_CORNERS, 2))
    starts = np.zeros((4, size, task.most_aircraft))
    _draw_scenarios(
        keys,
        float(task.circle_radius_nm),
        float(task.min_area_nm2),
        float(task.density_per_nm2),
        float(task.density_std_per_nm2),
        task.fewest_aircraft,
        task.spawn == "inside",
        float(task.start_clearance_nm),
        np.empty((3, MAX_CORNERS + 1)),
        corners,
        corners_nm,
        aircraft,
        starts,
    )
    x_nm, y_nm, track_rad, speed_share = starts
    drawn_mps = task.min_speed_mps + speed_share * (task.max_speed_mps - task.min_speed_mps)
    speed_mps = np.minimum(drawn_mps, task.speed_cap_mps)
    return Scenarios(aircraft, x_nm, y_nm, track_rad, speed_mps, corners, corners_nm)


_scramble = subroutine(scramble)


@subroutine
def uniform(counters: Counter, scenario: int) -> float:
    """The scenario's next number in [0, 1)."""
    counters[scenario] += GOLDEN_GAMMA
    return float(_scramble(counters[scenario]) >> np.uint64(11)) * 2.0**-53


@subroutine
def draw_sector(
    counters: Counter,
    scenario: int,
    radius_nm: float,
    min_area_nm2: float,
    angles: Floats,
    corners_nm: Floats,
) -> int:
    """Add corners, kept in order of angle, until the polygon is large enough; return how many."""
    count, area_nm2 = 0, 0.0
    while area_nm2 < min_area_nm2 and count < MAX_CORNERS:
        angle = tau * uniform(counters, scenario)
        place = count
        while place > 0 and angles[place - 1] > angle:
            angles[place] = angles[place - 1]
            place -= 1
        angles[place] = angle
        count += 1
        angles[count] = angles[0] + tau
        area_nm2 = 0.0
        for corner in range(count):
            area_nm2 += 0.5 * radius_nm * radius_nm * sin(angles[corner + 1] - angles[corner])
    for corner in range(count):
        corners_nm[corner, 0] = radius_nm * cos(angles[corner])
        corners_nm[corner, 1] = radius_nm * sin(angles[corner])
    return count


@subroutine
def _locate(running_total: Floats, count: int, value: float) -> tuple[int, float]:
    """Which of `count` parts `value` falls in, and how far through it."""
    part = 0
    while part < count - 1 and running_total[part + 1] <= value:
        part += 1
    return part, (value - running_total[part]) / (running_total[part + 1] - running_total[part])


@subroutine
def _along_edge(corners_nm: Floats, count: int, edge: int, share: float) -> tuple[float, float]:
    end = edge + 1 if edge + 1 < count else 0
    return (
        corners_nm[edge, 0] + share * (corners_nm[end, 0] - corners_nm[edge, 0]),
        corners_nm[edge, 1] + share * (corners_nm[end, 1] - corners_nm[edge, 1]),
    )


@subroutine
def _measure(corners_nm: Floats, count: int, length_nm: Floats, area_nm2: Floats) -> None:
    """Running totals, edge by edge, of length and of the triangle from corner 0 to that edge."""
    length_nm[0] = area_nm2[0] = 0.0
    for edge in range(count):
        end = edge + 1 if edge + 1 < count else 0
        x, y = corners_nm[edge, 0] - corners_nm[0, 0], corners_nm[edge, 1] - corners_nm[0, 1]
        dx, dy = corners_nm[end, 0] - corners_nm[edge, 0], corners_nm[end, 1] - corners_nm[edge, 1]
        length_nm[edge + 1] = length_nm[edge] + sqrt(dx * dx + dy * dy)
        area_nm2[edge + 1] = area_nm2[edge] + 0.5 * (x * dy - y * dx)


@kernel
def _draw_scenarios(
    counters: Counter,
    radius_nm: float,
    min_area_nm2: float,
    density_per_nm2: float,
    density_std_per_nm2: float,
    fewest_aircraft: int,
    inside: bool,
    clearance_nm: float,
    scratch: Floats,
    corners: Ints,
    corners_nm: Floats,
    aircraft: Ints,
    starts: Floats,
) -> None:
    """Fill the last four arrays. `starts` takes x, y, track and a uniform draw for the speed."""
    angles, length_nm, area_nm2 = scratch[0], scratch[1], scratch[2]
    for i in range(len(counters)):
        sector = corners_nm[i]
        edges = corners[i] = draw_sector(counters, i, radius_nm, min_area_nm2, angles, sector)
        _measure(sector, edges, length_nm, area_nm2)
        perimeter_nm = length_nm[edges]

        normal = sqrt(-2 * log(1 - uniform(counters, i))) * cos(tau * uniform(counters, i))
        count = round(area_nm2[edges] * (density_per_nm2 + density_std_per_nm2 * normal))
        aircraft[i] = min(max(count, fewest_aircraft), starts.shape[2])

        placed = 0
        while placed < aircraft[i]:
            totals = area_nm2 if inside else length_nm
            edge, share = _locate(totals, edges, totals[edges] * uniform(counters, i))
            x, y = _along_edge(sector, edges, edge, share)
            own_edge_nm = length_nm[edge + 1] - length_nm[edge]
            if inside:
                # Uniform in the triangle between corner 0 and this edge.
                reach = sqrt(uniform(counters, i))
                x = sector[0, 0] + reach * (x - sector[0, 0])
                y = sector[0, 1] + reach * (y - sector[0, 1])
                own_edge_nm = 0.0
            dx, dy = x - starts[0, i, 0], y - starts[1, i, 0]
            if placed > 0 and dx * dx + dy * dy < clearance_nm * clearance_nm:
                continue  # Task's limits let over a quarter of the draws pass.

            along_nm = (perimeter_nm - own_edge_nm) * uniform(counters, i)
            if along_nm >= length_nm[edge]:
                along_nm += own_edge_nm
            edge, share = _locate(length_nm, edges, along_nm)
            waypoint_x, waypoint_y = _along_edge(sector, edges, edge, share)
            starts[0, i, placed] = x
            starts[1, i, placed] = y
            starts[2, i, placed] = atan2(waypoint_x - x, waypoint_y - y)
            starts[3, i, placed] = uniform(counters, i)
            placed += 1
