"""The A320's flight envelope as BlueSky's OpenAP model has it. Tests compare the two."""

from math import sqrt

NM_M = 1852.0
KNOT_MPS = 0.514444
FLIGHT_LEVEL_M = 30.48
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

_GAS_CONSTANT = 287.05287
_SEA_LEVEL_K = 288.15
_SEA_LEVEL_PA = 101_325.0
_SEA_LEVEL_KG_M3 = 1.225


def speed_limits_mps(flight_level: int) -> tuple[float, float]:
    """Lowest and highest true airspeed, in the standard atmosphere below the tropopause."""
    temperature_k = _SEA_LEVEL_K - 0.0065 * flight_level * FLIGHT_LEVEL_M
    density = _SEA_LEVEL_KG_M3 * (temperature_k / _SEA_LEVEL_K) ** 4.256848030018761
    pressure_pa = density * _GAS_CONSTANT * temperature_k

    def true_airspeed_mps(calibrated_mps: float) -> float:
        compression = 1 + _SEA_LEVEL_KG_M3 * calibrated_mps**2 / (7 * _SEA_LEVEL_PA)
        impact_pa = _SEA_LEVEL_PA * (compression**3.5 - 1)
        return sqrt(7 * pressure_pa / density * ((1 + impact_pa / pressure_pa) ** (2 / 7) - 1))

    mach_limit_mps = MAX_MACH * sqrt(1.4 * _GAS_CONSTANT * temperature_k)
    return (
        true_airspeed_mps(MIN_CALIBRATED_MPS),
        min(true_airspeed_mps(MAX_CALIBRATED_MPS), mach_limit_mps),
    )
