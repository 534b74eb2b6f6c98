"""ATC_FlexRL's experiment folders: a log for each phase of a run, and a table of durations."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from mifi.formats.delimited import Header, Table, read_table
from mifi.formats.logged import (
    METRIC_COLUMNS,
    NO_EPISODES,
    Episodes,
    Labels,
    LoggedRun,
    Reading,
    chained,
    folders_of,
    metrics_of,
    setting_of,
    steps_of,
)
from mifi.formats.numerals import Column, Floats
from mifi.formats.sources import FormatError, remark

LAYOUT = (
    Column("timesteps", count=True),
    Column("episode", count=True),
    Column("reward"),
    *METRIC_COLUMNS,
)
DURATIONS_LAYOUT = (
    Column("percentage", word="full"),
    Column("lofi-duration", blanks=True),
    Column("hifi-duration", blanks=True),
)
NAME = re.compile(
    r"(?P<root>.*?)/?(?<![^/])(?P<phase>lofi|hifi)-(?P<algorithm>[a-z0-9]{1,20})/"
    r"(?:run_(?P<seed>\d{1,9})/)?(?P=algorithm)_(?P<percent>full|\d+(?:\.\d+)?)/logs/results\.csv$",
    re.IGNORECASE,
)
DURATIONS_NAME = re.compile(r"(?<![^/])([a-z0-9]{1,20})_ts\.csv$", re.IGNORECASE)

_ROOT = re.compile(r"ATC_RL(?:\.(\d{1,9}))?(?!\d)", re.IGNORECASE)
_PHASES = {"lofi": "LoFi", "hifi": "HiFi"}

_Durations = dict[float, dict[str, float]]
"""Seconds by percentage, which is infinite for `full`, and by phase. A blank is left out."""


@dataclass(frozen=True)
class _Place:
    """Of a run in an experiment folder."""

    root: PurePosixPath
    algorithm: str
    percent: float
    full: bool
    own_seed: int | None


def read_runs(reading: Reading, headers: Sequence[Header]) -> Iterator[LoggedRun]:
    """Read ATC_FlexRL's logs, joining each run's LoFi and HiFi phases and its durations."""
    logs: dict[_Place, dict[str, Header]] = defaultdict(dict)
    timed = {}
    for header in headers:
        path = reading.path_of(header.file)
        if header.layout is DURATIONS_LAYOUT:
            reading.skipped[header.file.name] = "Durations of no run that was found."
            if named := DURATIONS_NAME.search(path.name):
                timed[path.parent, named[1].upper()] = header
        elif named := NAME.match(str(path)):
            if logs[_place(header, named)].setdefault(named["phase"].lower(), header) is not header:
                raise FormatError(header.file.name, "is a second log of the same phase of a run")
        else:
            yield from _unplaced_run(reading, header)

    durations: dict[tuple[PurePosixPath, str], _Durations] = defaultdict(dict)
    for key in sorted(timed.keys() & {(place.root, place.algorithm) for place in logs}):
        durations[key] = _read_durations(read_table(timed[key], reading.notices))
        del reading.skipped[timed[key].file.name]
    for place in sorted(logs, key=lambda p: (p.algorithm, p.percent, p.root, p.full)):
        if run := _run(reading, place, logs[place]):
            key = place.root, place.algorithm
            if (seconds := _train_seconds(place, durations[key], run)) is not None:
                run = replace(run, train_seconds=seconds, files=[*run.files, timed[key].file.name])
            if place.full and replace(place, full=False) in logs:
                run = replace(run, setting=(*run.setting, "full"))
            yield run


def _place(header: Header, named: re.Match[str]) -> _Place:
    full = named["percent"].lower() == "full"
    percent = 100.0 * (named["phase"].lower() == "lofi") if full else float(named["percent"])
    if percent > 100:
        raise FormatError(header.file.name, f"is in a folder for {percent:g}%, which is over 100")
    seed = int(named["seed"]) if named["seed"] else None
    return _Place(PurePosixPath(named["root"]), named["algorithm"].upper(), percent, full, seed)


def _run(reading: Reading, place: _Place, headers: Mapping[str, Header]) -> LoggedRun | None:
    read = {phase: _read_log(reading, headers[phase]) for phase in _PHASES if phase in headers}
    phases = {phase: episodes for phase, episodes in read.items() if episodes}
    if not phases:
        return None
    files = [headers[phase].file.name for phase in phases]
    for phase in _used_phases(place) - phases.keys():
        text = f"this run's {_PHASES[phase]} log is missing or empty, so it has no switch or time"
        reading.notices.append(remark(files[0], text))
    if len(phases) == 2:
        phases["hifi"]["step"] += phases["lofi"]["step"][-1]
    seed, folders = place.own_seed, place.root.parts
    if root := _ROOT.match(place.root.name):
        seed = int(root[1]) if seed is None and root[1] else seed
    above = folders[len(reading.source.folder.parts) :]
    return LoggedRun(
        "atc_flexrl",
        files,
        chained(list(phases.values())),
        stated=Labels(algorithm=place.algorithm, lofi_percent=place.percent, seed=seed),
        setting=setting_of(*(_ROOT.sub("", name) for name in above if name != "baseline")),
        lofi_episodes=len(phases["lofi"]["step"]) if "lofi" in phases else 0,
        lofi_steps=int(phases["lofi"]["step"][-1]) if "lofi" in phases else 0,
        simulator="bluesky",
    )


def _unplaced_run(reading: Reading, header: Header) -> Iterator[LoggedRun]:
    if episodes := _read_log(reading, header):
        file = header.file
        text = "it is outside an experiment folder, so its simulator is not known"
        reading.notices.append(remark(file.name, text))
        setting = setting_of(*folders_of(header), PurePosixPath(file.name).stem)
        hinted = reading.hints(file)
        yield LoggedRun("atc_flexrl", [file.name], episodes, hinted=hinted, setting=setting)


def _used_phases(place: _Place) -> set[str]:
    return {
        phase for phase, unused_at in (("lofi", 0), ("hifi", 100)) if place.percent != unused_at
    }


def _read_log(reading: Reading, header: Header) -> Episodes:
    table, episodes = read_table(header, reading.notices), Episodes()
    # An older log has one step of a phase that was stopped at once.
    if table.columns["timesteps"].tolist()[:2] not in ([], [1]):
        steps = steps_of(table, "episode", reading.notices)
        metrics = metrics_of(table, reading.notices)
        episodes = {"step": steps, "reward": table.columns["reward"], **metrics}
        if np.any(np.diff(table.columns["episode"]) == 0):
            episodes = _summed(table, steps, reading.notices)
            if metrics:
                text = f"left out {', '.join(metrics)}, which it has for steps and not for episodes"
                reading.notices.append(remark(header.file.name, text))
    if not episodes:
        reading.skipped[header.file.name] = NO_EPISODES
    return episodes


def _summed(table: Table, steps: Floats, notices: list[str]) -> Episodes:
    """An older log has a row for each step, and raises the number on an episode's last row."""
    advanced, stepped = np.diff(table.columns["episode"]), np.diff(steps)
    if np.median(stepped) != 1:
        cause = "repeats an episode's number, though the log has no row for each step"
        raise table.error(int(np.argmax(advanced == 0)) + 1, cause)
    restarts = (advanced < 0) | (np.diff(table.columns["timesteps"]) <= 0)
    if (gaps := ~restarts & (stepped != 1)).any():
        cause = "steps are missing before this one, so its episode cannot be summed"
        raise table.error(int(gaps.argmax()) + 1, cause)
    ends = np.append(False, (advanced > 0) & ~restarts)
    firsts = np.flatnonzero(np.append(True, ends[:-1] | restarts))
    lasts = np.append(firsts[1:], len(steps)) - 1
    whole, sums = ends[lasts], np.add.reduceat(table.columns["reward"], firsts)
    if not whole.all():
        count = (lasts - firsts + 1)[~whole].sum()
        text = f"dropped the steps of an episode that never ends ({count:,} in all)"
        notices.append(table.remark(firsts[~whole][0], text))
    return {"step": steps[lasts[whole]], "reward": sums[whole]} if whole.any() else {}


def _read_durations(table: Table) -> _Durations:
    durations: _Durations = {}
    for row, percent in enumerate(table.columns["percentage"].tolist()):
        seconds = {phase: float(table.columns[f"{phase}-duration"][row]) for phase in _PHASES}
        if percent in durations:
            raise table.error(row, "gives a percentage for the second time")
        if any(value < 0 for value in seconds.values()):
            raise table.error(row, "a duration is negative")
        durations[percent] = {phase: s for phase, s in seconds.items() if not math.isnan(s)}
    return durations


def _train_seconds(place: _Place, durations: _Durations, run: LoggedRun) -> float | None:
    """Absent unless each phase that the split calls for has both its log and its duration."""
    seconds = durations.get(math.inf if place.full else place.percent, {})
    used = _used_phases(place)
    episodes = {"lofi": run.lofi_episodes, "hifi": len(run.episodes["step"]) - run.lofi_episodes}
    if place.own_seed is not None or not all(episodes[p] and p in seconds for p in used):
        return None
    return sum(seconds[phase] for phase in (used if place.full else seconds))
