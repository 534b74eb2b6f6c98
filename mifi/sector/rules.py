"""Action, observation and reward: the rules of the task, the same in every simulator.

The kernels work on one simulator's traffic. `rows[i]` is the place of its scenario i in the batch.
"""

from math import atan2, inf, sqrt

import numpy as np
from numba import uintp
from numpy.typing import NDArray

from mifi.core.compiled import Floats, Ints, Singles, kernel, subroutine
from mifi.sector.aircraft import NM_M
from mifi.sector.earth import compiled_mercator_y_nm, cos_latitude
from mifi.sector.observation import (
    APPROACH_REACH,
    DISTANCE_SCALE_NM,
    MID_SPEED_MPS,
    SPEED_SCALE_MPS,
    STATE_SIZE,
    VELOCITY_SCALE_MPS,
)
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
)

REWARD, INTRUSIONS, DRIFT_RAD = range(3)
"""The columns of a batch's running totals."""
HORIZON_SECONDS = 400.0
"""Closest approach is sought this far ahead."""
URGENCY_SECONDS = 60.0
THREAT_NM_PER_SECOND = 0.025
"""A closest approach that is a second later threatens as one that is so much wider."""


@subroutine
def _clip_action(value: float) -> float:
    if value > 1:
        return 1.0
    if value < -1:
        return -1.0
    return value if value == value else 0.0


@kernel
def command(
    actions: Singles,
    rows: Ints,
    state: Floats,
    first: Ints,
    max_turn_rad: float,
    max_change_mps: float,
    min_speed_mps: float,
    max_speed_mps: float,
    commands: Floats,
) -> None:
    """Turn actions, which are changes from the present track and speed, into commands."""
    for i in range(len(rows)):
        turn_rad = max_turn_rad * _clip_action(actions[rows[i], 0])
        change_mps = max_change_mps * _clip_action(actions[rows[i], 1])
        speed_mps = state[AIRSPEED_MPS, first[i]] + change_mps
        commands[COMMANDED_TRACK_RAD, i] = state[TRACK_RAD, first[i]] + turn_rad
        commands[COMMANDED_SPEED_MPS, i] = min(max(speed_mps, min_speed_mps), max_speed_mps)


@subroutine
def offset_nm(state: Floats, own: int, other: int, on_sphere: bool) -> tuple[float, float]:
    """East and north from one aircraft to another; on the sphere, at their mean latitude."""
    east_nm = state[X_NM, other] - state[X_NM, own]
    if on_sphere:
        east_nm *= cos_latitude(0.5 * (state[Y_NM, other] + state[Y_NM, own]))
    return east_nm, state[Y_NM, other] - state[Y_NM, own]


@subroutine
def closest_square_nm2(east_nm: float, north_nm: float, east_by: float, north_by: float) -> float:
    """The least squared length of an offset that has just changed steadily, by so many NM."""
    opening_nm2 = east_nm * east_by + north_nm * north_by
    if opening_nm2 > 0:
        share = min(opening_nm2 / (east_by * east_by + north_by * north_by), 1.0)
        east_nm, north_nm = east_nm - share * east_by, north_nm - share * north_by
    return east_nm * east_nm + north_nm * north_nm


@kernel
def measure_distances(state: Floats, own: int, on_sphere: bool, distances_nm: Floats) -> None:
    """Fill `distances_nm` for the aircraft that follow `own`."""
    for i in range(len(distances_nm)):
        east_nm, north_nm = offset_nm(state, own, own + 1 + i, on_sphere)
        distances_nm[i] = sqrt(east_nm * east_nm + north_nm * north_nm)


@subroutine
def closest_approach(
    x_nm: float, y_nm: float, x_mps: float, y_mps: float
) -> tuple[float, float, float]:
    """Seconds until an offset that changes steadily is shortest, its length then, and its side.

    The side is the distance at which its line passes, with the sign of its way round.
    """
    x_rate, y_rate = x_mps * (1 / NM_M), y_mps * (1 / NM_M)
    square = x_rate * x_rate + y_rate * y_rate + 1e-12
    seconds = min(max(-(x_nm * x_rate + y_nm * y_rate) / square, 0.0), HORIZON_SECONDS)
    least_nm = sqrt((x_nm + seconds * x_rate) ** 2 + (y_nm + seconds * y_rate) ** 2)
    return seconds, least_nm, (x_nm * y_rate - y_nm * x_rate) / sqrt(square)


@subroutine
def threat_nm(x_nm: float, y_nm: float, x_mps: float, y_mps: float) -> float:
    """The lower, the more another aircraft threatens."""
    seconds, least_nm, _ = closest_approach(x_nm, y_nm, x_mps, y_mps)
    return least_nm + THREAT_NM_PER_SECOND * seconds


@subroutine
def _describe_approach(
    x_nm: float, y_nm: float, x_mps: float, y_mps: float, separation_nm: float, into: Singles
) -> None:
    seconds, least_nm, side_nm = closest_approach(x_nm, y_nm, x_mps, y_mps)
    into[0] = URGENCY_SECONDS / (URGENCY_SECONDS + seconds)
    into[1] = min(max(side_nm / separation_nm, -1.0), 1.0)
    into[2] = max(APPROACH_REACH - least_nm / separation_nm, 0.0)


@subroutine
def _choose_lowest(keys: Floats, limit: float, chosen: Ints) -> None:
    """Count from 1 those below `limit`, lowest first, and fill up with 0. It uses up `keys`.

    A pass for each two needs no branch that depends on the keys, and so beats a sort.
    """
    for rank in range(0, len(chosen), 2):
        least, second, found, runner_up = limit, limit, 0, 0
        for j in range(len(keys)):
            if keys[j] < second:
                second, runner_up = keys[j], j + 1
            if keys[j] < least:
                least, second, found, runner_up = keys[j], least, j + 1, found
        if not runner_up or rank + 1 == len(chosen):
            chosen[rank], chosen[rank + 1 :] = found, 0
            return
        chosen[rank], chosen[rank + 1] = found, runner_up
        keys[found - 1] = keys[runner_up - 1] = inf


@kernel
def observe_and_score(
    rows: Ints,
    state: Floats,
    first: Ints,
    goals_nm: Floats,
    present: NDArray[np.bool_],
    on_sphere: bool,
    separation_nm: float,
    drift_penalty: float,
    intrusion_penalty: float,
    by_threat: bool,
    sight_nm: float,
    masked: bool,
    fine_drift: bool,
    own_size: int,
    place_size: int,
    neighbours: Ints,
    keys: Floats,
    observations: Singles,
    rewards: Singles,
    totals: Floats,
) -> None:
    """Fill `observations` and `rewards`, and add to `totals`.

    reward = −drift_penalty × |drift| − intrusion_penalty × aircraft within separation_nm.
    `neighbours` takes the observed aircraft, counted from the ownship, and 0 for an empty place.
    `keys` is scratch. A `place_size` beyond `STATE_SIZE` makes room for the approach features.
    """
    places, unseen = neighbours.shape[1], sight_nm if by_threat else sight_nm * sight_nm
    for i in range(len(rows)):
        row, own = rows[i], first[i]
        # The ownship's frame: x ahead is (sin, cos) and y to the right is (cos, −sin).
        speed_mps = state[SPEED_MPS, own]
        sin, cos = state[EAST_MPS, own] / speed_mps, state[NORTH_MPS, own] / speed_mps
        chart_y_nm = compiled_mercator_y_nm(state[Y_NM, own]) if on_sphere else state[Y_NM, own]
        east_nm, north_nm = goals_nm[0, i] - state[X_NM, own], goals_nm[1, i] - chart_y_nm
        ahead_nm, left_nm = east_nm * sin + north_nm * cos, north_nm * sin - east_nm * cos
        goal_nm = sqrt(ahead_nm * ahead_nm + left_nm * left_nm)
        observations[row, 0] = ahead_nm / goal_nm
        observations[row, 1] = left_nm / goal_nm
        observations[row, 2] = (state[AIRSPEED_MPS, own] - MID_SPEED_MPS) * (1 / SPEED_SCALE_MPS)
        drift_rad = abs(atan2(left_nm, ahead_nm))
        if fine_drift:
            sin_drift = left_nm / goal_nm
            observations[row, 3] = sin_drift / sqrt(0.02 + 0.5 * abs(sin_drift))
            observations[row, 4] = 2 * drift_rad
        # Its velocity if it flew straight to its goal.
        homing = speed_mps / goal_nm
        homing_east_mps, homing_north_mps = homing * east_nm, homing * north_nm

        # Numba need not wrap an unsigned index around, which lets these loops vectorise.
        start, others, intrusions = uintp(own + 1), uintp(first[i + 1] - own - 1), 0
        for j in range(others):
            east_nm, north_nm = offset_nm(state, own, start + j, on_sphere)
            keys[j] = east_nm * east_nm + north_nm * north_nm
            intrusions += keys[j] < separation_nm * separation_nm
        if by_threat:
            own_east_mps, own_north_mps = state[EAST_MPS, own], state[NORTH_MPS, own]
            for j in range(others):
                east_nm, north_nm = offset_nm(state, own, start + j, on_sphere)
                east_mps, north_mps = state[EAST_MPS, start + j], state[NORTH_MPS, start + j]
                as_flown = east_mps - own_east_mps, north_mps - own_north_mps
                if_homing = east_mps - homing_east_mps, north_mps - homing_north_mps
                keys[j] = min(
                    sqrt(keys[j]),
                    threat_nm(east_nm, north_nm, *as_flown),
                    threat_nm(east_nm, north_nm, *if_homing),
                )
        if masked:
            for j in range(others):
                keys[j] = keys[j] if present[start + j] else inf
        _choose_lowest(keys[:others], unseen, neighbours[row])

        for rank in range(places):
            other, at = own + neighbours[row, rank], own_size + place_size * rank
            if masked:
                observations[row, own_size + place_size * places + rank] = other != own
            if other == own:
                for column in range(at, at + place_size):
                    observations[row, column] = 0
                continue
            east_nm, north_nm = offset_nm(state, own, other, on_sphere)
            x_nm, y_nm = east_nm * sin + north_nm * cos, east_nm * cos - north_nm * sin
            distance_nm = sqrt(east_nm * east_nm + north_nm * north_nm)
            ahead_mps = state[EAST_MPS, other] * sin + state[NORTH_MPS, other] * cos
            right_mps = state[EAST_MPS, other] * cos - state[NORTH_MPS, other] * sin
            observations[row, at] = x_nm * (1 / DISTANCE_SCALE_NM)
            observations[row, at + 1] = y_nm * (1 / DISTANCE_SCALE_NM)
            observations[row, at + 2] = (ahead_mps - speed_mps) * (1 / VELOCITY_SCALE_MPS)
            observations[row, at + 3] = right_mps * (1 / VELOCITY_SCALE_MPS)
            observations[row, at + 4] = ahead_mps / state[SPEED_MPS, other]
            observations[row, at + 5] = right_mps / state[SPEED_MPS, other]
            observations[row, at + 6] = distance_nm * (1 / DISTANCE_SCALE_NM)
            if place_size > STATE_SIZE:
                into = observations[row, at + STATE_SIZE :]
                _describe_approach(
                    x_nm, y_nm, ahead_mps - speed_mps, right_mps, separation_nm, into
                )
                x_mps, y_mps = ahead_mps - homing * ahead_nm, right_mps + homing * left_nm
                _describe_approach(x_nm, y_nm, x_mps, y_mps, separation_nm, into[3:])
                into[6] = max(APPROACH_REACH - distance_nm / separation_nm, 0.0)

        reward = -drift_penalty * drift_rad - intrusion_penalty * intrusions
        rewards[row] = reward
        totals[row, REWARD] += reward
        totals[row, INTRUSIONS] += intrusions
        totals[row, DRIFT_RAD] += drift_rad
