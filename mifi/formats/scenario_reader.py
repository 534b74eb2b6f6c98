"""The aircraft and the sector of a BlueSky scenario file, read as BlueSky's stack reads them."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from math import nan

from mifi.sector.aircraft import KNOT_MPS
from mifi.sector.atmosphere import sound_speed_mps, true_airspeed_mps
from mifi.sector.own_traffic import Aircraft, Remark, ScenarioError, ScenarioFile

__all__ = [
    "MAX_AIRCRAFT",
    "MAX_BYTES",
    "MAX_COMMANDS",
    "Command",
    "ScenarioError",
    "read_commands",
    "read_corners",
    "read_position",
    "read_scenario",
]

MAX_BYTES = 1_000_000
MAX_COMMANDS = 20_000
MAX_AIRCRAFT = 5000
MAX_CORNERS = 1000
_MAX_NAME_LENGTH = 32
_MAX_QUOTED_LENGTH = 120

_CRE = "CRE callsign,type,latitude,longitude,heading,altitude,speed"
_STAMPED = re.compile(r"(\d{1,4}):(\d{1,4}):(\d{1,6}(?:\.\d*)?)\s*>(.*)")
_ARGUMENT = re.compile(r"""(?=.)(?:["']([^"']*)["']?|([^\s,]*))\s*,?\s*""")
_UNUSED_BECAUSE = {
    name: reason
    for names, reason in {
        "HDG HEADING TURN SPD SPEED ALT VS MOVE DEST ORIG ADDWPT DIRECT DIRTO LNAV VNAV": (
            "the policy steers the ownship, and other aircraft keep the course of their CRE"
        ),
        "DEL DELETE": "aircraft fly on to the end of the episode",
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
        return Remark(line=self.line, text=_shortened(self.text), reason=reason)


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
    """Every command is used, listed in `unused`, or refused with a `ScenarioError`."""
    aircraft: dict[str, Aircraft] = {}
    sector_deg: list[tuple[float, float]] = []
    unused = []
    reason: str | None
    for command in read_commands(data):
        name, *arguments = command.words
        if name in aircraft and arguments and arguments[0] in _UNUSED_BECAUSE:
            name = arguments[0]  # BlueSky also takes the callsign first
        try:
            if command.seconds is None:
                reason = "the line does not start with a time, such as 00:00:00.00>"
            elif name in ("CRE", "CREATE"):
                reason = _add(_aircraft(command.line, command.seconds, arguments), aircraft)
            elif name not in ("POLY", "POLYGON"):
                reason = _UNUSED_BECAUSE.get(name, "only CRE and POLY are read")
            elif sector_deg:
                reason = "an earlier POLY is the sector"
            else:
                sector_deg = read_corners(arguments)
                reason = None if sector_deg else "a sector needs three corners"
        except ValueError as error:
            raise ScenarioError(str(error), command.line) from None
        if reason:
            unused.append(command.remark(reason))

    unused.sort(key=lambda remark: remark.line)
    if not aircraft:
        cause = f"the file creates no aircraft that flies, which takes a line 00:00:00.00>{_CRE}"
        for remark in unused:
            if "CRE" in remark.text.upper():
                raise ScenarioError(f"{remark.reason}; {cause}", remark.line)
        raise ScenarioError(cause)
    return ScenarioFile(aircraft=list(aircraft.values()), sector_deg=sector_deg, unused=unused)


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


def _add(new: Aircraft, aircraft: dict[str, Aircraft]) -> str | None:
    """Add an aircraft, or give the reason why not."""
    if new.callsign in aircraft:
        return f"{new.callsign} was already created on line {aircraft[new.callsign].line}"
    if new.speed_mps == 0:
        return f"{new.callsign} has no speed"
    if len(aircraft) == MAX_AIRCRAFT:
        raise ValueError(f"the file creates over {MAX_AIRCRAFT:,} aircraft, the limit")
    aircraft[new.callsign] = new
    return None


def _aircraft(line: int, seconds: float, arguments: list[str]) -> Aircraft:
    if not 3 <= len(arguments) <= 7:
        hint = "; decimals need a point, not a comma" if len(arguments) > 7 else ""
        raise ValueError(f"CRE has {len(arguments)} arguments, but it is {_CRE}{hint}")
    # As in BlueSky, the last three are 0 where they are left out.
    callsign, kind, latitude, longitude, heading, altitude, speed = (arguments + [""] * 4)[:7]
    for what, name in (("callsign", callsign), ("type", kind)):
        if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()) or {*name} & {*" ,\\"}:
            raise ValueError(
                f"the {what} {_shortened(name)!r} should be one word "
                f"of at most {_MAX_NAME_LENGTH} characters"
            )
    latitude_deg, longitude_deg = read_position(latitude, longitude)
    if re.fullmatch(r"M[\d.]+|[\d.]+M", heading):
        raise ValueError(f"the heading {_shortened(heading)} is magnetic: give a true heading")
    heading_deg = _within(
        "heading", heading, _float(heading.strip("T") or "0"), -360, 720, "degrees"
    )
    feet = 100 * _float(altitude[2:]) if altitude.startswith("FL") else _float(altitude or "0")
    altitude_ft = _within("altitude", altitude, feet, -2000, 100_000, "feet, or a level like FL350")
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
    )


def _true_airspeed_mps(text: str, flight_level: float) -> float:
    """BlueSky reads M0.78, M.78, M78 and 0.78 as Mach 0.78, and other numbers as knots CAS."""
    value = _float(re.sub(r"^M(0?\.)?", ".", text))
    speed = _within("speed", text, value, 0, 1000, "knots CAS, or a Mach number like M0.78")
    if text.startswith("M") or 0.1 < speed < 1:
        return speed * sound_speed_mps(flight_level)
    if 0 < speed * KNOT_MPS < 2:
        raise ValueError(f"the speed {_shortened(text)} is neither a Mach number under 1 nor CAS")
    return true_airspeed_mps(speed * KNOT_MPS, flight_level)


def read_corners(arguments: list[str]) -> list[tuple[float, float]]:
    """Those of a POLY, whose first argument is its name; none if it has fewer than three."""
    values = arguments[1:]
    if len(values) > 2 * MAX_CORNERS:
        raise ValueError(f"POLY has over {MAX_CORNERS:,} corners, the limit")
    corners = [
        read_position(*pair) for pair in zip_longest(values[::2], values[1::2], fillvalue="")
    ]
    return corners if len(corners) >= 3 else []


def read_position(latitude: str, longitude: str) -> tuple[float, float]:
    """In degrees. Raises `ValueError`, which says how to write one."""
    return _degrees("latitude", latitude, "NS", 90), _degrees("longitude", longitude, "EW", 360)


def _degrees(what: str, text: str, hemispheres: str, most: int) -> float:
    """Such as -52.5, S52.5 or S52'30'00"."""
    sign = -1 if text.startswith(("-", hemispheres[1])) else 1
    unsigned = text[1:] if text.startswith(("-", *hemispheres)) else text
    parts = re.split("['\"°]", unsigned.rstrip("'\"°"), maxsplit=2)
    form = f"degrees, like 52.5 or {hemispheres[0]}52'30'00; place names are not looked up"
    degrees = sum(abs(_float(part)) / 60**place for place, part in enumerate(parts))
    return _within(what, text, sign * degrees, -most, most, form)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return nan


def _within(what: str, text: str, value: float, least: int, most: int, form: str) -> float:
    if not least <= value <= most:
        raise ValueError(f"the {what} {_shortened(text)!r} should be {least} to {most:,} {form}")
    return value


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 1] + "…"
