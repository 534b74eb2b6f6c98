"""The competition's scores, sampled at the start and after every second."""

from typing import NamedTuple, Self

import numpy as np

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.sector.aircraft import NM_M
from mifi.sector.earth import cos_latitude
from mifi.sector.traffic import X_NM, Y_NM
from mifi.tasks.airspace import rules
from mifi.tasks.airspace.polygons import SECTOR, locate, members
from mifi.tasks.airspace.world import Flags, World

_CLOSING_NM_PER_SECOND = 2.1 * rules.FASTEST_MPS / NM_M
"""More than any pair can close by."""


class Tally(NamedTuple):
    """Each array is by aircraft."""

    totals: Floats
    """(aircraft, 8): the scores of the episode so far."""
    added: Floats
    """(aircraft, 8): what the last step added to them."""
    violated: Ints
    """The set of the areas that it is in, with the sector if it is outside that."""
    entered: Ints
    """Those that joined that set in the last step."""
    intruders: Flags
    """(aircraft, places): which of its row are too close."""
    samples: Ints
    """For how many of the last step's seconds it flew."""

    @classmethod
    def empty(cls, rows: int, places: int) -> Self:
        aircraft = rows * places
        totals, added = np.zeros((2, aircraft, len(rules.SCORES)))
        violated, entered, samples = np.zeros((3, aircraft), np.int64)
        return cls(totals, added, violated, entered, np.zeros((aircraft, places), bool), samples)


@subroutine
def _square_nm2(x_nm: float, y_nm: float, other_x_nm: float, other_y_nm: float) -> float:
    east_nm = (other_x_nm - x_nm) * cos_latitude(0.5 * (y_nm + other_y_nm))
    return east_nm * east_nm + (other_y_nm - y_nm) * (other_y_nm - y_nm)


@kernel
def score(world: World, tally: Tally, rows: Ints, trails: Floats, moved: bool) -> None:
    """Score the step that left `trails`, and take out the aircraft that arrived in it.

    If nothing has `moved`, the episodes begin: their one sample counts events but no time.
    """
    places, added, weight = world.places, tally.added, 1.0 if moved else 0.0
    for row in rows:
        first, edges, x_scale = row * places, world.edges[row], world.x_scales[row]
        seconds = min(trails.shape[1], rules.TIME_LIMIT_SECONDS - world.seconds[row])
        world.seconds[row] += seconds if moved else 0

        for own in range(first, first + places):
            tally.samples[own] = tally.entered[own] = 0
            for column in range(added.shape[1]):
                added[own, column] = 0
            # Nothing is entered or left within `clear_nm` of where the edges were last looked at.
            looked_x = looked_y = clear_nm = 0.0
            for second in range(seconds if moved else 1):
                if not world.flying[own]:
                    break
                x_nm, y_nm = trails[own, second, X_NM], trails[own, second, Y_NM]
                world.state[X_NM, own], world.state[Y_NM, own] = x_nm, y_nm
                tally.samples[own] += 1
                if (x_nm * x_scale - looked_x) ** 2 + (y_nm - looked_y) ** 2 >= clear_nm**2:
                    looked_x, looked_y = x_nm * x_scale, y_nm
                    violated, clear_nm = locate(edges, world.edge_counts[row], looked_x, looked_y)
                    entered = violated & ~tally.violated[own]
                    tally.violated[own] = violated
                    tally.entered[own] |= entered
                    added[own, rules.AREA_ENTRIES] += members(entered & ~SECTOR)
                    added[own, rules.EXITS] += entered & SECTOR
                added[own, rules.FLIGHT_SECONDS] += weight
                added[own, rules.AREA_SECONDS] += weight if tally.violated[own] > SECTOR else 0
                added[own, rules.OUTSIDE_SECONDS] += weight * (tally.violated[own] & SECTOR)
                goal_nm2 = _square_nm2(x_nm, y_nm, world.goals[X_NM, own], world.goals[Y_NM, own])
                # One that starts at its goal leaves after the first second.
                if goal_nm2 < rules.GOAL_RADIUS_NM**2 or tally.totals[own, rules.REACHED]:
                    added[own, rules.REACHED] = 1 - tally.totals[own, rules.REACHED]
                    world.flying[own] = not moved

        for own in range(first, first + places):
            for other in range(first, own):
                shared = min(tally.samples[own], tally.samples[other])
                was_close = shared > 0 and tally.intruders[own, other - first]
                for second in range(shared):
                    square_nm2 = _square_nm2(
                        trails[own, second, X_NM],
                        trails[own, second, Y_NM],
                        trails[other, second, X_NM],
                        trails[other, second, Y_NM],
                    )
                    close = square_nm2 < rules.SEPARATION_NM**2
                    if close:
                        for either in (own, other):
                            added[either, rules.INTRUSIONS] += not was_close
                            added[either, rules.INTRUSION_SECONDS] += weight
                    was_close = close
                    if square_nm2 > (rules.SEPARATION_NM + shared * _CLOSING_NM_PER_SECOND) ** 2:
                        break
                tally.intruders[own, other - first] = was_close
                tally.intruders[other, own - first] = was_close

        for own in range(first, first + places):
            for column in range(added.shape[1]):
                tally.totals[own, column] += added[own, column]
