"""Sensor noise. It changes what a policy sees, and nothing that is flown or scored."""

from math import cos, log, sin, sqrt, tau

import numpy as np

from mifi.core.compiled import Floats, Ints, kernel, subroutine
from mifi.core.streams import GOLDEN_GAMMA, Bits, Starts, episode_keys, scramble
from mifi.sector.earth import cos_latitude
from mifi.sector.response import NOISE, POSITION_NOISE_NM, VELOCITY_NOISE_MPS
from mifi.sector.traffic import EAST_MPS, NORTH_MPS, SPEED_MPS, TRACK_RAD, X_NM, Y_NM

_SALT = np.uint64(0x53454E534F525321)
"""Keeps the errors apart from all else that an episode draws."""


def has_noise(response: Floats | None) -> bool:
    """Whether any episode's sensors err, in position or in velocity."""
    return response is not None and bool(response[NOISE].any())


def noise_keys(first_aircraft: Floats, starts: Starts | None) -> Bits:
    """One for each episode: by its start, or else by the state of its first aircraft."""
    if starts:
        return scramble(episode_keys(starts.stream, starts.seeds, starts.indices) ^ _SALT)
    keys = np.full(first_aircraft.shape[1], _SALT)
    for values in first_aircraft[[X_NM, Y_NM, TRACK_RAD]]:
        keys = scramble(keys ^ values.view(np.uint64))
    return keys


def sensed(
    state: Floats,
    aircraft: Ints,
    places: Ints,
    keys: Bits,
    steps: Ints | int,
    response: Floats,
    on_sphere: bool,
    into: Floats,
) -> None:
    """Copy `state`, with errors for these aircraft. The other arguments have an entry for each.

    An error follows from the episode's key, the step and the aircraft's place in its scenario.
    """
    moments = scramble(keys + np.asarray(steps, np.uint64) * np.full(len(keys), GOLDEN_GAMMA))
    counters = 4 * places.astype(np.uint64) + np.arange(1, 5, dtype=np.uint64)[:, None]
    shares = ((scramble(moments + counters * GOLDEN_GAMMA) >> np.uint64(11)) + 0.5) / 2**53
    into[:] = state
    _blur(into, aircraft, shares, response, on_sphere)


@subroutine
def _normal_pair(share: float, other_share: float, deviation: float) -> tuple[float, float]:
    """By the Box-Muller transform."""
    radius = deviation * sqrt(-2 * log(share))
    return radius * sin(tau * other_share), radius * cos(tau * other_share)


@kernel
def _blur(state: Floats, aircraft: Ints, shares: Floats, response: Floats, on_sphere: bool) -> None:
    for i in range(len(aircraft)):
        at = aircraft[i]
        east_nm, north_nm = _normal_pair(shares[0, i], shares[1, i], response[POSITION_NOISE_NM, i])
        if on_sphere:
            east_nm /= cos_latitude(state[Y_NM, at])
        state[X_NM, at] += east_nm
        state[Y_NM, at] += north_nm
        east_mps, north_mps = _normal_pair(
            shares[2, i], shares[3, i], response[VELOCITY_NOISE_MPS, i]
        )
        east_mps, north_mps = east_mps + state[EAST_MPS, at], north_mps + state[NORTH_MPS, at]
        state[EAST_MPS, at], state[NORTH_MPS, at] = east_mps, north_mps
        state[SPEED_MPS, at] = sqrt(east_mps * east_mps + north_mps * north_mps)
