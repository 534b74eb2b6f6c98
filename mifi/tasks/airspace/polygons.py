"""The sector and its areas, as one list of edges on a plane.

Polygon 0 is the sector, and the areas follow. A set of polygons is an integer with a bit for each.
"""

from math import inf, sqrt

from mifi.core.compiled import Floats, subroutine
from mifi.sector.rules import closest_square_nm2

X, Y, POLYGON, END_X, END_Y = range(5)
"""The columns of edges. Corners have the first three, and follow each other round a polygon."""
SECTOR = 1
"""The set that holds only the sector."""


@subroutine
def trace_edges(corners: Floats, count: int, x_scale: float, edges: Floats) -> None:
    """Join the first `count` corners, so that the forbidden side of each edge is on its left."""
    first = 0
    while first < count:
        polygon, end = corners[first, POLYGON], first
        while end < count and corners[end, POLYGON] == polygon:
            end += 1
        area, before = 0.0, end - 1
        for at in range(first, end):
            area += (corners[before, X] - corners[at, X]) * (corners[before, Y] + corners[at, Y])
            before = at
        as_given = (area > 0) == (polygon > 0)
        for place in range(end - first):
            at = first + place if as_given else end - 1 - place
            before = first + place - 1 if place else end - 1
            edges[first + place, X] = edges[before, END_X] = corners[at, X] * x_scale
            edges[first + place, Y] = edges[before, END_Y] = corners[at, Y]
            edges[first + place, POLYGON] = polygon
        first = end


@subroutine
def locate(edges: Floats, count: int, x: float, y: float) -> tuple[int, float]:
    """The polygons that a point is on the forbidden side of, and its distance from any edge."""
    violated, nearest = SECTOR, inf
    for edge in range(count):
        end_x, end_y = edges[edge, END_X] - x, edges[edge, END_Y] - y
        by_x, by_y = edges[edge, END_X] - edges[edge, X], edges[edge, END_Y] - edges[edge, Y]
        nearest = min(nearest, closest_square_nm2(end_x, end_y, by_x, by_y))
        if (edges[edge, Y] > y) != (end_y > 0) and (end_x * by_y > end_y * by_x) == (by_y > 0):
            violated ^= 1 << int(edges[edge, POLYGON])
    return violated, sqrt(nearest)


@subroutine
def seen_from(
    x: float, y: float, along_x: float, along_y: float, point_x: float, point_y: float
) -> tuple[float, float]:
    """How far ahead and to the right a point is, from (x, y) facing along a unit vector."""
    point_x, point_y = point_x - x, point_y - y
    return point_x * along_x + point_y * along_y, point_x * along_y - point_y * along_x


@subroutine
def crossing(ahead: float, right: float, end_ahead: float, end_right: float) -> float:
    """How far ahead an edge crosses the line of sight; negative if behind, or not at all.

    The line enters the forbidden side there if `right < end_right`.
    """
    if (right > 0) == (end_right > 0):
        return -1.0
    return ahead + (end_ahead - ahead) * right / (right - end_right)


@subroutine
def members(polygons: int) -> int:
    """How many a set holds."""
    count = 0
    while polygons:
        polygons &= polygons - 1
        count += 1
    return count
