"""Real BlueSky: its OpenAP performance model and its kinematics fly every aircraft.

A step is BlueSky's `Traffic.update` without the parts that move no aircraft in this task: route
following, conflict detection, ADS-B, turbulence, conditional commands and trails.
"""

from collections.abc import Callable
from math import degrees
from typing import Any

import numpy as np

from mifi.sector.earth import RADIUS_NM
from mifi.sector.simulators.bluesky_fleet import SECOND, aero, create_fleet, selected
from mifi.sector.traffic import (
    COMMANDED_SPEED_MPS,
    COMMANDED_TRACK_RAD,
    EAST_MPS,
    NORTH_MPS,
    SPEED_MPS,
    TRACK_RAD,
    X_NM,
    Y_NM,
    Traffic,
)
from mifi.spec import Task
from mifi.spec.aircraft import FLIGHT_LEVEL_M

ON_SPHERE = True

_DEG_PER_NM = degrees(1 / RADIUS_NM)


def start(traffic: Traffic, task: Task) -> Callable[[], None]:
    state, commands, own = traffic.state, traffic.commands, traffic.first[:-1]
    altitude_m = task.flight_level * FLIGHT_LEVEL_M
    fleet = create_fleet(
        latitude_deg=state[Y_NM] * _DEG_PER_NM,
        longitude_deg=state[X_NM] * _DEG_PER_NM,
        heading_deg=np.degrees(state[TRACK_RAD]) % 360,
        true_airspeed_mps=state[SPEED_MPS],
        altitude_m=altitude_m,
    )
    # Of all that OpenAP recomputes, only the acceleration limit can change in level flight.
    limits_vary = not task.acceleration_is_constant

    def fly() -> None:
        # What the HDG and SPD commands set, and what the autopilot makes of them.
        fleet.ap.trk[own] = np.degrees(commands[COMMANDED_TRACK_RAD])
        fleet.selspd[own] = selected_mps = aero.vtas2cas(commands[COMMANDED_SPEED_MPS], altitude_m)
        fleet.ap.tas[own] = aero.vcas2tas(selected_mps, altitude_m)
        with selected(fleet):
            for second in range(task.step_seconds):
                if second == 0 or limits_vary:
                    _limit_commands(fleet)
                fleet.update_airspeed()
                fleet.update_groundspeed()
                fleet.update_pos()
        np.divide(fleet.lon, _DEG_PER_NM, out=state[X_NM])
        np.divide(fleet.lat, _DEG_PER_NM, out=state[Y_NM])
        np.radians(fleet.trk, out=state[TRACK_RAD])
        state[EAST_MPS], state[NORTH_MPS], state[SPEED_MPS] = fleet.gseast, fleet.gsnorth, fleet.tas

    return fly


def _limit_commands(fleet: Any) -> None:
    """Let OpenAP bound the commanded speed, and the acceleration towards it."""
    wanted = fleet.aporasas
    fleet.perf.update(SECOND)
    wanted.update()
    wanted.tas, wanted.vs, wanted.alt = fleet.perf.limits(
        wanted.tas, wanted.vs, wanted.alt, fleet.ax
    )
