"""One moment of an episode as a radar picture."""

from math import cos, radians, sin

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from mifi.core.compiled import Floats
from mifi.sector.aircraft import NM_M
from mifi.sector.replay import Frame
from mifi.sector.task import Task

SIDE_PIXELS = 512
_SPEED_VECTOR_SECONDS = 60

BACKGROUND = (10, 18, 26)
SECTOR = (70, 96, 112)
ROUTE = (44, 72, 96)
OWNSHIP = (86, 180, 233)
OBSERVED = (225, 232, 236)
UNOBSERVED = (120, 134, 144)
INTRUDER = (255, 84, 72)

Picture = NDArray[np.uint8]


def draw(frame: Frame, sector_nm: Floats, goal_nm: tuple[float, float], task: Task) -> Picture:
    """An RGB picture centred on the ownship, north up."""
    pixels_per_nm = SIDE_PIXELS / (4.2 * task.circle_radius_nm)

    def at(x_nm: float, y_nm: float) -> tuple[float, float]:
        return (
            SIDE_PIXELS / 2 + (x_nm - frame.x_nm[0]) * pixels_per_nm,
            SIDE_PIXELS / 2 - (y_nm - frame.y_nm[0]) * pixels_per_nm,
        )

    image = Image.new("RGB", (SIDE_PIXELS, SIDE_PIXELS), BACKGROUND)
    pen = ImageDraw.Draw(image)
    pen.polygon([at(*corner) for corner in sector_nm], outline=SECTOR)
    pen.line([at(frame.x_nm[0], frame.y_nm[0]), at(*goal_nm)], ROUTE)

    colours = dict.fromkeys(frame.observed, OBSERVED) | dict.fromkeys(frame.intruders, INTRUDER)
    colours[0] = OWNSHIP
    for i in reversed(range(len(frame.x_nm))):
        x_nm, y_nm, colour = frame.x_nm[i], frame.y_nm[i], colours.get(i, UNOBSERVED)
        track_rad = radians(frame.track_deg[i])
        ahead_nm = frame.speed_mps[i] * _SPEED_VECTOR_SECONDS / NM_M
        tip = at(x_nm + ahead_nm * sin(track_rad), y_nm + ahead_nm * cos(track_rad))
        pen.line([at(x_nm, y_nm), tip], colour)
        pen.circle(at(x_nm, y_nm), 3, fill=colour)
        if i > 0:
            pen.circle(at(x_nm, y_nm), task.separation_nm * pixels_per_nm, outline=colour)
    return np.array(image)
