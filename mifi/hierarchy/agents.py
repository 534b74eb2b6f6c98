"""What the agents see and do. Each is a network with one softsign layer and two clipped outputs.

A network's weights are flat. For each hidden unit in turn: its bias, a weight for each input, and
its weights to the yaw and the pitch output.
"""

from mifi.hierarchy.angles import arctangent, wrap
from mifi.hierarchy.lanes import Lanes, absolute, floor, inlined, load, sqrt, where
from mifi.hierarchy.scenarios import Singles

LOFI_INPUTS, LOFI_HIDDEN = 2, 4
HIFI_INPUTS, HIFI_HIDDEN = 6, 8
LOFI_WEIGHTS = LOFI_HIDDEN * (LOFI_INPUTS + 3)
HIFI_WEIGHTS = HIFI_HIDDEN * (HIFI_INPUTS + 3)
MAX_YAW_CHANGE_RAD = 1.0
MAX_PITCH_CHANGE_RAD = 2.0
DISTANCE_BINS = 10


@inlined
def way_to_airport(
    east: Lanes, north: Lanes, up: Lanes, yaw_rad: Lanes, pitch_rad: Lanes
) -> tuple[Lanes, Lanes]:
    """The yaw and pitch errors, from the airport's offset. A LoFi agent sees nothing else."""
    level = sqrt(east * east + north * north)
    return wrap(arctangent(north, east) - yaw_rad), wrap(arctangent(up, level) - pitch_rad)


@inlined
def view_of_neighbour(
    east: Lanes, north: Lanes, up: Lanes, sin_yaw: Lanes, cos_yaw: Lanes, sight: float
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Its offset ahead, to the left and above, and its closeness; all 0 beyond `sight`."""
    distance = sqrt(east * east + north * north + up * up)
    seen = distance < sight
    closeness = where(seen, 1 - floor(distance * (DISTANCE_BINS / sight)) * (1 / DISTANCE_BINS), 0)
    scale = closeness * 2 / (distance + 1e-6)
    ahead, left = east * cos_yaw + north * sin_yaw, north * cos_yaw - east * sin_yaw
    return ahead * scale, left * scale, up * scale, closeness * 2


@inlined
def _clip(value: Lanes) -> Lanes:
    return where(value < -1, -1, where(value < 1, value, 1))


@inlined
def act(weights: Singles, first: int, inputs: tuple[Lanes, ...]) -> tuple[Lanes, Lanes]:
    """The yaw and pitch changes of the aircraft from `first` on. `weights` is (weights, lanes)."""
    yaw = pitch = inputs[0] * 0
    for row in range(0, len(weights), len(inputs) + 3):
        total = load(weights, row, first)
        for at in range(len(inputs)):
            total = total + inputs[at] * load(weights, row + 1 + at, first)
        hidden = total / (1 + absolute(total))
        yaw = yaw + hidden * load(weights, row + len(inputs) + 1, first)
        pitch = pitch + hidden * load(weights, row + len(inputs) + 2, first)
    return _clip(yaw) * MAX_YAW_CHANGE_RAD, _clip(pitch) * MAX_PITCH_CHANGE_RAD
