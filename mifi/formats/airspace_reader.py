"""A BlueSky scenario file as a scenario of the airspace task: areas, and flights with goals."""

from contextlib import suppress
from math import inf
from typing import Any

from mifi.formats.places import Places, Point
from mifi.formats.scenario_reader import Command, read_commands, read_corners, read_scenario
from mifi.sector.aircraft import MAX_CALIBRATED_MPS, MIN_CALIBRATED_MPS
from mifi.sector.atmosphere import FLIGHT_LEVEL_M, calibrated_airspeed_mps
from mifi.sector.own_traffic import Aircraft, Remark, ScenarioError
from mifi.tasks.airspace.rules import ALTITUDE_M

SECTOR = "SECTOR"
"""The name of the polygon that is the sector. Without it, that is the largest."""
MARGIN_DEG = 1
"""Of the sector around a file that has no polygon."""
_GOAL_COMMANDS = ("DEST", "ADDWPT")


def read_airspace(data: bytes) -> tuple[dict[str, Any], list[str]]:
    """The scenario in the competition's form, and each line that is not flown as written."""
    file = read_scenario(data)
    plan = _Plan({one.callsign: one.deleted_s or inf for one in file.aircraft})
    remarks = [r for r in file.unused if r.text.upper().startswith("CRE")]
    for command in read_commands(data):
        try:
            plan.follow(command)
        except ScenarioError as limit:
            raise ScenarioError(str(limit), command.line) from None
        except ValueError as error:
            remarks.append(command.remark(str(error)))
    remarks += plan.remarks
    start_s, flights = min(one.created_s for one in file.aircraft), []
    for one in file.aircraft:
        if one.callsign not in plan.goals:
            remarks.append(one.remark("is left out, as no DEST or ADDWPT gives it a goal"))
        elif one.created_s > start_s:
            remarks.append(one.remark("is left out, as all flights must start together"))
        else:
            flights.append(_flight(one, plan.goals[one.callsign][1], remarks))
    if not flights:
        raise ScenarioError("no aircraft at the start has a goal, as DEST KL1,52.5,4.0 gives one")
    texts = [str(remark) for remark in sorted(remarks, key=lambda remark: remark.line)]
    if not (polygons := plan.polygons):
        ends = [flight[end] for flight in flights for end in ("start", "goal")]
        polygons[SECTOR] = _box(ends, MARGIN_DEG)
        texts.append(f"there is no POLY, so the sector is a box {MARGIN_DEG}° around the flights")
    largest = max(polygons, key=lambda name: _extent(polygons[name]))
    sector = polygons.pop(SECTOR if SECTOR in polygons else largest)
    (south, west), _, (north, east), _ = _box(sector)
    return {
        "center": ((south + north) / 2, (west + east) / 2),
        "sector": sector,
        "obstacles": [{"vertices": corners} for corners in polygons.values()],
        "agents": flights,
    }, texts


class _Plan:
    """The polygons and goals of a file."""

    def __init__(self, deleted_s: dict[str, float]) -> None:
        self.polygons: dict[str, list[Point]] = {}
        self.goals: dict[str, tuple[Command, Point]] = {}
        self.remarks: list[Remark] = []
        self._deleted_s, self._places = deleted_s, Places()

    def follow(self, command: Command) -> None:
        name, *arguments = command.words
        if name in self._deleted_s and arguments and arguments[0] in _GOAL_COMMANDS:
            name, arguments = arguments[0], [name, *arguments[1:]]
        if command.seconds is None:
            if not command.text.upper().startswith("CRE"):  # which is listed already
                raise ValueError("the line does not start with a time")
        elif name in ("CRE", "CREATE"):
            with suppress(ValueError):  # a name that follows is looked up near it
                self._places.take(arguments[2:])
        elif name in ("POLY", "POLYGON", "BOX"):
            self._add_polygon(name, arguments)
        elif name == "DEFWPT":
            self._places.define(arguments)
        elif name not in _GOAL_COMMANDS:
            raise ValueError("only CRE, DEST, ADDWPT, DEFWPT, POLY and BOX are read")
        elif len(arguments) < 2 or self._deleted_s.get(arguments[0], 0) <= command.seconds:
            raise ValueError("it should name an aircraft that flies from the start, and a position")
        else:
            self._set_goal(command, *arguments)

    def _add_polygon(self, kind: str, arguments: list[str]) -> None:
        if kind == "BOX":
            corner, rest = self._places.take(arguments[1:])
            corners = _box([corner, self._places.take(rest)[0]])
        else:
            corners = read_corners(arguments, self._places)
        if arguments[0] in self.polygons:
            raise ValueError("an earlier area has this name")
        self.polygons[arguments[0]] = corners

    def _set_goal(self, command: Command, callsign: str, *place: str) -> None:
        """The last DEST or, without one, the last waypoint."""
        goal = command, self._places.take(list(place))[0]
        if callsign in self.goals:
            passed, goal = sorted([self.goals[callsign], goal], key=lambda g: "DEST" in g[0].words)
            self.remarks.append(passed[0].remark("a flight has one goal, at the end of its route"))
        self.goals[callsign] = goal


def _flight(one: Aircraft, goal: Point, remarks: list[Remark]) -> dict[str, Any]:
    written_mps = round(calibrated_airspeed_mps(one.speed_mps, one.altitude_ft / 100), 6)
    speed_mps = min(max(written_mps, MIN_CALIBRATED_MPS), MAX_CALIBRATED_MPS)
    if one.type != "A320":
        remarks.append(one.remark(f"flies as an A320, not as type {one.type}"))
    if abs(one.altitude_ft / 100 * FLIGHT_LEVEL_M - ALTITUDE_M) > 1:
        remarks.append(one.remark(f"flies at {ALTITUDE_M:g} m, not {one.altitude_ft:,.0f} ft"))
    if abs(speed_mps - written_mps) >= 0.05:
        reason = f"starts at {speed_mps:g} m/s CAS, not {written_mps:.1f}, which an A320 cannot fly"
        remarks.append(one.remark(reason))
    return {
        "ac_id": one.callsign,
        "start": (one.latitude_deg, one.longitude_deg),
        "goal": goal,
        "heading": one.heading_deg,
        "speed": speed_mps,
    }


def _box(points: list[Point], margin_deg: float = 0) -> list[Point]:
    (south, north), (west, east) = (
        (min(values) - margin_deg, max(values) + margin_deg) for values in zip(*points, strict=True)
    )
    return [(south, west), (north, west), (north, east), (south, east)]


def _extent(corners: list[Point]) -> float:
    (south, west), _, (north, east), _ = _box(corners)
    return (north - south) * (east - west)
