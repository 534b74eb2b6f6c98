"""The state of a rollout, and who is near whom: pairs, hand-over, groups and violations.

`state` has a row for each name below and a column for each aircraft, padded to whole lanes.
"""

import numpy as np

from mifi.core.compiled import Ints
from mifi.hierarchy.lanes import WIDTH, bits, inlined, load, store, trailing_zeros
from mifi.hierarchy.scenarios import Singles

X, Y, Z, YAW, PITCH, SIN_YAW, COS_YAW = range(7)
AIRPORT, BELIEVED, NEIGHBOUR = 7, 10, 13
"""Three rows each. BELIEVED is the position as LoFi has it; NEIGHBOUR the nearest one's offset."""
NEIGHBOUR_SQUARE, DISTANCE, PROGRESS, AIRBORNE, IN_HIFI = range(16, 21)
FITNESS, GROUP_FITNESS, HIFI_STEPS, STEPS = range(21, 25)
ROWS = 25
OUT_OF_SIGHT = 1e6


@inlined
def flagged(state: Singles, row: int) -> np.uint64:
    """One bit for each aircraft that has a 1 in this row."""
    found = 0
    for first in range(0, state.shape[1], WIDTH):
        found |= bits(load(state, row, first) > 0) << first
    return np.uint64(found)


@inlined
def _without_lowest(members: np.uint64) -> np.uint64:
    return members & (members - np.uint64(1))


@inlined
def _lowest(members: np.uint64) -> int:
    return np.int64(trailing_zeros(members))  # type: ignore[return-value]


@inlined
def _within(state: Singles, row: int, aircraft: int, start: int, reach: float) -> np.uint64:
    """Bits of those, from column `start` on, within `reach` of its position in `row`."""
    x, y, z = state[row, aircraft], state[row + 1, aircraft], state[row + 2, aircraft]
    found = 0
    for first in range(start, state.shape[1], WIDTH):
        east, north = load(state, X, first) - x, load(state, Y, first) - y
        up = load(state, Z, first) - z
        found |= bits(east * east + north * north + up * up < reach * reach) << first
    return np.uint64(found)


@inlined
def find_pairs(state: Singles, reach: float, pairs: Ints) -> int:
    """Fill `pairs` with the airborne aircraft within `reach` of each other, and count them."""
    count, later = 0, flagged(state, AIRBORNE)
    while later:
        one, later = _lowest(later), _without_lowest(later)
        near = _within(state, X, one, one & -WIDTH, reach) & later
        while near:
            pairs[count, 0], pairs[count, 1] = one, _lowest(near)
            count, near = count + 1, _without_lowest(near)
    return count


@inlined
def _square_distance(state: Singles, one: int, other: int) -> float:
    east, north = state[X, other] - state[X, one], state[Y, other] - state[Y, one]
    up = state[Z, other] - state[Z, one]
    square: float = east * east + north * north + up * up
    return square


@inlined
def find_neighbours(state: Singles, pairs: Ints) -> None:
    """Store in `state` each aircraft's offset to its nearest neighbour among `pairs`."""
    for first in range(0, state.shape[1], WIDTH):
        store(state, NEIGHBOUR, first, OUT_OF_SIGHT)
        store(state, NEIGHBOUR_SQUARE, first, OUT_OF_SIGHT)
    for pair in range(len(pairs)):
        square = _square_distance(state, pairs[pair, 0], pairs[pair, 1])
        for side in range(2):
            one, other = pairs[pair, side], pairs[pair, 1 - side]
            if square < state[NEIGHBOUR_SQUARE, one]:
                state[NEIGHBOUR_SQUARE, one] = square
                for axis in range(3):
                    state[NEIGHBOUR + axis, one] = state[axis, other] - state[axis, one]


@inlined
def hand_over_by_belief(state: Singles, reach: float) -> None:
    """Under noise, each aircraft tests the others against where it believes itself to be."""
    airborne = flagged(state, AIRBORNE)
    for one in range(state.shape[1]):
        others = airborne & ~(np.uint64(1) << np.uint64(one))
        near = _within(state, BELIEVED, one, 0, reach) & others
        state[IN_HIFI, one] = state[AIRBORNE, one] if near else 0


@inlined
def find_groups(pairs: Ints, group: Ints) -> None:
    """Label each aircraft in `pairs` with the lowest aircraft of its connected component."""
    for pair in range(len(pairs)):
        for side in range(2):
            group[pairs[pair, side]] = pairs[pair, side]
    settled = False
    while not settled:
        settled = True
        for pair in range(len(pairs)):
            one, other = pairs[pair, 0], pairs[pair, 1]
            if group[one] != group[other]:
                group[one] = group[other] = min(group[one], group[other])
                settled = False


@inlined
def is_violation(state: Singles, one: int, other: int, separation: float) -> bool:
    """Say whether two aircraft are both airborne and closer than `separation`."""
    both_fly = state[AIRBORNE, one] > 0 and state[AIRBORNE, other] > 0
    return bool(both_fly and _square_distance(state, one, other) < separation * separation)


@inlined
def score_groups(state: Singles, group: Ints) -> None:
    """Add each group's progress to its GROUP_FITNESS, and that to its members' FITNESS."""
    members = rest = flagged(state, IN_HIFI)
    while rest:
        one, rest = _lowest(rest), _without_lowest(rest)
        state[GROUP_FITNESS, group[one]] += state[PROGRESS, one]
    while members:
        one, members = _lowest(members), _without_lowest(members)
        state[FITNESS, one] += state[GROUP_FITNESS, group[one]]
