"""One moment of an episode as a radar picture."""

import numpy as np
from PIL import Image, ImageDraw

from mifi.core.compiled import Floats
from mifi.sector.aircraft import NM_M
from mifi.sector.picture import BACKGROUND, INTRUDER, OWNSHIP, ROUTE, SECTOR, SIDE_PIXELS, Picture
from mifi.sector.traffic import EAST_MPS, NORTH_MPS
from mifi.tasks.airspace.episodes import Episodes
from mifi.tasks.airspace.polygons import POLYGON
from mifi.tasks.airspace.rules import GOAL_RADIUS_NM, SEPARATION_NM

AREA = (74, 62, 44)
_MARGIN_NM = 8
_SPEED_VECTOR_SECONDS = 60


def draw(episodes: Episodes, row: int) -> Picture:
    """The whole sector, north up. Two aircraft's rings touch at the separation minimum."""
    world, tally = episodes.world, episodes.tally
    edges = world.edges[row, : world.edge_counts[row]]
    low, high = edges[:, :2].min(0), edges[:, :2].max(0)
    pixels_per_nm = SIDE_PIXELS / ((high - low).max() + 2 * _MARGIN_NM)

    def at(point: Floats) -> tuple[float, float]:
        x, y = (point - (low + high) / 2) * pixels_per_nm
        return SIDE_PIXELS / 2 + x, SIDE_PIXELS / 2 - y

    image = Image.new("RGB", (SIDE_PIXELS, SIDE_PIXELS), BACKGROUND)
    pen = ImageDraw.Draw(image)
    for number in np.unique(edges[:, POLYGON]):
        corners = [at(corner) for corner in edges[edges[:, POLYGON] == number, :2]]
        pen.polygon(corners, AREA if number else None, None if number else SECTOR)

    to_chart = np.array([world.x_scales[row], 1])
    flying = row * world.places + np.flatnonzero(episodes.by_row(world.flying)[row])
    for own in flying:
        goal = at(world.goals[:, own] * to_chart)
        pen.line([at(world.state[:2, own] * to_chart), goal], ROUTE)
        pen.circle(goal, GOAL_RADIUS_NM * pixels_per_nm, outline=SECTOR)
    for own in flying:
        colour = INTRUDER if tally.violated[own] or tally.intruders[own].any() else OWNSHIP
        position = world.state[:2, own] * to_chart
        ahead_nm = world.state[[EAST_MPS, NORTH_MPS], own] * _SPEED_VECTOR_SECONDS / NM_M
        pen.line([at(position), at(position + ahead_nm)], colour)
        pen.circle(at(position), 2, fill=colour)
        pen.circle(at(position), SEPARATION_NM / 2 * pixels_per_nm, outline=colour)
    return np.array(image)
