"""Many scenarios side by side in arrays, as they are flown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mifi.core.compiled import Floats, Ints
from mifi.tasks.airspace.polygons import POLYGON, X, Y
from mifi.tasks.airspace.scenario import Scenario, callsign

START_X, START_Y, GOAL_X, GOAL_Y, HEADING_DEG, CALIBRATED_MPS = range(6)
"""The columns of flights."""
CENTRE = (52.0, 4.0)
"""Of every drawn scenario."""


@dataclass(frozen=True)
class Scenarios:
    """Row i is scenario i, padded with zeros. Here x is a longitude and y a latitude."""

    corner_counts: Ints
    corners: Floats
    """(scenarios, corners, 3)"""
    aircraft: Ints
    flights: Floats
    """(scenarios, aircraft, 6)"""

    @classmethod
    def of(cls, scenarios: Sequence[Scenario]) -> Self:
        """Pack at least one."""
        corners = [
            [(x, y, number) for number, polygon in enumerate(each.polygons) for y, x in polygon]
            for each in scenarios
        ]
        flights = [
            [(*one.start[::-1], *one.goal[::-1], one.heading, one.speed) for one in each.agents]
            for each in scenarios
        ]
        return cls(*_padded(corners), *_padded(flights))

    def __len__(self) -> int:
        return len(self.aircraft)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def unpack(self, row: int) -> Scenario:
        """One of them, with the centre, callsigns and kinds of area of a drawn scenario."""
        corners = self.corners[row, : self.corner_counts[row]]
        numbers = corners[:, POLYGON]
        sector, *areas = (corners[numbers == n][:, [Y, X]].tolist() for n in np.unique(numbers))
        agents = [
            {"ac_id": callsign(at), "start": (y, x), "goal": (to_y, to_x)}
            | {"heading": heading, "speed": speed}
            for at, (x, y, to_x, to_y, heading, speed) in enumerate(
                self.flights[row, : self.aircraft[row]].tolist()
            )
        ]
        obstacles = [{"vertices": area} for area in areas]
        return Scenario.model_validate(
            {"center": CENTRE, "sector": sector, "obstacles": obstacles, "agents": agents}
        )


def _padded(tables: Sequence[Sequence[Sequence[float]]]) -> tuple[Ints, Floats]:
    lengths = np.array([len(table) for table in tables], np.int64)
    padded = np.zeros((len(tables), lengths.max(), len(tables[0][0])))
    for row, table in enumerate(tables):
        padded[row, : len(table)] = table
    return lengths, padded
