"""A user's own traffic in flight, at its real latitude.

The simulator flies the ownship. The other aircraft hold their heading and true airspeed from the
time they are created, by formula: BlueSky would limit them to what an A320 can fly.
"""

from dataclasses import replace
from math import cos, radians

import numpy as np

from mifi.core.compiled import Floats
from mifi.sector.aircraft import EARTH_RADIUS_NM, NM_M
from mifi.sector.earth import rhumb_stretch
from mifi.sector.own_traffic import OwnTraffic
from mifi.sector.replay import Frame
from mifi.sector.rules import measure_distances
from mifi.sector.scenarios import Scenarios
from mifi.sector.simulators import SimulatorChoice, load_simulator
from mifi.sector.task import Task
from mifi.sector.traffic import EAST_MPS, NORTH_MPS, SPEED_MPS, TRACK_RAD, X_NM, Y_NM, place_traffic

STAND_IN_NM = 60
"""The least distance of a stand-in: as far as traffic that has left a sector of the usual size."""


class ScriptedTraffic:
    """`traffic` has the user's aircraft, then one stand-in for each that a policy observes.

    On the sphere, x counts from the ownship's first longitude. On the plane, as in a replay, x and
    y count from its first position, and x is to scale at its first latitude.
    """

    def __init__(self, given: OwnTraffic, task: Task, simulator_name: SimulatorChoice) -> None:
        simulator, own = load_simulator(simulator_name), given.aircraft[0]
        self._task, self._on_sphere, self._seconds = task, simulator.on_sphere, 0
        self.origin_deg = own.latitude_deg, own.longitude_deg
        self._count = len(given.aircraft)

        created_s, latitude_deg, longitude_deg, heading_deg, speed_mps = np.array(
            [
                (one.created_s, one.latitude_deg, one.longitude_deg, one.heading_deg, one.speed_mps)
                for one in given.aircraft
            ]
        ).T
        track_rad = np.radians(heading_deg)
        velocity_mps = speed_mps * np.stack([np.sin(track_rad), np.cos(track_rad)])
        created = np.vstack(
            [self._sphere_nm(latitude_deg, longitude_deg), velocity_mps, track_rad, speed_mps]
        )
        self._entry_s = np.maximum(created_s - own.created_s, 0)
        self._entries = _advanced(created, np.maximum(own.created_s - created_s, 0), True)
        if not self._on_sphere:
            self._entries[:2] = self._drawn_nm(self._entries[:2])
        self.first_frames: list[int] = (
            np.ceil(self._entry_s / task.step_seconds).astype(int).tolist()
        )
        corners_deg = np.array(given.sector_deg).reshape(-1, 2).T
        self.sector_nm = self._drawn_nm(self._sphere_nm(*corners_deg)).T

        x, y, track, speed = self._entries[[X_NM, Y_NM, TRACK_RAD, SPEED_MPS], :1, None]
        no_sector = np.zeros(1, np.int64), np.zeros((1, 0, 2))
        alone = Scenarios(np.ones(1, np.int64), x, y, track, speed, *no_sector)
        self._own = place_traffic(alone, np.arange(1), task.goal_distance_nm, self._on_sphere)
        self._fly_own = simulator.start(self._own, task)
        state = np.zeros((6, self._count + task.needed_aircraft))
        self.traffic = replace(
            self._own,
            state=state,
            first=np.array([0, state.shape[1]]),
            present=np.zeros(state.shape[1], bool),
        )
        self._place()

    def fly(self) -> None:
        self._fly_own()
        self._seconds += self._task.step_seconds
        self._place()

    def as_drawn(self, frames: list[Frame]) -> list[Frame]:
        """Without stand-ins. An aircraft that has yet to appear waits where it will."""
        names = "x_nm", "y_nm", "track_deg", "speed_mps"
        values = np.array([[getattr(frame, name) for frame in frames] for name in names])
        shown = np.maximum(np.arange(len(frames))[:, None], self.first_frames)
        values = values[:, shown, np.arange(self._count)]
        if self._on_sphere:
            values[:2] = self._drawn_nm(values[:2])
            values[:2, 0], values[:2, 1:] = values[:2, 0].round(6), values[:2, 1:].round(3)
        return [
            frame.model_copy(update=dict(zip(names, values[:, i].tolist(), strict=True)))
            for i, frame in enumerate(frames)
        ]

    def _place(self) -> None:
        state, present, count = self.traffic.state, self.traffic.present, self._count
        present[:count] = self._entry_s <= self._seconds
        flown_s = np.maximum(self._seconds - self._entry_s, 0)
        state[:, :count] = _advanced(self._entries, flown_s, self._on_sphere)
        state[:, :1] = own = self._own.state

        # A stand-in is behind all real traffic, but no farther than a policy has ever seen.
        distances_nm = np.empty(count - 1)
        measure_distances(state, 0, self._on_sphere, distances_nm)
        farthest_nm = 1.01 * distances_nm[present[1:count]].max(initial=0)
        known_nm = 2 * (self._task.circle_radius_nm + self._task.range_nm)
        behind_nm = max(STAND_IN_NM, min(farthest_nm, known_nm))
        away = own.copy()
        away[[EAST_MPS, NORTH_MPS]] *= -1
        away[TRACK_RAD] += np.pi
        state[:, ~present] = _advanced(away, behind_nm * NM_M / own[SPEED_MPS], self._on_sphere)

    def _sphere_nm(self, latitude_deg: Floats, longitude_deg: Floats) -> Floats:
        east_deg = (longitude_deg - self.origin_deg[1] + 180) % 360 - 180
        return EARTH_RADIUS_NM * np.radians([east_deg, latitude_deg])

    def _drawn_nm(self, sphere_nm: Floats) -> Floats:
        latitude_rad = radians(self.origin_deg[0])
        return np.stack(
            [sphere_nm[0] * cos(latitude_rad), sphere_nm[1] - EARTH_RADIUS_NM * latitude_rad]
        )


def _advanced(state: Floats, seconds: Floats, on_sphere: bool) -> Floats:
    """The state after flying on at a constant track and speed."""
    east_nm, north_nm = state[[EAST_MPS, NORTH_MPS]] * seconds / NM_M
    later = state.copy()
    later[X_NM] += east_nm * rhumb_stretch(state[Y_NM], north_nm) if on_sphere else east_nm
    later[Y_NM] += north_nm
    return later
