"""The A320's flight envelope as BlueSky's OpenAP model has it. Tests compare the two."""

from mifi.sector.atmosphere import sound_speed_mps, true_airspeed_mps

NM_M = 1852.0
KNOT_MPS = 0.514444
EARTH_RADIUS_NM = 6_371_000 / NM_M
CEILING_FLIGHT_LEVEL = 360
"""The last whole thousand feet under the ceiling of 11,060 m, to which BlueSky would descend."""

MAX_MACH = 0.80
MIN_CALIBRATED_MPS = 67.0
MAX_CALIBRATED_MPS = 163.0
BANK_DEG = 25.0

FLOOR_ACCELERATION_MPS2 = 0.5
"""OpenAP lets an aircraft change speed at this rate, however little thrust it has to spare."""
NO_SPARE_THRUST_FLIGHT_LEVEL = 280
NO_SPARE_THRUST_MPS = 198
"""From that level up, or from this true airspeed up, the A320 accelerates at the floor rate."""


def speed_limits_mps(flight_level: int) -> tuple[float, float]:
    """Lowest and highest true airspeed."""
    mach_limit_mps = MAX_MACH * sound_speed_mps(flight_level)
    return (
        true_airspeed_mps(MIN_CALIBRATED_MPS, flight_level),
        min(true_airspeed_mps(MAX_CALIBRATED_MPS, flight_level), mach_limit_mps),
    )
