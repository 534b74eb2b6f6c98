"""A replay as a BlueSky scenario file."""

from itertools import pairwise
from math import cos, degrees, radians

import numpy as np

from mifi.sector.replay import Frame, Replay
from mifi.spec.aircraft import EARTH_RADIUS_NM, KNOT_MPS, speed_limits_mps
from mifi.spec.atmosphere import calibrated_airspeed_mps


def write_scenario(replay: Replay, flight_level: int) -> str:
    """The commands that fly the replay again, at the flight level of its task.

    Each step commands the track and speed that the ownship had at its end. BlueSky reaches them
    just as it did under the action, and the replay's rounding does not add up from step to step.
    """
    count = len(replay.frames[0].x_nm)
    names = replay.callsigns or ["OWN", *(f"AC{aircraft:02}" for aircraft in range(1, count))]

    def heading(track_deg: float, speed_mps: float) -> str:
        if replay.wind:
            track_deg = replay.wind.heading_deg(np.array(track_deg), np.array(speed_mps)).item()
        return f"{track_deg:.6f}"

    def speed(true_mps: float) -> str:
        return f"{calibrated_airspeed_mps(true_mps, flight_level) / KNOT_MPS:.6f}"

    def create(aircraft: int, frame: Frame) -> str:
        position = _position(replay, frame.x_nm[aircraft], frame.y_nm[aircraft])
        track_deg, speed_mps = frame.track_deg[aircraft], frame.speed_mps[aircraft]
        course = f"{heading(track_deg, speed_mps)},FL{flight_level},{speed(speed_mps)}"
        return f"CRE {names[aircraft]},A320,{position},{course}"

    commands = [(0, "DT 1")]
    if wind := replay.wind:
        commands.append((0, f"WIND {_position(replay, 0, 0)},{wind.from_deg},{wind.speed_kt}"))
    if replay.sector_nm:
        corners = ",".join(_position(replay, *corner) for corner in replay.sector_nm)
        commands.append((0, f"POLY SECTOR,{corners}"))
    for aircraft, step in enumerate(replay.first_frames or [0] * count):
        commands.append((step, create(aircraft, replay.frames[step])))
    for step, (before, after) in enumerate(pairwise(replay.frames)):
        # BlueSky turns a heading into a track at the airspeed of that moment.
        if after.track_deg[0] != before.track_deg[0]:
            commands.append(
                (step, f"HDG {names[0]},{heading(after.track_deg[0], before.speed_mps[0])}")
            )
        if after.speed_mps[0] != before.speed_mps[0]:
            commands.append((step, f"SPD {names[0]},{speed(after.speed_mps[0])}"))
    commands += [(0, f"PAN {_position(replay, 0, 0)}"), (len(replay.frames) - 1, "HOLD")]

    commands.sort(key=lambda command: command[0])
    lines = [f"# {line}" for line in _header(replay, names[0], flight_level)]
    lines += [f"{_clock(step * replay.step_seconds)}>{command}" for step, command in commands]
    return "\n".join(lines) + "\n"


def _header(replay: Replay, ownship: str, flight_level: int) -> list[str]:
    scenario = f"{replay.stream} scenario {replay.index} of seed {replay.seed}"
    lines = [
        f"MiFi Lab replay of {'uploaded traffic' if replay.callsigns else scenario}, "
        f"flown in {replay.simulator}.",
        f"The ownship is {ownship}. Speeds are calibrated airspeeds in knots.",
    ]
    if replay.simulator == "lofi":
        lines.append(
            "In lofi, turns and speed changes are instant. BlueSky cannot repeat them, "
            "so the ownship's track here will differ from the replay's."
        )
    slowest_mps, fastest_mps = speed_limits_mps(flight_level)
    if not all(slowest_mps - 0.01 < mps < fastest_mps + 0.01 for mps in replay.frames[0].speed_mps):
        lines.append(
            f"Some aircraft fly at speeds that an A320 cannot hold at FL{flight_level}. "
            "BlueSky will limit them, so they will not keep to the replay's times."
        )
    return lines


def _position(replay: Replay, x_nm: float, y_nm: float) -> str:
    latitude_deg, longitude_deg = replay.origin_deg
    longitude_deg += degrees(x_nm / EARTH_RADIUS_NM) / cos(radians(latitude_deg))
    latitude_deg += degrees(y_nm / EARTH_RADIUS_NM)
    return f"{latitude_deg:.8f},{(longitude_deg + 180) % 360 - 180:.8f}"


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.00"
