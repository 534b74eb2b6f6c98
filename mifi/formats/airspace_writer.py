"""A replay of the airspace task as a BlueSky scenario file."""

import json
import re
from collections.abc import Iterator, Sequence

from mifi.formats.scenario_writer import Timed, scenario_text
from mifi.sector.aircraft import KNOT_MPS
from mifi.tasks.airspace.replay import AircraftTrack, AirspaceReplay
from mifi.tasks.airspace.rules import FLIGHT_LEVEL
from mifi.tasks.airspace.scenario import Flight, Point

_ALTITUDE_FT = f"{100 * FLIGHT_LEVEL:.6f}"


def write_airspace(replay: AirspaceReplay) -> str:
    """The commands that fly every aircraft again, and delete each in the second that it arrives."""
    scenario, names = replay.scenario, _names(replay.scenario.callsigns)
    commands = [(0, "DT 1"), (0, f"POLY SECTOR,{_positions(*scenario.sector)}")]
    for number, area in enumerate(scenario.obstacles, 1):
        commands.append((0, f"POLY AREA{number},{_positions(*area.vertices)}"))
    for name, flight, track in zip(names, scenario.agents, replay.tracks, strict=True):
        commands += _flight(name, flight, track, replay.simulator == "lofi")
    end = max(track.moments[-1].second for track in replay.tracks)
    commands += [(0, f"PAN {_positions(scenario.center)}"), (end, "HOLD")]

    header = [
        f"MiFi Lab replay of the airspace task, flown in {replay.simulator}.",
        "Speeds are calibrated airspeeds in knots. An aircraft's waypoint is its goal.",
    ]
    if replay.simulator == "lofi":
        header.append("In lofi turns are instant, so MOVE sets each heading and speed.")
    if names != scenario.callsigns:
        pairs = zip(names, scenario.callsigns, strict=True)
        header += [f"{name} is {json.dumps(callsign)}." for name, callsign in pairs]
    return scenario_text(header, commands)


def _flight(name: str, flight: Flight, track: AircraftTrack, is_instant: bool) -> Iterator[Timed]:
    start, heading = _positions(flight.start), f"{flight.heading % 360:.6f}"
    yield 0, f"CRE {name},A320,{start},{heading},{_ALTITUDE_FT},{flight.speed / KNOT_MPS:.6f}"
    yield 0, f"ADDWPT {name},{_positions(flight.goal)}"
    yield 0, f"LNAV {name},OFF"
    for moment, command in zip(track.moments, track.commands, strict=False):
        heading, speed = f"{command.heading_deg:.6f}", f"{command.calibrated_mps / KNOT_MPS:.6f}"
        if is_instant:
            place = f"{_positions(moment.position)},{_ALTITUDE_FT}"
            yield moment.second, f"MOVE {name},{place},{heading},{speed}"
        else:
            yield moment.second, f"HDG {name},{heading}"
            yield moment.second, f"SPD {name},{speed}"
    if track.scores["waypoint_reached"]:
        yield track.moments[-1].second, f"DEL {name}"


def _names(callsigns: Sequence[str]) -> list[str]:
    """The callsigns, unless BlueSky could take one for several words or for something else."""
    if all(re.fullmatch(r"(?!AREA)[A-Z][A-Z0-9]*[0-9][A-Z0-9]*", each) for each in callsigns):
        return list(callsigns)
    return [f"AC{number:02}" for number in range(1, len(callsigns) + 1)]


def _positions(*points: Point) -> str:
    return ",".join(f"{degrees:.8f}" for point in points for degrees in point)
