"""The aircraft and the sector of a BlueSky scenario file, read as BlueSky's stack reads them."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from mifi.formats.places import Places, Point, number_within, shortened, to_float
from mifi.sector.aircraft import KNOT_MPS
from mifi.sector.atmosphere import sound_speed_mps, true_airspeed_mps
from mifi.sector.own_traffic import Aircraft, Remark, ScenarioError, ScenarioFile

MAX_BYTES = 1_000_000
MAX_COMMANDS = 20_000
MAX_AIRCRAFT = 5000
MAX_CORNERS = 1000
_MAX_NAME_LENGTH = 32
_AS_MACH = 1, 2 / KNOT_MPS
"""BlueSky turns these knots into metres a second, and then takes any under 2 for Mach."""

_CRE = "CRE callsign,type,latitude,longitude,heading,altitude,speed"
_STAMPED = re.compile(r"(\d{1,4}):(\d{1,4}):(\d{1,6}(?:\.\d*)?)(?::[\d.:]*)?\s*>(.*)")
"""BlueSky takes no notice of a time's fourth part."""
_ARGUMENT = re.compile(r"""(?=.)(?:["']([^"']*)["']?|([^\s,]*))\s*,?\s*""")
_UNUSED_BECAUSE = {
    name: reason
    for names, reason in {
        "HDG HEADING TURN SPD SPEED ALT VS MOVE DEST ORIG ADDWPT DIRECT DIRTO LNAV VNAV": (
            "the policy steers the ownship, and other aircraft keep the course of their CRE"
        ),
        "MCRE CRECONFS": "only CRE creates aircraft here",
        "PCALL CALL IC": "other files are not read: paste their CRE lines into this one",
        "WIND": "this traffic is flown in still air",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Command:
    """One command of a file. It has no `seconds` if its line does not start with a time."""

    line: int
    seconds: float | None
    text: str

    @property
    def words(self) -> list[str]:
        return [quoted or plain for quoted, plain in _ARGUMENT.findall(self.text.upper())]

    def remark(self, reason: str) -> Remark:
        return Remark(line=self.line, text=shortened(self.text), reason=reason)


def read_commands(data: bytes) -> list[Command]:
    """In order of time. Raises `ScenarioError` beyond the limits."""
    if len(data) > MAX_BYTES:
        raise ScenarioError(f"the file has {len(data):,} bytes; the limit is {MAX_BYTES:,}")
    if b"\0" in data:
        raise ScenarioError("the file has NUL bytes, as UTF-16 does: save it as UTF-8 text")
    # Bytes of another encoding do no harm in a comment, and are refused in a number.
    commands = list(islice(_commands(data.decode("utf-8-sig", "replace")), MAX_COMMANDS + 1))
    if len(commands) > MAX_COMMANDS:
        raise ScenarioError(f"the file has over {MAX_COMMANDS:,} commands, the limit")
    return sorted(commands, key=lambda command: command.seconds or 0)


def read_scenario(data: bytes) -> ScenarioFile:
    """Every command is used, or listed in `unused`. Raises `ScenarioError` if nothing flies."""
    script, unused = _Script(), []
    for command in read_commands(data):
        try:
            script.follow(command)
        except ScenarioError as limit:
            raise ScenarioError(str(limit), command.line) from None
        except ValueError as error:
            unused.append(command.remark(str(error)))
    unused = sorted(unused + script.undone, key=lambda remark: remark.line)
    if not script.aircraft:
        cause = f"the file creates no aircraft that flies, which takes a line 00:00:00.00>{_CRE}"
        for remark in unused:
            if "CRE" in remark.text.upper():
                raise ScenarioError(f"{remark.reason}; {cause}", remark.line)
        raise ScenarioError(cause)
    aircraft = list(script.aircraft.values())
    return ScenarioFile(aircraft=aircraft, sector_deg=script.sector_deg, unused=unused)


class _Script:
    """What the commands so far have made. One that cannot be used raises `ValueError`."""

    def __init__(self) -> None:
        self.aircraft: dict[str, Aircraft] = {}
        self.sector_deg: list[Point] = []
        self.undone: list[Remark] = []
        self._flying: dict[str, str] = {}
        """Each one's key in `aircraft`, which differs if its callsign has been used before."""
        self._places = Places()

    def follow(self, command: Command) -> None:
        name, *arguments = command.words
        if name in self._flying and arguments:  # BlueSky also takes the callsign first
            name, arguments = arguments[0], [name, *arguments[1:]]
        if command.seconds is None:
            raise ValueError("the line does not start with a time, such as 00:00:00.00>")
        if name in ("CRE", "CREATE"):
            self._create(_aircraft(command.line, command.seconds, arguments, self._places))
        elif name in ("DEL", "DELETE"):
            self._delete(arguments, command.seconds)
        elif name == "DEFWPT":
            self._places.define(arguments)
        elif name not in ("POLY", "POLYGON"):
            raise ValueError(_UNUSED_BECAUSE.get(name, "only CRE, DEL, DEFWPT and POLY are read"))
        elif self.sector_deg:
            raise ValueError("an earlier POLY is the sector")
        else:
            self.sector_deg = read_corners(arguments, self._places)

    def _create(self, new: Aircraft) -> None:
        if (callsign := new.callsign) in self._flying:
            line = self.aircraft[self._flying[callsign]].line
            raise ValueError(f"{callsign} was already created on line {line}")
        if new.speed_mps == 0:
            raise ValueError(f"{callsign} has no speed")
        if len(self.aircraft) == MAX_AIRCRAFT:
            raise ScenarioError(f"the file creates over {MAX_AIRCRAFT:,} aircraft, the limit")
        if callsign in self.aircraft:
            name = next(own for n in count(2) if (own := f"{callsign}_{n}") not in self.aircraft)
            caution = f"is called {name}, as an earlier aircraft had its callsign"
            new = new.model_copy(update={"callsign": name, "cautions": (*new.cautions, caution)})
        self.aircraft[new.callsign], self._flying[callsign] = new, new.callsign

    def _delete(self, callsigns: list[str], seconds: float) -> None:
        if not callsigns or not self._flying.keys() >= set(callsigns):
            raise ValueError("only an aircraft that flies at that time can be deleted")
        for name in map(self._flying.pop, set(callsigns)):
            if self.aircraft[name].created_s == seconds:
                self.undone.append(self.aircraft.pop(name).remark("is deleted at once"))
            else:
                self.aircraft[name] = self.aircraft[name].model_copy(update={"deleted_s": seconds})


def _commands(text: str) -> Iterator[Command]:
    """A backslash continues a line, `#` starts a comment and `;` starts another command."""
    parts: list[str] = []
    first = 0
    # The last, empty line ends a continuation that the file leaves open.
    for number, line in enumerate([*io.StringIO(text, newline=None), None], 1):
        if line is not None and line.strip()[:1] in ("", "#"):
            continue
        line = (line or "").strip()
        first = first if parts else number
        parts.append(line.removesuffix("\\").strip())
        if line.endswith("\\"):
            continue
        whole, parts = " ".join(parts).partition("#")[0].strip(), []
        if stamped := _STAMPED.fullmatch(whole):
            hours, minutes, seconds, rest = stamped.groups()
            time_s = 3600 * int(hours) + 60 * int(minutes) + float(seconds)
            yield from (
                Command(first, time_s, one.strip()) for one in rest.split(";") if one.strip()
            )
        elif whole:
            yield Command(first, None, whole)


def _aircraft(line: int, seconds: float, arguments: list[str], places: Places) -> Aircraft:
    if len(arguments) < 3:
        raise ValueError(f"CRE has {len(arguments)} arguments, but it is {_CRE}")
    callsign, kind, *rest = arguments
    for what, name in (("callsign", callsign), ("type", kind)):
        if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()) or {*name} & {*" ,\\"}:
            raise ValueError(
                f"the {what} {shortened(name)!r} should be one word "
                f"of at most {_MAX_NAME_LENGTH} characters"
            )
    (latitude_deg, longitude_deg), rest = places.take(rest)
    if len(rest) > 3:
        wanted = "heading, altitude and speed; decimals need a point, not a comma"
        raise ValueError(f"CRE has {len(rest)} values after its position, but takes {wanted}")
    heading, altitude, speed = [*rest, "", "", ""][:3]  # as in BlueSky, they are then 0
    if re.fullmatch(r"M[\d.]+|[\d.]+M", heading):
        raise ValueError(f"the heading {shortened(heading)} is magnetic: give a true heading")
    heading_deg = number_within(
        "heading", heading, to_float(heading.strip("T") or "0"), -360, 720, "degrees"
    )
    feet = 100 * to_float(altitude[2:]) if altitude.startswith("FL") else to_float(altitude or "0")
    altitude_ft = number_within(
        "altitude", altitude, feet, -2000, 100_000, "feet, or a level like FL350"
    )
    cautions = []
    if _AS_MACH[0] <= to_float(speed) < _AS_MACH[1]:
        cautions.append(f"flies at {speed} kt, which BlueSky would take for a Mach number")
    return Aircraft(
        callsign=callsign,
        type=kind,
        line=line,
        created_s=seconds,
        latitude_deg=latitude_deg,
        longitude_deg=longitude_deg,
        heading_deg=heading_deg % 360,
        altitude_ft=altitude_ft,
        speed_mps=_true_airspeed_mps(speed or "0", altitude_ft / 100),
        cautions=tuple(cautions),
    )


def _true_airspeed_mps(text: str, flight_level: float) -> float:
    """BlueSky reads M0.78, M.78, M78 and 0.78 as Mach 0.78, and other numbers as knots CAS."""
    value = to_float(re.sub(r"^M(0?\.)?", ".", text))
    speed = number_within("speed", text, value, 0, 1000, "knots CAS, or a Mach number like M0.78")
    if text.startswith("M") or 0.1 < speed < 1:
        return speed * sound_speed_mps(flight_level)
    return true_airspeed_mps(speed * KNOT_MPS, flight_level)


def read_corners(arguments: list[str], places: Places) -> list[Point]:
    """Those of a POLY, whose first argument is its name. Raises `ValueError`."""
    corners, rest = list[Point](), arguments[1:]
    while rest:
        if len(corners) == MAX_CORNERS:
            raise ScenarioError(f"POLY has over {MAX_CORNERS:,} corners, the limit")
        corner, rest = places.take(rest)
        corners.append(corner)
    if len(corners) < 3:
        raise ValueError("an area needs three corners")
    return corners
