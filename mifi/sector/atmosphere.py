"""Airspeeds in the standard atmosphere, as BlueSky has it. Tests compare the two."""

from math import exp, sqrt

FLIGHT_LEVEL_M = 30.48

_GAS_CONSTANT = 287.05287
_SEA_LEVEL_K = 288.15
_SEA_LEVEL_PA = 101_325.0
_SEA_LEVEL_KG_M3 = 1.225
_TROPOPAUSE_M = 11_000
_TROPOPAUSE_K = 216.65
_STRATOSPHERE_SCALE_M = 6341.552161

Air = tuple[float, float]
"""Pressure in Pa and density in kg/m³."""

SEA_LEVEL: Air = _SEA_LEVEL_PA, _SEA_LEVEL_KG_M3


def sound_speed_mps(flight_level: float) -> float:
    """Give the speed of sound at a flight level of the standard atmosphere."""
    return sqrt(1.4 * _GAS_CONSTANT * _temperature_k(flight_level))


def true_airspeed_mps(calibrated_mps: float, flight_level: float) -> float:
    """Convert a calibrated airspeed to the true airspeed at a flight level."""
    return equal_impact_mps(calibrated_mps, SEA_LEVEL, air_at(flight_level))


def calibrated_airspeed_mps(true_mps: float, flight_level: float) -> float:
    """Convert a true airspeed at a flight level to the calibrated airspeed."""
    return equal_impact_mps(true_mps, air_at(flight_level), SEA_LEVEL)


def _temperature_k(flight_level: float) -> float:
    return max(_SEA_LEVEL_K - 0.0065 * flight_level * FLIGHT_LEVEL_M, _TROPOPAUSE_K)


def air_at(flight_level: float) -> Air:
    """Give the standard atmosphere at a flight level."""
    temperature_k = _temperature_k(flight_level)
    density = _SEA_LEVEL_KG_M3 * (temperature_k / _SEA_LEVEL_K) ** 4.256848030018761
    density *= exp(-max(flight_level * FLIGHT_LEVEL_M - _TROPOPAUSE_M, 0) / _STRATOSPHERE_SCALE_M)
    return density * _GAS_CONSTANT * temperature_k, density


def equal_impact_mps(speed_mps: float, air: Air, other_air: Air) -> float:
    """The speed in `other_air` at which a pitot tube reads the same."""
    pressure_pa, density = air
    impact_pa = pressure_pa * ((1 + density * speed_mps**2 / (7 * pressure_pa)) ** 3.5 - 1)
    pressure_pa, density = other_air
    return sqrt(7 * pressure_pa / density * ((1 + impact_pa / pressure_pa) ** (2 / 7) - 1))
