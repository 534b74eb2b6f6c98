"""The reward of a step. It is never positive, and 0 for full speed along a clear route."""

from math import sqrt
from typing import NamedTuple, Self

import numpy as np

from mifi.core.compiled import Floats, Ints, kernel
from mifi.sector.aircraft import NM_M
from mifi.sector.earth import cos_latitude
from mifi.sector.traffic import X_NM, Y_NM
from mifi.tasks.airspace import rules
from mifi.tasks.airspace.observation import View
from mifi.tasks.airspace.polygons import members
from mifi.tasks.airspace.routes import Routes
from mifi.tasks.airspace.scoring import Tally
from mifi.tasks.airspace.task import AirspaceTask
from mifi.tasks.airspace.world import World


class Rewards(NamedTuple):
    """The task's penalties, those that last being for one second, and what each aircraft earned."""

    delay: float
    event: float
    violation: float
    buffer: float
    buffer_nm: float
    timeout: float
    last: Floats
    totals: Floats
    before: Floats
    """(aircraft, 3): x, y and the length of its route as the step began."""

    @classmethod
    def empty(cls, aircraft: int, task: AirspaceTask) -> Self:
        return cls(
            delay=task.delay_penalty / rules.STEP_SECONDS,
            event=float(task.event_penalty),
            violation=task.violation_penalty / rules.STEP_SECONDS,
            buffer=task.buffer_penalty / rules.STEP_SECONDS,
            buffer_nm=float(task.buffer_nm),
            timeout=float(task.timeout_penalty),
            last=np.zeros(aircraft),
            totals=np.zeros(aircraft),
            before=np.zeros((aircraft, 3)),
        )


@kernel
def reward(
    world: World, tally: Tally, routes: Routes, view: View, rewards: Rewards, rows: Ints
) -> None:
    """Reward the step that has just been scored and observed. A start earns nothing."""
    for row in rows:
        for own in range(row * world.places, (row + 1) * world.places):
            x_nm, y_nm, before = world.state[X_NM, own], world.state[Y_NM, own], rewards.before[own]
            by_x, by_y, gained_nm = x_nm - before[0], y_nm - before[1], before[2]
            gained_nm -= routes.lengths_nm[own]
            before[0], before[1], before[2] = x_nm, y_nm, routes.lengths_nm[own]
            seconds, rewards.last[own] = tally.added[own, rules.FLIGHT_SECONDS], 0
            if seconds == 0:
                continue

            # A route's length jumps where another becomes the best, which is no merit or fault.
            on_chart_nm = sqrt((by_x * world.x_scales[row]) ** 2 + by_y**2)
            flown_m = sqrt((by_x * cos_latitude(y_nm)) ** 2 + by_y**2) * NM_M
            gained_m = min(max(gained_nm / on_chart_nm, -1.0), 1.0) * flown_m
            lost = rewards.delay * max(seconds - gained_m / rules.FASTEST_MPS, 0.0)

            charged = ~routes.excused[own]
            events = tally.added[own, rules.INTRUSIONS] + members(tally.entered[own] & charged)
            violating = tally.added[own, rules.INTRUSION_SECONDS]
            violating += seconds if tally.violated[own] & charged else 0
            lost += rewards.event * events + rewards.violation * violating

            spare_nm = max(view.nearest_aircraft_nm[own] - rules.SEPARATION_NM, 0.0)
            depth = max(1 - spare_nm / rewards.buffer_nm, 0.0)
            if view.nearest_edge_nm[own] < view.range_nm:
                depth += max(1 - view.nearest_edge_nm[own] / rewards.buffer_nm, 0.0)
            lost += rewards.buffer * depth * seconds
            if world.flying[own] and world.seconds[row] == rules.TIME_LIMIT_SECONDS:
                lost += rewards.timeout
            rewards.last[own] = -lost
            rewards.totals[own] -= lost
