"""BlueSky's motion of an A320 in level flight, compiled."""

from collections.abc import Callable
from functools import partial
from math import radians, tan

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.sector.aircraft import BANK_DEG, FLOOR_ACCELERATION_MPS2, GRAVITY_MPS2, NM_M
from mifi.sector.earth import cos_latitude
from mifi.sector.task import Task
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

ON_SPHERE = True

TURN_ACCELERATION_MPS2 = GRAVITY_MPS2 * tan(radians(BANK_DEG))


def start(traffic: Traffic, task: Task) -> Callable[[], None]:
    """Return a function that flies the traffic for one step, as BlueSky would."""
    task.check_twin_matches()
    return partial(
        _fly, traffic.state, traffic.first, traffic.commands, task.step_seconds, task.speed_cap_mps
    )


@subroutine
def _sin_cos(turn_rad: float) -> tuple[float, float]:
    """By their series: exact to rounding for one second's turn, and much faster than `math`."""
    s = turn_rad * turn_rad
    return (
        turn_rad * (1 + s * (-1 / 6 + s * (1 / 120 - s * (1 / 5040)))),
        1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40_320)))),
    )


@subroutine
def steer_one_second(
    state: Floats, aircraft: int, track_rad: float, speed_mps: float, acceleration_mps2: float
) -> None:
    """Change an aircraft's speed and then its track, as far towards these as it can."""
    change_mps = speed_mps - state[SPEED_MPS, aircraft]
    change_mps = min(max(change_mps, -acceleration_mps2), acceleration_mps2)
    growth = 1 + change_mps / state[SPEED_MPS, aircraft]
    state[SPEED_MPS, aircraft] += change_mps

    most_rad = TURN_ACCELERATION_MPS2 / state[SPEED_MPS, aircraft]
    turn_rad = min(max(track_rad - state[TRACK_RAD, aircraft], -most_rad), most_rad)
    state[TRACK_RAD, aircraft] += turn_rad

    sin, cos = _sin_cos(turn_rad)
    east_mps, north_mps = state[EAST_MPS, aircraft], state[NORTH_MPS, aircraft]
    state[EAST_MPS, aircraft] = growth * (east_mps * cos + north_mps * sin)
    state[NORTH_MPS, aircraft] = growth * (north_mps * cos - east_mps * sin)


@subroutine
def move_one_second(state: Floats, aircraft: int) -> None:
    """Change an aircraft's latitude and then its longitude."""
    y_nm = state[Y_NM, aircraft] + state[NORTH_MPS, aircraft] * (1 / NM_M)
    state[Y_NM, aircraft] = y_nm
    state[X_NM, aircraft] += state[EAST_MPS, aircraft] / (NM_M * cos_latitude(y_nm))


@kernel
def _fly(state: Floats, first: Ints, commands: Floats, seconds: int, cap_mps: float) -> None:
    for _ in range(seconds):
        for i in range(len(first) - 1):
            track_rad = commands[COMMANDED_TRACK_RAD, i]
            speed_mps = min(commands[COMMANDED_SPEED_MPS, i], cap_mps)
            steer_one_second(state, first[i], track_rad, speed_mps, FLOOR_ACCELERATION_MPS2)
        for aircraft in range(state.shape[1]):
            move_one_second(state, aircraft)
