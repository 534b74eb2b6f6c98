"""The competition's distribution of scenarios, each a function of (stream, seed, index) alone.

They are drawn on a plane, in NM east (x) and north (y) of the centre.
"""

from math import atan2, cos, degrees, inf, pi, radians, sin, sqrt, tau

import numpy as np
from numpy.typing import ArrayLike

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.core.streams import Starts, Stream, episode_keys
from mifi.sector.aircraft import NM_M
from mifi.sector.scenarios import MAX_CORNERS, Counter, draw_sector, uniform
from mifi.tasks.airspace.packing import (
    CALIBRATED_MPS,
    CENTRE,
    GOAL_X,
    GOAL_Y,
    HEADING_DEG,
    START_X,
    START_Y,
    Scenarios,
)
from mifi.tasks.airspace.polygons import (
    POLYGON,
    X,
    Y,
    crossing,
    locate,
    seen_from,
    trace_edges,
)
from mifi.tasks.airspace.scenario import Scenario
from mifi.tasks.airspace.task import AirspaceTask

_CIRCLE_RADIUS_NM = sqrt(23_000 / pi)
_SECTOR_NM2 = 15_000.0
_MOST_AREA_CORNERS = 8
_AREA_TRIES = 100
_FLIGHT_TRIES = 1000
_CLEARANCE_NM = 10.0
_NEAREST_GOAL_NM, _FARTHEST_GOAL_NM = 100_000 / NM_M, 170_000 / NM_M
_START_MPS = 150.0
_DEG_PER_NM = np.array([1 / (60 * cos(radians(CENTRE[0]))), 1 / 60])

Bounds = tuple[float, float, float, float]
"""West, east, south and north."""


def scenarios_at(task: AirspaceTask, starts: Starts) -> Scenarios:
    """Those of the task's set for this stream, or else drawn ones."""
    given = task.given_scenarios(starts)
    if given is None:
        return generate(task, starts.stream, starts.seeds, starts.indices)
    return Scenarios.of(given)


def scenario_at(task: AirspaceTask, stream: Stream, seed: int, index: int) -> Scenario:
    """One of those. That of a set keeps its own callsigns."""
    given = task.given_scenarios(Starts(stream, np.array([seed]), np.array([index])))
    return given[0] if given else generate(task, stream, [seed], [index]).unpack(0)


def generate(task: AirspaceTask, stream: Stream, seeds: ArrayLike, indices: ArrayLike) -> Scenarios:
    """One scenario for each seed and index, which broadcast against each other."""
    keys = episode_keys(stream, seeds, indices)
    size, most = len(keys), MAX_CORNERS + task.areas * _MOST_AREA_CORNERS
    counts, corners = np.zeros(size, np.int64), np.zeros((size, most, 3))
    flights = np.zeros((size, task.aircraft, 6))
    _draw(keys, task.areas, np.empty(most + 1), np.empty((most, 5)), counts, corners, flights)
    corners = corners[:, : counts.max(initial=0)].copy()
    for points in (corners[..., :2], flights[..., :2], flights[..., 2:4]):
        points[:] = points * _DEG_PER_NM + CENTRE[::-1]
    return Scenarios(counts, corners, np.full(size, task.aircraft), flights)


@subroutine
def _between(counters: Counter, i: int, low: float, high: float) -> float:
    return low + (high - low) * uniform(counters, i)


@subroutine
def _draw_area(counters: Counter, i: int, bounds: Bounds, angles: Floats, corners: Floats) -> int:
    """Fill the first of `corners`, and return how many."""
    radius_nm = sqrt((500 + 1000 * uniform(counters, i)) / pi)
    stretch = 1 + 1.5 * uniform(counters, i)
    count = 3 + int((_MOST_AREA_CORNERS - 2) * uniform(counters, i))
    x, y = _between(counters, i, bounds[0], bounds[1]), _between(counters, i, bounds[2], bounds[3])
    # Running sums of exponential gaps, over their total, are sorted uniform numbers.
    total = 0.0
    for corner in range(count + 1):
        total -= np.log(1 - uniform(counters, i))
        angles[corner] = total
    for corner in range(count):
        angle = tau * angles[corner] / total
        reach_nm = radius_nm * (0.6 + 0.8 * uniform(counters, i))
        corners[corner, X] = x + reach_nm * sin(angle)
        corners[corner, Y] = y + reach_nm * cos(angle) * stretch
    return count


@subroutine
def _fits(corners: Floats, count: int, edges: Floats, sector_edges: int) -> bool:
    """Whether a polygon is simple, and inside the sector, which is convex."""
    for at in range(count):
        x, y = corners[at, X], corners[at, Y]
        if locate(edges, sector_edges, x, y)[0]:
            return False
        by_x, by_y = corners[(at + 1) % count, X] - x, corners[(at + 1) % count, Y] - y
        for other in range(at + 2, count if at else count - 1):
            end = (other + 1) % count
            ahead, right = seen_from(x, y, by_x, by_y, corners[other, X], corners[other, Y])
            end_ahead, end_right = seen_from(x, y, by_x, by_y, corners[end, X], corners[end, Y])
            if 0 < crossing(ahead, right, end_ahead, end_right) < by_x * by_x + by_y * by_y:
                return False
    return True


@subroutine
def _has_room(edges: Floats, count: int, clearance_nm: float, x: float, y: float) -> bool:
    violated, nearest_nm = locate(edges, count, x, y)
    return violated == 0 and nearest_nm >= clearance_nm


@kernel
def _draw(
    counters: Counter,
    areas: int,
    angles: Floats,
    edges: Floats,
    counts: Ints,
    all_corners: Floats,
    all_flights: Floats,
) -> None:
    """Fill the last three arrays. `angles` and `edges` are scratch."""
    for i in range(len(counters)):
        corners, flights = all_corners[i], all_flights[i]
        count = sector = draw_sector(counters, i, _CIRCLE_RADIUS_NM, _SECTOR_NM2, angles, corners)
        west, east, south, north = inf, -inf, inf, -inf
        for at in range(sector):
            west, east = min(west, corners[at, X]), max(east, corners[at, X])
            south, north = min(south, corners[at, Y]), max(north, corners[at, Y])
        trace_edges(corners, count, 1.0, edges)

        for _ in range(areas):
            for _ in range(_AREA_TRIES):
                added = _draw_area(counters, i, (west, east, south, north), angles, corners[count:])
                if _fits(corners[count:], added, edges, sector):
                    for at in range(count, count + added):
                        corners[at, POLYGON] = corners[count - 1, POLYGON] + 1
                    count += added
                    break
        counts[i] = count
        trace_edges(corners, count, 1.0, edges)

        placed = failures = 0
        while placed < len(flights):
            x, y = _between(counters, i, west, east), _between(counters, i, south, north)
            to_x, to_y = _between(counters, i, west, east), _between(counters, i, south, north)
            good = _NEAREST_GOAL_NM**2 <= (to_x - x) ** 2 + (to_y - y) ** 2 <= _FARTHEST_GOAL_NM**2
            for other in range(placed):
                apart_nm2 = (flights[other, START_X] - x) ** 2 + (flights[other, START_Y] - y) ** 2
                good &= apart_nm2 >= _CLEARANCE_NM**2
            # A flight that finds no room ignores the areas, and so may start or end in one.
            strict = failures < _FLIGHT_TRIES
            heeded, clearance_nm = (count, _CLEARANCE_NM) if strict else (sector, _CLEARANCE_NM / 2)
            if not (
                good
                and _has_room(edges, heeded, clearance_nm, x, y)
                and _has_room(edges, heeded, clearance_nm, to_x, to_y)
            ):
                failures += 1
                continue
            flights[placed, START_X], flights[placed, START_Y] = x, y
            flights[placed, GOAL_X], flights[placed, GOAL_Y] = to_x, to_y
            flights[placed, HEADING_DEG] = degrees(atan2(to_x - x, to_y - y)) % 360
            flights[placed, CALIBRATED_MPS] = _START_MPS
            placed, failures = placed + 1, 0
