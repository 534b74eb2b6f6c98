"""What aircraft sense and how they move, whoever steers them, 16 at a time.

Both the evolved teams' rollouts and the task's batch are made of these parts.
"""

from mifi.hierarchy.agents import view_of_neighbour, way_to_airport
from mifi.hierarchy.angles import sine_cosine, wrap
from mifi.hierarchy.lanes import WIDTH, Lanes, absolute, inlined, load, sqrt, store, where
from mifi.hierarchy.scenarios import Singles
from mifi.hierarchy.traffic import (
    AIRBORNE,
    AIRPORT,
    COS_YAW,
    DISTANCE,
    NEIGHBOUR,
    PITCH,
    PROGRESS,
    SIN_YAW,
    STEPS,
    YAW,
    X,
    Y,
    Z,
)


@inlined
def begin(state: Singles, airports: Singles, start: Singles, landing_radius: float) -> None:
    """Put the aircraft at `start`, (aircraft, 5)."""
    state[:] = 0
    state[AIRBORNE, : len(airports)] = 1
    into_lanes(airports, state, AIRPORT)
    into_lanes(start, state, X)
    for first in range(0, state.shape[1], WIDTH):
        _move(state, first, 0, landing_radius)


@inlined
def sense_airport(state: Singles, row: int, first: int) -> tuple[Lanes, Lanes]:
    """The yaw and pitch errors, as seen from the position in `row`."""
    east, north, up = _to_airport(state, row, first)
    return way_to_airport(east, north, up, load(state, YAW, first), load(state, PITCH, first))


@inlined
def sense_neighbour(state: Singles, first: int, sight: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The view of the aircraft that `traffic.find_neighbours` has found."""
    east, north = load(state, NEIGHBOUR, first), load(state, NEIGHBOUR + 1, first)
    up = load(state, NEIGHBOUR + 2, first)
    sin_yaw, cos_yaw = load(state, SIN_YAW, first), load(state, COS_YAW, first)
    return view_of_neighbour(east, north, up, sin_yaw, cos_yaw, sight)


@inlined
def turn(state: Singles, first: int, yaw_rad: Lanes, pitch_rad: Lanes) -> None:
    """Change yaw and pitch by this much."""
    store(state, YAW, first, wrap(load(state, YAW, first) + yaw_rad))
    store(state, PITCH, first, wrap(load(state, PITCH, first) + pitch_rad))


@inlined
def advance(state: Singles, first: int, landing_radius: float) -> None:
    """Those in the air fly one unit."""
    airborne = load(state, AIRBORNE, first)
    store(state, STEPS, first, load(state, STEPS, first) + airborne)
    _move(state, first, airborne, landing_radius)


@inlined
def into_lanes(values: Singles, table: Singles, first_row: int) -> None:
    """Write `values` (aircraft, n) to n rows of `table`."""
    for one in range(values.shape[0]):
        for row in range(values.shape[1]):
            table[first_row + row, one] = values[one, row]


@inlined
def _to_airport(state: Singles, row: int, first: int) -> tuple[Lanes, Lanes, Lanes]:
    return (
        load(state, AIRPORT, first) - load(state, row, first),
        load(state, AIRPORT + 1, first) - load(state, row + 1, first),
        load(state, AIRPORT + 2, first) - load(state, row + 2, first),
    )


@inlined
def _move(state: Singles, first: int, speed: Lanes, landing_radius: float) -> None:
    """Equation 3 of the paper, above the ground. Those that come close enough land."""
    sin_yaw, cos_yaw = sine_cosine(load(state, YAW, first))
    sin_pitch, cos_pitch = sine_cosine(load(state, PITCH, first))
    level = absolute(cos_pitch) * speed
    height = load(state, Z, first) + sin_pitch * speed
    store(state, X, first, load(state, X, first) + level * cos_yaw)
    store(state, Y, first, load(state, Y, first) + level * sin_yaw)
    store(state, Z, first, where(height < 0, 0, height))
    store(state, SIN_YAW, first, sin_yaw)
    store(state, COS_YAW, first, cos_yaw)
    east, north, up = _to_airport(state, X, first)
    distance = sqrt(east * east + north * north + up * up)
    store(state, PROGRESS, first, load(state, DISTANCE, first) - distance)
    store(state, DISTANCE, first, distance)
    store(state, AIRBORNE, first, where(landing_radius < distance, load(state, AIRBORNE, first), 0))
