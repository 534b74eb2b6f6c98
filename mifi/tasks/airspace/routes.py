"""The shortest way to each goal, round the areas and inside the sector.

Routes turn at waypoints just off the corners. No leg is forbidden: one that crosses an edge, or
squeezes past a corner, only counts as longer. So there is a route from everywhere, even from inside
an area or to a goal that areas enclose. Lengths are on the chart.
"""

from math import atan2, cos, inf, pi, sin, sqrt
from typing import NamedTuple, Self

import numpy as np

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.sector.traffic import X_NM, Y_NM
from mifi.tasks.airspace.layout import HINT_DISTANCES_NM
from mifi.tasks.airspace.polygons import (
    END_X,
    END_Y,
    POLYGON,
    X,
    Y,
    crossing,
    locate,
    members,
    seen_from,
)
from mifi.tasks.airspace.world import World

COST_NM, LENGTH_NM, NEXT, CROSSED = range(4)
"""The columns of what lies beyond a waypoint."""
_GOAL = 0
"""Each flight's waypoint 0 is its goal."""
_TRESPASS_WEIGHT = 3.0
"""A mile on the forbidden side counts as this many more, so routes leave it soon."""
_SQUEEZE_NM = 3.0
"""What passing a corner at half the margin counts as. It grows quickly from there."""


class Routes(NamedTuple):
    """The plans of every flight, and where they lead from its present position."""

    margin_nm: float
    entry_nm: float
    """What a leg's entry into an area, or its exit from the sector, counts as."""
    counts: Ints
    """(rows,): waypoints."""
    waypoints: Floats
    """(rows, most, 2)"""
    beyond: Floats
    """(aircraft, most, 4): the rest of the route from each waypoint."""
    excused: Ints
    """(aircraft,): the set of polygons that its route from the start has to violate."""
    hints: Floats
    """(aircraft, hints, 2): the points at `HINT_DISTANCES_NM` along its route."""
    lengths_nm: Floats
    """(aircraft,)"""

    @classmethod
    def empty(cls, rows: int, places: int, margin_nm: float, entry_nm: float) -> Self:
        aircraft = rows * places
        return cls(
            float(margin_nm),
            float(entry_nm),
            counts=np.zeros(rows, np.int64),
            waypoints=np.zeros((rows, 0, 2)),
            beyond=np.zeros((aircraft, 0, 4)),
            excused=np.zeros(aircraft, np.int64),
            hints=np.zeros((aircraft, len(HINT_DISTANCES_NM), 2)),
            lengths_nm=np.zeros(aircraft),
        )


def most_waypoints(corners: int) -> int:
    """A sharp corner has two, and then there is the goal."""
    return 2 * corners + 1


@subroutine
def _distance(x: float, y: float, to_x: float, to_y: float) -> float:
    return sqrt((to_x - x) * (to_x - x) + (to_y - y) * (to_y - y))


@subroutine
def _leg(
    edges: Floats,
    prices: tuple[float, float],
    violated: int,
    x: float,
    y: float,
    to_x: float,
    to_y: float,
) -> tuple[float, int]:
    """What a straight leg counts as, and the set that it enters. It starts in `violated`."""
    margin_nm, entry_nm = prices
    length_nm = max(_distance(x, y, to_x, to_y), 1e-9)
    along_x, along_y = (to_x - x) / length_nm, (to_y - y) / length_nm
    cost_nm, trespass_nm, entered = length_nm, members(violated) * length_nm, 0
    for edge in range(len(edges)):
        ahead, right = seen_from(x, y, along_x, along_y, edges[edge, X], edges[edge, Y])
        if abs(right) < margin_nm:
            past_nm = max(-ahead, ahead - length_nm, 0.0)
            tightness = max(margin_nm / sqrt(right * right + past_nm * past_nm + 1e-12) - 1, 0.0)
            cost_nm += min(_SQUEEZE_NM * tightness * tightness, 0.4 * entry_nm)
        end_ahead, end_right = seen_from(
            x, y, along_x, along_y, edges[edge, END_X], edges[edge, END_Y]
        )
        at_nm = crossing(ahead, right, end_ahead, end_right)
        if 0 < at_nm < length_nm:
            if right < end_right:
                cost_nm, trespass_nm = cost_nm + entry_nm, trespass_nm + length_nm - at_nm
                entered |= 1 << int(edges[edge, POLYGON])
            else:
                trespass_nm -= length_nm - at_nm
    return cost_nm + _TRESPASS_WEIGHT * max(trespass_nm, 0.0), entered


@subroutine
def _place_waypoints(edges: Floats, margin_nm: float, waypoints: Floats) -> int:
    """Put them off every corner that juts out, but no more than halfway to the next edge."""
    count, first = _GOAL + 1, 0
    for edge in range(len(edges)):
        first = first if edges[edge, POLYGON] == edges[first, POLYGON] else edge
        closes = edge + 1 == len(edges) or edges[edge + 1, POLYGON] != edges[edge, POLYGON]
        after, x, y = first if closes else edge + 1, edges[edge, END_X], edges[edge, END_Y]
        before_rad = atan2(y - edges[edge, Y], x - edges[edge, X])
        after_rad = atan2(edges[after, END_Y] - y, edges[after, END_X] - x)
        turn_rad = (after_rad - before_rad + pi) % (2 * pi) - pi
        parts = 0 if turn_rad <= 0 else 1 if turn_rad <= pi / 2 else 2
        for part in range(parts):
            out_rad = before_rad - pi / 2 + turn_rad * (part + 0.5) / parts
            out_x, out_y = cos(out_rad), sin(out_rad)
            reach_nm = margin_nm / cos(turn_rad / 2 / parts)
            for other in range(len(edges)):
                ahead, right = seen_from(x, y, out_x, out_y, edges[other, X], edges[other, Y])
                end = seen_from(x, y, out_x, out_y, edges[other, END_X], edges[other, END_Y])
                at_nm = crossing(ahead, right, end[0], end[1])
                if at_nm > 1e-6:
                    reach_nm = min(reach_nm, at_nm / 2)
            waypoints[count, X], waypoints[count, Y] = x + reach_nm * out_x, y + reach_nm * out_y
            count += locate(edges, len(edges), waypoints[count, X], waypoints[count, Y])[0] == 0
    return count


@kernel
def plan(world: World, routes: Routes, rows: Ints, legs: Floats, unsettled: Ints) -> None:
    """Find the best route from every waypoint to every goal, by Dijkstra's algorithm.

    `legs` (most, most, 2) and `unsettled` (most,) are scratch.
    """
    prices, clear = (routes.margin_nm, routes.entry_nm), np.int64(0)
    for row in rows:
        edges, points = world.edges[row][: world.edge_counts[row]], routes.waypoints[row]
        count = routes.counts[row] = _place_waypoints(edges, routes.margin_nm, points)
        for one in range(_GOAL + 1, count):
            for other in range(_GOAL + 1, one):
                x, y, to_x, to_y = (
                    points[one, X],
                    points[one, Y],
                    points[other, X],
                    points[other, Y],
                )
                cost_nm, entered = _leg(edges, prices, clear, x, y, to_x, to_y)  # type: ignore[arg-type]
                legs[one, other, 0] = legs[other, one, 0] = cost_nm
                legs[one, other, 1] = legs[other, one, 1] = entered

        for own in range(row * world.places, (row + 1) * world.places):
            if not world.flying[own]:
                continue
            beyond = routes.beyond[own]
            to_x, to_y = world.goals[X_NM, own] * world.x_scales[row], world.goals[Y_NM, own]
            for one in range(_GOAL + 1, count):
                x, y = points[one, X], points[one, Y]
                cost_nm, entered = _leg(edges, prices, clear, x, y, to_x, to_y)  # type: ignore[arg-type]
                beyond[one, COST_NM], beyond[one, CROSSED] = cost_nm, entered
                beyond[one, LENGTH_NM], beyond[one, NEXT] = _distance(x, y, to_x, to_y), _GOAL
                unsettled[one - 1] = one
            for left in range(count - 2, 0, -1):
                least = 0
                for at in range(left + 1):
                    if beyond[unsettled[at], COST_NM] < beyond[unsettled[least], COST_NM]:
                        least = at
                via, unsettled[least] = unsettled[least], unsettled[left]
                for at in range(left):
                    one = unsettled[at]
                    if legs[one, via, 0] + beyond[via, COST_NM] < beyond[one, COST_NM]:
                        beyond[one, COST_NM] = legs[one, via, 0] + beyond[via, COST_NM]
                        beyond[one, CROSSED] = int(legs[one, via, 1]) | int(beyond[via, CROSSED])
                        beyond[one, NEXT] = via
                        beyond[one, LENGTH_NM] = beyond[via, LENGTH_NM] + _distance(
                            points[one, X], points[one, Y], points[via, X], points[via, Y]
                        )


@kernel
def guide(world: World, routes: Routes, rows: Ints, violated: Ints, bounds_nm: Floats) -> None:
    """Find the route of each aircraft that acted. `bounds_nm` (most,) is scratch.

    A row without waypoints has not been planned, and its routes are straight.
    """
    prices = routes.margin_nm, routes.entry_nm
    for row in rows:
        edges, points = world.edges[row][: world.edge_counts[row]], routes.waypoints[row]
        for own in range(row * world.places, (row + 1) * world.places):
            if not world.acted[own]:
                continue
            beyond, count = routes.beyond[own], routes.counts[row]
            x, y = world.state[X_NM, own] * world.x_scales[row], world.state[Y_NM, own]
            points[_GOAL, X] = world.goals[X_NM, own] * world.x_scales[row]
            points[_GOAL, Y] = world.goals[Y_NM, own]
            for one in range(count):
                to_nm = _distance(x, y, points[one, X], points[one, Y])
                bounds_nm[one] = to_nm + beyond[one, COST_NM]

            # A leg counts as no less than its length, so few need to be looked at.
            best, best_nm, crossed = _GOAL, inf, 0
            for _ in range(count):
                one = _GOAL
                for other in range(count):
                    one = other if bounds_nm[other] < bounds_nm[one] else one
                if bounds_nm[one] >= best_nm:
                    break
                cost_nm, entered = _leg(
                    edges, prices, violated[own], x, y, points[one, X], points[one, Y]
                )
                cost_nm, bounds_nm[one] = cost_nm + beyond[one, COST_NM], inf
                if cost_nm < best_nm:
                    best, best_nm = one, cost_nm
                    crossed = violated[own] | entered | int(beyond[one, CROSSED])
            if world.seconds[row] == 0:
                routes.excused[own] = crossed

            leg_nm, passed_nm = _distance(x, y, points[best, X], points[best, Y]), 0.0
            routes.lengths_nm[own] = leg_nm + beyond[best, LENGTH_NM]
            for hint in range(len(HINT_DISTANCES_NM)):
                while best != _GOAL and passed_nm + leg_nm < HINT_DISTANCES_NM[hint]:
                    x, y, best = points[best, X], points[best, Y], int(beyond[best, NEXT])
                    passed_nm += leg_nm
                    leg_nm = _distance(x, y, points[best, X], points[best, Y])
                share = min((HINT_DISTANCES_NM[hint] - passed_nm) / max(leg_nm, 1e-9), 1.0)
                routes.hints[own, hint, X] = x + share * (points[best, X] - x)
                routes.hints[own, hint, Y] = y + share * (points[best, Y] - y)
