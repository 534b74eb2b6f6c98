"""What a controller would ask of a flight: its time in the sector, and how steadily it steers."""

from math import pi, radians, tau

import numpy as np

from mifi.core.compiled import Floats, Singles
from mifi.core.episodes import Flags
from mifi.sector.scenarios import Scenarios
from mifi.sector.steering import targets_of
from mifi.sector.task import Task
from mifi.sector.traffic import TRACK_RAD, Traffic

OUTSIDE_BELOW_SHARE = 0.1
"""A flight that spends less of its time in the sector has stayed outside."""
_LEAST_TURN_RAD = radians(1)
"""A smaller change is no heading command, and no reversal."""


class ConductMonitor:
    """Call `command` before every step, and `update` after it.

    Angles are measured from the last one that counted, so many small turns add up to one.
    """

    def __init__(self, traffic: Traffic, task: Task, scenarios: Scenarios | None) -> None:
        self._traffic, self._task, self._ownships = traffic, task, traffic.ownships
        self._sectors = None if scenarios is None else _Sectors(scenarios)
        size = len(self._ownships)
        self.heading_commands, self.reversals, self._steps_inside = np.zeros((3, size), np.int64)
        self._steps = 0
        self._commanded_rad = traffic.state[TRACK_RAD, self._ownships]
        self._farthest_rad = self._commanded_rad.copy()
        """The track at the far end of the present turn."""
        self._side = np.zeros(size)
        """Of that turn: 1 is right, −1 is left, and 0 stands until the first."""

    def command(self, actions: Singles) -> None:
        wanted_rad, _ = targets_of(actions, self._traffic, self._task)
        is_new = np.abs(_turn_rad(self._commanded_rad, wanted_rad)) >= _LEAST_TURN_RAD
        self.heading_commands += is_new
        np.copyto(self._commanded_rad, wanted_rad, where=is_new)

    def update(self) -> None:
        track_rad = self._traffic.state[TRACK_RAD, self._ownships]
        turn_rad = _turn_rad(self._farthest_rad, track_rad)
        onward_rad, is_turn = turn_rad * self._side, np.abs(turn_rad) >= _LEAST_TURN_RAD
        self.reversals += is_turn & (onward_rad < 0)
        np.copyto(self._side, np.sign(turn_rad), where=is_turn)
        np.copyto(self._farthest_rad, track_rad, where=is_turn | (onward_rad > 0))
        self._steps += 1
        if self._sectors:
            self._steps_inside += self._sectors.contain(self._traffic.state[:2, self._ownships])

    def sector_share(self) -> Floats:
        """NaN for a flight without a sector."""
        shares = self._steps_inside / self._steps
        return np.where(self._sectors.exist if self._sectors else False, shares, np.nan)


def _turn_rad(from_rad: Floats, to_rad: Floats) -> Floats:
    """The shorter way round. Positive is to the right."""
    return (to_rad - from_rad + pi) % tau - pi


class _Sectors:
    """The edges of each scenario's polygon, padded with edges of no length."""

    def __init__(self, scenarios: Scenarios) -> None:
        self.exist = scenarios.corners >= 3
        places = np.arange(scenarios.corners.max())
        rows, counts = np.arange(len(scenarios))[:, None], scenarios.corners[:, None]
        starts, ends = (np.where(at < counts, at, 0) for at in (places, places + 1))
        self._x_nm, self._y_nm = np.moveaxis(scenarios.corners_nm[rows, starts], 2, 0)
        self._end_x_nm, self._end_y_nm = np.moveaxis(scenarios.corners_nm[rows, ends], 2, 0)

    def contain(self, positions_nm: Floats) -> Flags:
        """A point is inside if a ray due east from it crosses an odd number of edges."""
        x_nm, y_nm = positions_nm[:, :, None]
        northward = self._end_y_nm > y_nm
        to_left = (self._end_x_nm - self._x_nm) * (y_nm - self._y_nm) > (
            self._end_y_nm - self._y_nm
        ) * (x_nm - self._x_nm)
        crossed = ((self._y_nm > y_nm) != northward) & (to_left == northward)
        inside: Flags = crossed.sum(1) % 2 == 1
        return inside
