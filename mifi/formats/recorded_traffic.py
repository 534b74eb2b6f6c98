"""Recorded traffic, cut into scenarios: an ownship, and the aircraft that would pass near it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mifi.core.errors import refuse
from mifi.core.scenario_sets import Notice, WrittenScenario
from mifi.core.streams import scramble
from mifi.formats.cutting import Cutting
from mifi.formats.sources import FormatError, SourceFile
from mifi.formats.state_vectors import is_parquet, read_states
from mifi.sector.aircraft import EARTH_RADIUS_NM, NM_M
from mifi.sector.atmosphere import FLIGHT_LEVEL_M
from mifi.sector.own_traffic import Aircraft, ScenarioFile

MAX_STATES = 1_000_000
"""An aircraft counts once for each window that it flies in."""
STALE_SECONDS = 15
"""OpenSky repeats an aircraft's last position for 300 s, and suggests this limit."""
LEVEL_MPS = 2.5
"""About 500 ft a minute."""
START_SECONDS = 30
CLEARANCE_NM = 5
_LINES_NAMED = 10
_MARK_SECONDS = 900
_NEEDED = ["time", "latitude_deg", "longitude_deg", "speed_mps", "track_deg", "altitude_m"]
_IMPOSSIBLE = "a speed over 400 m/s or an altitude over 20,000 m"
_DEG_PER_M = np.degrees(1 / (EARTH_RADIUS_NM * NM_M))

Columns = dict[str, NDArray[Any]]


def first_states(file: SourceFile, cutting: Cutting) -> tuple[pd.DataFrame, list[Notice]]:
    """Each aircraft's first usable state in each window, and notices of the rows that are not."""
    unit = "row" if is_parquet(file) else "line"
    kept, notices, usable = [], [], 0
    counts, examples = Counter[str](), defaultdict[str, list[int]](list)
    for piece in read_states(file):
        for line, reason in sorted(piece.unreadable.items()):
            notices.append(Notice(source=f"{file.name}, {unit} {line}", text=f"not used: {reason}"))
        states = piece.states
        for reason, unusable in _unusable(piece.states, cutting).items():
            lines = states.index[unusable[states.index]]
            counts[reason] += len(lines)
            examples[reason] += lines[: _LINES_NAMED - len(examples[reason])].tolist()
            states = states.drop(lines)
        usable += len(states)
        kept.append(_firsts([states.assign(window=states["time"] // cutting.every_seconds)]))
        if sum(map(len, kept)) > 2 * MAX_STATES:
            kept = [_firsts(kept)]
    if counts[_IMPOSSIBLE] > usable / 10 + _LINES_NAMED or (counts[_IMPOSSIBLE] and not usable):
        cause = f"has {_IMPOSSIBLE}, as {counts[_IMPOSSIBLE]:,} rows do: are they knots or feet?"
        raise FormatError(f"{file.name}, {unit} {examples[_IMPOSSIBLE][0]}", cause)
    if not kept:
        raise FormatError(file.name, "has no rows")
    for reason, count in (+counts).items():
        some = ", ".join(map(str, examples[reason])) + ", …" * (count > _LINES_NAMED)
        rows = f"{count:,} {unit}s" if count > 1 else f"1 {unit}"
        notices.append(Notice(source=file.name, text=f"not used: {rows} with {reason} ({some})"))
    states = _firsts(kept)
    return states.assign(source=f"{file.name}, {unit} " + states.index.astype(str)), notices


def cut(
    recordings: Sequence[pd.DataFrame], cutting: Cutting
) -> tuple[list[WrittenScenario], list[Notice]]:
    """The scenarios in the `first_states` of some files, in order of time."""
    states = _firsts(recordings).sort_values(["window", "icao24"], ignore_index=True)
    states = _at_their_starts(states)
    columns = {str(name): states[name].to_numpy() for name in states}
    together = ["window"] if cutting.merge_levels else ["window", "level_ft"]
    groups = states.groupby(together)
    group_of = groups.ngroup().to_numpy()
    members = [rows for _, rows in sorted(groups.indices.items())]

    candidates, found = np.flatnonzero(columns["created_s"] == 0), dict[int, WrittenScenario]()
    order = np.argsort(scramble(np.arange(1, len(candidates) + 1, dtype=np.uint64)))
    tried = 0
    for own in candidates[order]:
        if len(found) == cutting.max_scenarios:
            break
        tried += 1
        if len(near := _traffic_of(own, members[group_of[own]], columns, cutting)):
            found[own] = _scenario([own, *near], columns)
    texts = []
    if passed := tried - len(found):
        where = f"within {cutting.radius_nm:g} NM{'' if cutting.merge_levels else ' at its level'}"
        texts.append(
            f"{passed:,} of {tried:,} aircraft are no ownship: each would meet no other {where}, "
            f"or starts within {CLEARANCE_NM} NM of one"
        )
    if untried := len(candidates) - tried:
        texts.append(f"{untried:,} more aircraft could be tried with a higher max_scenarios")
    notices = [Notice(source="The recording", text=text) for text in texts]
    return [found[own] for own in sorted(found)], notices


def _unusable(states: pd.DataFrame, cutting: Cutting) -> dict[str, "pd.Series[bool]"]:
    """By reason. A row counts under the first that holds for it."""
    in_range = (
        states["latitude_deg"].between(-90, 90)
        & states["longitude_deg"].between(-180, 180)
        & states["track_deg"].between(-360, 360)
        & (states["speed_mps"] > 0)
    )
    lowest = cutting.min_flight_level
    return {
        "an aircraft on the ground": states["on_ground"] == 1,
        "a missing value": states[_NEEDED].isna().any(axis=1) | (states["icao24"] == ""),
        "a time that is not in seconds since 1970": ~states["time"].between(0, 1e10),
        "a position, track or speed that cannot be": ~in_range,
        _IMPOSSIBLE: (states["speed_mps"] > 400) | (states["altitude_m"] > 20_000),
        f"a position over {STALE_SECONDS} s old": (
            (states["time"] - states["position_time"]).abs() > STALE_SECONDS
        ),
        # Less half a level, since altitudes are reported in steps of 25 ft.
        f"an aircraft below FL{lowest}": states["altitude_m"] < (lowest - 0.5) * FLIGHT_LEVEL_M,
        "an aircraft that climbs or descends": states["climb_mps"].abs() > LEVEL_MPS,
    }


def _firsts(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    states = pd.concat(parts).sort_values("time", kind="stable")
    states = states.assign(icao24=states["icao24"].str.lower())
    states = states.drop_duplicates(["window", "icao24"])
    if len(states) > MAX_STATES:
        limit = f"{MAX_STATES:,} aircraft, counting each once for every window"
        raise refuse("", f"the recording has over the limit of {limit}: give fewer hours")
    return states


def _at_their_starts(states: pd.DataFrame) -> pd.DataFrame:
    """Those that report as a window begins are moved along their tracks to one instant."""
    start_s = states.groupby("window")["time"].transform("min")
    seen_s = states["position_time"].fillna(states["time"]) - start_s
    created_s = seen_s.where(states["time"] > start_s + START_SECONDS, 0)
    track_rad = np.radians(states["track_deg"])
    east_mps, north_mps = (states["speed_mps"] * part(track_rad) for part in (np.sin, np.cos))
    moved_deg = (created_s - seen_s) * _DEG_PER_M
    east_deg = moved_deg * east_mps / np.cos(np.radians(states["latitude_deg"]))
    return states.assign(
        start_s=start_s,
        created_s=created_s,
        east_mps=east_mps,
        north_mps=north_mps,
        latitude_deg=states["latitude_deg"] + moved_deg * north_mps,
        longitude_deg=states["longitude_deg"] + east_deg,
        # Cruising levels lie 1,000 ft apart, and a report 25 ft off must not join two of them.
        level_ft=1000 * (states["altitude_m"] / (10 * FLIGHT_LEVEL_M)).round(),
    )


def _traffic_of(
    own: int, others: NDArray[np.intp], columns: Columns, cutting: Cutting
) -> NDArray[np.intp]:
    """Those that come near it, if all fly straight on. None, if one is too near as it appears."""
    others = others[others != own]
    latitude_deg, longitude_deg = columns["latitude_deg"], columns["longitude_deg"]
    east_deg = (longitude_deg[others] - longitude_deg[own] + 180) % 360 - 180
    east_deg *= np.cos(np.radians((latitude_deg[others] + latitude_deg[own]) / 2))
    own_mps, their_mps = (
        np.stack([columns["east_mps"][at], columns["north_mps"][at]]) for at in ([own], others)
    )
    created_s, closing_mps = columns["created_s"][others], their_mps - own_mps
    offset_m = np.stack([east_deg, latitude_deg[others] - latitude_deg[own]]) / _DEG_PER_M
    offset_m -= own_mps * created_s
    closest_s = -(offset_m * closing_mps).sum(0) / ((closing_mps**2).sum(0) + 1e-9)
    closest_s = closest_s.clip(0, cutting.every_seconds - created_s)
    is_clear = (np.hypot(*offset_m) >= CLEARANCE_NM * NM_M).all()
    is_near = np.hypot(*(offset_m + closing_mps * closest_s)) <= cutting.radius_nm * NM_M
    near: NDArray[np.intp] = others[is_near & is_clear]
    return near


def _scenario(rows: Sequence[int], columns: Columns) -> WrittenScenario:
    """The first row is the ownship. The same traffic gives the same value, from any file."""
    own, aircraft = rows[0], dict[str, Aircraft]()
    for row in rows:
        callsign, address = (
            re.sub(r"\W", "", columns[name][row]).upper()[:16] for name in ("callsign", "icao24")
        )
        if callsign in ("", "OWN") or callsign in aircraft:
            callsign = f"{address}_{len(aircraft)}" if address in aircraft else address
        aircraft[callsign] = Aircraft(
            callsign=callsign,
            type="A320",
            line=0,
            created_s=round(columns["created_s"][row], 2),
            latitude_deg=round(columns["latitude_deg"][row], 6),
            longitude_deg=round(columns["longitude_deg"][row], 6),
            heading_deg=round(columns["track_deg"][row] % 360, 3),
            altitude_ft=columns["level_ft"][own],
            speed_mps=round(columns["speed_mps"][row], 2),
        )
    value = ScenarioFile(aircraft=list(aircraft.values()), sector_deg=[], unused=[]).model_dump()
    start = datetime.fromtimestamp(columns["start_s"][own], UTC)
    return WrittenScenario(
        "traffic",
        value,
        f"{columns['source'][own]} ({next(iter(aircraft))}, {start:%Y-%m-%d %H:%M:%S} UTC)",
        tuple(f"{columns['icao24'][at]}@{columns['time'][at] // _MARK_SECONDS:.0f}" for at in rows),
    )
