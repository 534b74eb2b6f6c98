"""What the BlueSky-Gym competition fixes. No setting changes these."""

from dataclasses import replace

from mifi.core.metrics import Metric
from mifi.sector.aircraft import NM_M, speed_limits_mps
from mifi.sector.atmosphere import FLIGHT_LEVEL_M

ALTITUDE_M = 350.0
FLIGHT_LEVEL = ALTITUDE_M / FLIGHT_LEVEL_M
SLOWEST_MPS, FASTEST_MPS = speed_limits_mps(FLIGHT_LEVEL)
"""True airspeeds."""
SEPARATION_NM = 5.0
GOAL_RADIUS_NM = 5000 / NM_M
TIME_LIMIT_SECONDS = 3000

STEP_SECONDS = 10
FULL_TURN_DEG = 45.0
FULL_SPEED_CHANGE_KT = 20 / 3
"""An *order* is the competition's action: a share of the full turn, and one of this change."""


def _score(name: str, label: str, unit: str, explanation: str) -> Metric:
    score = Metric(name, label, unit, "lower", explanation, shown="in_detail", defined_by=())
    return replace(score, decimals=1 if unit == "s" else 3)


SCORES = (
    Metric(
        "waypoint_reached",
        "Goals reached",
        better="higher",
        explanation="Share of flights that come within 5 km of their goal in 3,000 s.",
        form="share",
        defined_by=(),
        decimals=2,
    ),
    Metric(
        "flight_time",
        "Flight time",
        "s",
        "lower",
        "Seconds until a flight reaches its goal, or 3,000 if it does not.",
        defined_by=(),
        decimals=1,
    ),
    _score("intrusion_events", "Intrusions", "per flight", "Times that another comes within 5 NM."),
    _score("intrusion_time", "Intrusion time", "s", "Seconds within 5 NM, summed over intruders."),
    _score("restricted_area_events", "Area entries", "per flight", "Entries, area by area."),
    _score("time_in_restricted_area", "Time in areas", "s", "Seconds inside any restricted area."),
    _score("sector_exit_events", "Sector exits", "per flight", "Times that it leaves the sector."),
    _score("time_outside_sector", "Time outside", "s", "Seconds outside the sector."),
)
"""The competition's eight, in the order of its CSV file. Each is of one flight."""
FLIGHT_SCORES = tuple(each if each.unit == "s" else replace(each, form="count") for each in SCORES)
"""The same, as they are before any mean is taken."""
SCORE_NAMES = tuple(score.name for score in SCORES)
(
    REACHED,
    FLIGHT_SECONDS,
    INTRUSIONS,
    INTRUSION_SECONDS,
    AREA_ENTRIES,
    AREA_SECONDS,
    EXITS,
    OUTSIDE_SECONDS,
) = range(len(SCORES))

EVENTS = Metric(
    "events",
    "Events",
    "per flight",
    "lower",
    "Intrusions, entries into restricted areas and exits from the sector, together.",
    defined_by=(),
    decimals=3,
)
METRICS = (*SCORES[:2], EVENTS, *SCORES[2:])
"""An episode's are the means over its flights."""
