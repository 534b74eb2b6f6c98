"""Real BlueSky: its OpenAP performance model and its kinematics fly every aircraft.

A step is BlueSky's `Traffic.update` without the parts that move no aircraft in this task: route
following, conflict detection, ADS-B, turbulence, conditional commands and trails.
"""

from collections.abc import Callable
from functools import partial
from math import degrees

import numpy as np

from mifi.sector.aircraft import EARTH_RADIUS_NM, KNOT_MPS
from mifi.sector.atmosphere import FLIGHT_LEVEL_M
from mifi.sector.simulators.bluesky_fleet import SECOND, Fleet, aero, create_fleet, selected
from mifi.sector.task import Task
from mifi.sector.traffic import (
    AIRSPEED_MPS,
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

ON_SPHERE = True

_DEG_PER_NM = degrees(1 / EARTH_RADIUS_NM)


def start(traffic: Traffic, task: Task) -> Callable[[], None]:
    """Create the traffic in BlueSky, and return a function that flies it for one step."""
    track_deg = np.degrees(traffic.state[TRACK_RAD]) % 360
    fleet = create_fleet(
        latitude_deg=traffic.state[Y_NM] * _DEG_PER_NM,
        longitude_deg=traffic.state[X_NM] * _DEG_PER_NM,
        heading_deg=track_deg,
        true_airspeed_mps=traffic.airspeed_mps,
        altitude_m=task.flight_level * FLIGHT_LEVEL_M,
    )
    if wind := traffic.wind:
        fleet.wind.addpoint(0.0, 0.0, wind.from_deg, wind.speed_kt * KNOT_MPS)
        fleet.hdg[:] = wind.heading_deg(track_deg, traffic.airspeed_mps)
    with selected(fleet):
        fleet.perf.update(SECOND)
    return partial(_fly, fleet, traffic, task)


def _fly(fleet: Fleet, traffic: Traffic, task: Task) -> None:
    # What the HDG and SPD commands set, and what the autopilot makes of them.
    own, altitude_m = traffic.ownships, task.flight_level * FLIGHT_LEVEL_M
    fleet.ap.trk[own] = np.degrees(traffic.commands[COMMANDED_TRACK_RAD])
    fleet.selspd[own] = aero.vtas2cas(traffic.commands[COMMANDED_SPEED_MPS], altitude_m)
    fleet.ap.tas[own] = aero.vcas2tas(fleet.selspd[own], altitude_m)

    with selected(fleet):
        wanted = fleet.aporasas
        for second in range(task.step_seconds):
            # In wind, the heading that holds a track changes with the airspeed.
            if second == 0 or traffic.wind:
                wanted.update()
                wanted.tas, wanted.vs, wanted.alt = fleet.perf.limits(
                    wanted.tas, wanted.vs, wanted.alt, fleet.ax
                )
            # Of OpenAP's limits only acceleration can change in level flight. Where it does not,
            # the limits computed at the start are those of every second.
            if not task.acceleration_is_constant:
                fleet.perf.update(SECOND)
            fleet.update_airspeed()
            fleet.update_groundspeed()
            fleet.update_pos()

    state = traffic.state
    np.divide(fleet.lon, _DEG_PER_NM, out=state[X_NM])
    np.divide(fleet.lat, _DEG_PER_NM, out=state[Y_NM])
    np.radians(fleet.trk, out=state[TRACK_RAD])
    state[EAST_MPS], state[NORTH_MPS], state[SPEED_MPS] = fleet.gseast, fleet.gsnorth, fleet.gs
    if traffic.wind:
        state[AIRSPEED_MPS] = fleet.tas
