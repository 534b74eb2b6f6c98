"""Commands take effect at once, on a plane."""

from collections.abc import Callable
from functools import partial
from math import cos, sin

from mifi.core.compiled import Floats, Ints, kernel
from mifi.sector.aircraft import NM_M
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

ON_SPHERE = False


def start(traffic: Traffic, task: Task) -> Callable[[], None]:
    """Return a function that flies the traffic for one step, with instant turns on a plane."""
    return partial(_fly, traffic.state, traffic.first, traffic.commands, task.step_seconds)


@kernel
def _fly(state: Floats, first: Ints, commands: Floats, seconds: int) -> None:
    for i in range(len(first) - 1):
        own = first[i]
        track_rad = state[TRACK_RAD, own] = commands[COMMANDED_TRACK_RAD, i]
        speed_mps = state[SPEED_MPS, own] = commands[COMMANDED_SPEED_MPS, i]
        state[EAST_MPS, own] = speed_mps * sin(track_rad)
        state[NORTH_MPS, own] = speed_mps * cos(track_rad)
    nm_per_mps = seconds / NM_M
    for aircraft in range(state.shape[1]):
        state[X_NM, aircraft] += state[EAST_MPS, aircraft] * nm_per_mps
        state[Y_NM, aircraft] += state[NORTH_MPS, aircraft] * nm_per_mps
