"""Safety figures, watched from outside a batch so that training does not pay for them."""

from math import isnan, sqrt

import numpy as np
from numpy.typing import NDArray

from mifi.core.compiled import Floats, Ints, kernel
from mifi.sector.earth import cos_latitude
from mifi.sector.rules import closest_square_nm2, offset_nm
from mifi.sector.traffic import X_NM, Y_NM, Traffic


class SafetyMonitor:
    """Call `update` after every step. Between steps, aircraft are taken to fly straight.

    A scenario has a loss of separation exactly when its closest approach is under the minimum.
    """

    def __init__(self, traffic: Traffic, separation_nm: float) -> None:
        self._traffic = traffic
        self._separation_nm = float(separation_nm)
        scenarios = len(traffic.ownships)
        self.losses = np.zeros(scenarios, np.int64)
        """How often an aircraft entered the minimum. One that appears inside it has entered."""
        self._closest_nm2 = np.full(scenarios, np.inf)
        self._flown_nm = np.zeros(scenarios)
        self._direct_nm = np.hypot(*traffic.to_goals_nm())
        self._last_nm = np.full((2, len(traffic.present)), np.nan)
        self._last_nm[:, traffic.ownships] = traffic.state[:2, traffic.ownships]
        self.update()

    def update(self) -> None:
        traffic = self._traffic
        _watch(
            traffic.state,
            traffic.first,
            traffic.present,
            traffic.on_sphere,
            self._separation_nm,
            self._last_nm,
            self.losses,
            self._closest_nm2,
            self._flown_nm,
        )

    def closest_approach_nm(self) -> Floats:
        closest_nm: Floats = np.sqrt(self._closest_nm2)
        return closest_nm

    def extra_distance_nm(self) -> Floats:
        """Distance flown + distance still to the goal − distance to it at the start."""
        extra_nm: Floats = self._flown_nm + np.hypot(*self._traffic.to_goals_nm()) - self._direct_nm
        # To 2 m, which hides the error of BlueSky's own integration. Adding 0 turns −0 into 0.
        return extra_nm.round(3) + 0.0


@kernel
def _watch(
    state: Floats,
    first: Ints,
    present: NDArray[np.bool_],
    on_sphere: bool,
    separation_nm: float,
    last_nm: Floats,
    losses: Ints,
    closest_nm2: Floats,
    flown_nm: Floats,
) -> None:
    """`last_nm` has each ownship's last position, and each other aircraft's last offset from it."""
    minimum_nm2 = separation_nm * separation_nm
    for i in range(len(first) - 1):
        own = first[i]
        east_nm, north_nm = state[X_NM, own] - last_nm[0, own], state[Y_NM, own] - last_nm[1, own]
        if on_sphere:
            east_nm *= cos_latitude(state[Y_NM, own] - 0.5 * north_nm)
        flown_nm[i] += sqrt(east_nm * east_nm + north_nm * north_nm)
        last_nm[0, own], last_nm[1, own] = state[X_NM, own], state[Y_NM, own]

        for other in range(own + 1, first[i + 1]):
            if not present[other]:
                continue
            east_nm, north_nm = offset_nm(state, own, other, on_sphere)
            last_east_nm, last_north_nm = last_nm[0, other], last_nm[1, other]
            last_nm[0, other], last_nm[1, other] = east_nm, north_nm
            if isnan(last_east_nm):
                square_nm2, was_inside = east_nm * east_nm + north_nm * north_nm, False
            else:
                square_nm2 = closest_square_nm2(
                    east_nm, north_nm, east_nm - last_east_nm, north_nm - last_north_nm
                )
                was_inside = last_east_nm**2 + last_north_nm**2 < minimum_nm2
            losses[i] += square_nm2 < minimum_nm2 and not was_inside
            closest_nm2[i] = min(closest_nm2[i], square_nm2)
