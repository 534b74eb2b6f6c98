"""The sphere on which BlueSky and its twin fly.

The sector's centre is at 0° N, 0° E, but in a user's own traffic. A position is kept as
x = R × longitude and y = R × latitude, in NM, so a scenario has the same coordinates on the sphere
as on the plane.
"""

import numpy as np

from mifi.core.compiled import Floats, subroutine
from mifi.sector.aircraft import EARTH_RADIUS_NM


@subroutine
def cos_latitude(y_nm: float) -> float:
    """By its series, which vectorises. Within 2e-11 up to 37°, and 3e-7 up to 85°."""
    s = y_nm * y_nm * (1 / EARTH_RADIUS_NM**2)
    return 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40_320 - s * (1 / 3_628_800)))))


def mercator_y_nm(y_nm: Floats) -> Floats:
    """y on the Mercator chart, where a flight of constant track is a straight line."""
    return EARTH_RADIUS_NM * np.arctanh(np.sin(y_nm / EARTH_RADIUS_NM))


compiled_mercator_y_nm = subroutine(mercator_y_nm)


def latitude_y_nm(chart_y_nm: Floats) -> Floats:
    """The inverse of `mercator_y_nm`."""
    return EARTH_RADIUS_NM * np.arcsin(np.tanh(chart_y_nm / EARTH_RADIUS_NM))


def rhumb_stretch(y_nm: Floats, north_nm: Floats) -> Floats:
    """Length on the Mercator chart per NM flown, on a constant track that gains `north_nm`."""
    # The quotient is 0 / 0 on a parallel, and hardly changes over a hundredth of a mile.
    north_nm = np.where(np.abs(north_nm) < 0.01, 0.01, north_nm)
    return (mercator_y_nm(y_nm + north_nm) - mercator_y_nm(y_nm)) / north_nm
