"""BlueSky's motion of an A320 in level flight, compiled."""

from collections.abc import Callable
from functools import partial
from math import cos, radians, sin, tan

from mifi.sector.compiled import Floats, Ints, kernel
from mifi.sector.earth import cos_latitude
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
from mifi.spec.aircraft import BANK_DEG, FLOOR_ACCELERATION_MPS2, NM_M

ON_SPHERE = True

_TURN_ACCELERATION_MPS2 = 9.80665 * tan(radians(BANK_DEG))


def start(traffic: Traffic, task: Task) -> Callable[[], None]:
    task.check_twin_matches()
    return partial(
        _fly, traffic.state, traffic.first, traffic.commands, task.step_seconds, task.speed_cap_mps
    )


@kernel
def _fly(state: Floats, first: Ints, commands: Floats, seconds: int, cap_mps: float) -> None:
    """Each second, in BlueSky's order: speed, track, latitude, longitude."""
    for _ in range(seconds):
        for i in range(len(first) - 1):
            own = first[i]
            change_mps = min(commands[COMMANDED_SPEED_MPS, i], cap_mps) - state[SPEED_MPS, own]
            change_mps = min(max(change_mps, -FLOOR_ACCELERATION_MPS2), FLOOR_ACCELERATION_MPS2)
            speed_mps = state[SPEED_MPS, own] = state[SPEED_MPS, own] + change_mps

            most_rad = _TURN_ACCELERATION_MPS2 / speed_mps
            turn_rad = commands[COMMANDED_TRACK_RAD, i] - state[TRACK_RAD, own]
            state[TRACK_RAD, own] += min(max(turn_rad, -most_rad), most_rad)
            track_rad = state[TRACK_RAD, own]
            state[EAST_MPS, own] = speed_mps * sin(track_rad)
            state[NORTH_MPS, own] = speed_mps * cos(track_rad)
        for aircraft in range(state.shape[1]):
            y_nm = state[Y_NM, aircraft] + state[NORTH_MPS, aircraft] * (1 / NM_M)
            state[Y_NM, aircraft] = y_nm
            state[X_NM, aircraft] += state[EAST_MPS, aircraft] / (NM_M * cos_latitude(y_nm))
