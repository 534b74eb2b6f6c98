"""Trigonometry on lanes, by polynomials that are good to about 1e-6."""

import math

from mifi.hierarchy.lanes import Lanes, absolute, floor, inlined, where

_TURN = 2 * math.pi
_QUARTER_TURN = math.pi / 2


@inlined
def wrap(angle_rad: Lanes) -> Lanes:
    """Into [−π, π)."""
    return angle_rad - floor(angle_rad * (1 / _TURN) + 0.5) * _TURN


@inlined
def _central_sine(angle_rad: Lanes) -> Lanes:
    """Taylor's series, for [−π/2, π/2]."""
    square = angle_rad * angle_rad
    tail = 1 / 362_880 - square * (1 / 39_916_800)
    return angle_rad * (
        1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * tail)))
    )


@inlined
def sine_cosine(angle_rad: Lanes) -> tuple[Lanes, Lanes]:
    """Of an angle in [−π, π]."""
    from_upright = _QUARTER_TURN - absolute(angle_rad)
    size = _central_sine(_QUARTER_TURN - absolute(from_upright))
    return where(angle_rad < 0, 0 - size, size), _central_sine(from_upright)


@inlined
def arctangent(rise: Lanes, run: Lanes) -> Lanes:
    """As `atan2`, and 0 at the origin.

    atan(r) = π/8 + atan((r − t) / (1 + r·t)) with t = tan(π/8) keeps the series' argument small.
    """
    height, width = absolute(rise), absolute(run)
    steep = width < height
    short, long = where(steep, width, height), where(steep, height, width) + 1e-30
    tangent = math.tan(math.pi / 8)
    ratio = (short - long * tangent) / (long + short * tangent)
    square = ratio * ratio
    tail = -1 / 7 + square * (1 / 9 + square * (-1 / 11 + square * (1 / 13)))
    angle = math.pi / 8 + ratio * (1 + square * (-1 / 3 + square * (1 / 5 + square * tail)))
    angle = where(steep, _QUARTER_TURN - angle, angle)
    angle = where(run < 0, math.pi - angle, angle)
    return where(rise < 0, 0 - angle, angle)
