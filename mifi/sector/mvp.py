"""BlueSky's Modified Voltage Potential resolver as the ownship's pilot.

BlueSky's own code detects conflicts (`StateBased.detect`), resolves them (`MVP.resolve`) and says
when to resume the route (`resumenav`). This module only lays out the aircraft for it.
"""

from math import degrees
from types import SimpleNamespace
from typing import Any

import numpy as np

from mifi.core.compiled import Floats, Ints, Singles, kernel
from mifi.sector.aircraft import EARTH_RADIUS_NM, NM_M
from mifi.sector.rules import closest_square_nm2, offset_nm
from mifi.sector.simulators.bluesky_fleet import MVP, StateBased, selected
from mifi.sector.steering import actions_towards, goal_bearings_rad
from mifi.sector.task import Task
from mifi.sector.traffic import EAST_MPS, NORTH_MPS, SPEED_MPS, TRACK_RAD, X_NM, Y_NM, Traffic

# BlueSky's default settings.
LOOK_AHEAD_SECONDS = 300.0
MARGIN = 1.05
_ZONE_HEIGHT_M = 304.8

_AIRCRAFT_PER_DETECTION = 32
"""Detection compares every aircraft with every other, so it is given a few pairs at a time."""
_NO_ROUTE = SimpleNamespace(findact=lambda aircraft: -1)


class MvpSteering:
    """Fly the resolution while BlueSky has it active, else to the goal at the starting speed."""

    def __init__(self, traffic: Traffic, task: Task) -> None:
        self._traffic, self._task = traffic, task
        self._cruise_mps = traffic.airspeed_mps[traffic.ownships]
        count = len(traffic.present)
        self._ownship_of = traffic.ownships.repeat(np.diff(traffic.first))
        self._near = np.zeros(count, np.int64)
        self._resolution_mps = np.zeros((2, count))
        """The ground velocity, east and north, that each ownship was last told to fly."""

        # Calling the class would return the process's one resolver, whose state is not ours.
        self._resolver = object.__new__(MVP)
        vars(self._resolver).update(
            swresohoriz=True,
            swresospd=False,
            swresohdg=False,
            swprio=False,
            resofach=MARGIN,
            resofacv=MARGIN,
            resopairs=set(),
            noresoac=np.zeros(count, bool),
            resooffac=np.zeros(count, bool),
            active=np.zeros(count, bool),
        )

    def __call__(self) -> Singles:
        traffic, resolver, own = self._traffic, self._resolver, self._traffic.ownships
        fleet, conflicts = _as_fleet(traffic.state), self._detect()
        if conflicts.confpairs:
            # A conflict at its closest point, or at no distance, divides by zero there.
            with np.errstate(divide="ignore", invalid="ignore"):
                track_deg, speed_mps, _, _ = resolver.resolve(conflicts, fleet, fleet)
            track_rad = np.radians(track_deg)
            velocity_mps = speed_mps * np.stack([np.sin(track_rad), np.cos(track_rad)])
            velocity_mps = np.where(
                np.isfinite(velocity_mps), velocity_mps, traffic.state[[EAST_MPS, NORTH_MPS]]
            )
            resolved = [ownship for ownship, _ in conflicts.confpairs]
            self._resolution_mps[:, resolved] = velocity_mps[:, resolved]
        with selected(fleet):
            resolver.resumenav(conflicts, fleet, fleet)

        east_mps, north_mps = self._resolution_mps[:, own]
        wind_east_mps, wind_north_mps = traffic.wind.velocity_mps if traffic.wind else (0, 0)
        airspeed_mps = np.hypot(east_mps - wind_east_mps, north_mps - wind_north_mps)
        active = resolver.active[own]
        return actions_towards(
            np.where(active, np.arctan2(east_mps, north_mps), goal_bearings_rad(traffic)),
            np.where(active, airspeed_mps, self._cruise_mps),
            traffic,
            self._task,
        )

    def _detect(self) -> SimpleNamespace:
        """The ownships' conflicts, as BlueSky's conflict detection hands them on."""
        traffic, count = self._traffic, len(self._near)
        zone_nm = float(self._task.separation_nm)
        found = _find_near(traffic.state, traffic.first, zone_nm, self._near)
        near = self._near[:found]
        # The ownship goes first: BlueSky's compiled bearings are right only in that order.
        columns = np.column_stack([self._ownship_of[near], near]).ravel()
        zones = np.array([[zone_nm * NM_M], [_ZONE_HEIGHT_M], [LOOK_AHEAD_SECONDS]])

        pairs, figures = [], [np.empty((5, 0))]
        for start in range(0, len(columns), _AIRCRAFT_PER_DETECTION):
            some = columns[start : start + _AIRCRAFT_PER_DETECTION]
            fleet = _as_fleet(traffic.state[:, some])
            # Each pair has an altitude of its own, so that it meets no other pair.
            fleet.alt = np.arange(len(some)) // 2 * 10 * _ZONE_HEIGHT_M
            both_ways, _, _, _, *values = StateBased.detect(
                None, fleet, fleet, *zones.repeat(len(some), axis=1)
            )
            owns = [row for row, (one, _) in enumerate(both_ways) if one % 2 == 0]
            pairs += [tuple(some[list(both_ways[row])].tolist()) for row in owns]
            figures.append(np.array(values)[:, owns])
        bearing_deg, distance_m, _, closest_s, entry_s = np.concatenate(figures, axis=1)
        radius_m, height_m, look_ahead_s = np.broadcast_to(zones, (3, count))
        return SimpleNamespace(
            confpairs=pairs,
            qdr=bearing_deg,
            dist=distance_m,
            tcpa=closest_s,
            tLOS=entry_s,
            rpz=radius_m,
            hpz=height_m,
            dtlookahead=look_ahead_s,
        )


def _as_fleet(state: Floats) -> Any:
    """What BlueSky's three functions read of its traffic. An aircraft's name is its column."""
    count = state.shape[1]
    zeros = np.zeros(count)
    return SimpleNamespace(
        ntraf=count,
        id=range(count),
        id2idx=list,
        lat=state[Y_NM] * degrees(1 / EARTH_RADIUS_NM),
        lon=state[X_NM] * degrees(1 / EARTH_RADIUS_NM),
        trk=np.degrees(state[TRACK_RAD]) % 360,
        gs=state[SPEED_MPS],
        gseast=state[EAST_MPS],
        gsnorth=state[NORTH_MPS],
        alt=zeros,
        selalt=zeros,
        vs=zeros,
        ap=SimpleNamespace(vs=zeros, route=[_NO_ROUTE] * count),
        # BlueSky would cap the ground speed by OpenAP's limits, which are calibrated airspeeds:
        # 163 m/s at most, far below cruise. The task's limits on the action apply instead.
        perf=SimpleNamespace(vmin=0.0, vmax=np.inf, vsmin=0.0, vsmax=0.0),
    )


@kernel
def _find_near(state: Floats, first: Ints, zone_nm: float, near: Ints) -> int:
    """List the aircraft that BlueSky could find in conflict with their ownship; return how many."""
    nm_per_mps, count = LOOK_AHEAD_SECONDS / NM_M, 0
    for i in range(len(first) - 1):
        own = first[i]
        for other in range(own + 1, first[i + 1]):
            east_nm, north_nm = offset_nm(state, own, other, True)  # BlueSky knows no plane
            east_by = (state[EAST_MPS, other] - state[EAST_MPS, own]) * nm_per_mps
            north_by = (state[NORTH_MPS, other] - state[NORTH_MPS, own]) * nm_per_mps
            closest_nm2 = closest_square_nm2(
                east_nm + east_by, north_nm + north_by, east_by, north_by
            )
            if closest_nm2 < (1.001 * zone_nm) ** 2:
                near[count] = other
                count += 1
    return count
