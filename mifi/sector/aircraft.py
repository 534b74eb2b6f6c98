"""The A320's flight envelope as BlueSky's OpenAP model has it. Tests compare the two."""

from math import degrees

from mifi.sector.atmosphere import (
    air_at,
    calibrated_airspeed_mps,
    sound_speed_mps,
    true_airspeed_mps,
)

NM_M = 1852.0
KNOT_MPS = 0.514444
EARTH_RADIUS_NM = 6_371_000 / NM_M
DEG_PER_NM = degrees(1 / EARTH_RADIUS_NM)
CEILING_FLIGHT_LEVEL = 360
"""The last whole thousand feet under the ceiling of 11,060 m, to which BlueSky would descend."""

MAX_MACH = 0.80
MIN_CALIBRATED_MPS = 67.0
MAX_CALIBRATED_MPS = 163.0
BANK_DEG = 25.0
GRAVITY_MPS2 = 9.80665

FLOOR_ACCELERATION_MPS2 = 0.5
"""OpenAP lets an aircraft change speed at this rate, however little thrust it has to spare."""
NO_SPARE_THRUST_FLIGHT_LEVEL = 280
NO_SPARE_THRUST_MPS = 198
"""From that level up, or from this true airspeed up, the A320 accelerates at the floor rate."""

_MASS_KG = 60_300
_WING_M2 = 124
_ZERO_LIFT_DRAG, _INDUCED_DRAG = 0.018, 0.039
_TOP_OF_CLIMB_THRUST_N = 200 * 4.448 + 0.2 * 2 * 117_900


def speed_limits_mps(flight_level: float) -> tuple[float, float]:
    """Lowest and highest true airspeed."""
    mach_limit_mps = MAX_MACH * sound_speed_mps(flight_level)
    return (
        true_airspeed_mps(MIN_CALIBRATED_MPS, flight_level),
        min(true_airspeed_mps(MAX_CALIBRATED_MPS, flight_level), mach_limit_mps),
    )


def low_level_acceleration_mps2(true_mps: float, flight_level: float) -> float:
    """How fast speed changes, up or down, in level flight from 1,000 ft to flight level 100.

    It is spare thrust over mass, with OpenAP's thrust after Bartel and Young (2008).
    """
    pressure_pa, density = air_at(flight_level)
    force_n = 0.5 * density * true_mps**2 * _WING_M2
    drag_n = force_n * (_ZERO_LIFT_DRAG + _INDUCED_DRAG * (_MASS_KG * GRAVITY_MPS2 / force_n) ** 2)

    cruise_mps = calibrated_airspeed_mps(MAX_MACH * sound_speed_mps(350), 350)
    speed = calibrated_airspeed_mps(true_mps, flight_level) / cruise_mps
    here, at_100 = pressure_pa / air_at(350)[0], air_at(100)[0] / air_at(350)[0]
    thrust_at_100: float = speed**-0.1 * at_100 ** (0.8633 - 0.355 * speed)
    thrust = thrust_at_100 + (0.47379 - 0.12043 * speed) * (here - at_100)
    return max((thrust * _TOP_OF_CLIMB_THRUST_N - drag_n) / _MASS_KG, FLOOR_ACCELERATION_MPS2)
