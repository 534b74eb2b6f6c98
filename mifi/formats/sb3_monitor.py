"""Stable-Baselines3's `*monitor.csv`: each episode's reward, length and time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from mifi.formats.delimited import Header, read_table
from mifi.formats.logged import (
    NO_EPISODES,
    SAFETY_COLUMNS,
    Episodes,
    LoggedRun,
    Reading,
    counted_on,
    folders_of,
    safety_of,
    setting_of,
)
from mifi.formats.numerals import Column
from mifi.formats.sources import SourceFile

LAYOUT = (Column("r"), Column("l", count=True), Column("t"), *SAFETY_COLUMNS)
NAME = re.compile(r"monitor\.csv$", re.IGNORECASE)
PROGRESS_LAYOUTS = [(Column("time/total_timesteps"),), (Column("rollout/ep_rew_mean"),)]
PROGRESS_ADVICE = (
    "Stable-Baselines3's progress.csv holds rolling means, not episodes. Import the run's "
    "monitor file, *monitor.csv, which the Monitor wrapper writes when it is given a file name."
)

_RANK = re.compile(r"(^|(env|rank|worker)[_-]?)\d+$", re.IGNORECASE)
# Not by a JSON parser: a spreadsheet splits that line into cells, and quotes them.
_START = re.compile(r"t_start\W+(\d+(?:\.\d+)?)")
_ENVIRONMENT = re.compile(r"env_id\W+(?!None\b|null\b)([\w./:-]+)")


@dataclass(frozen=True)
class _Monitor:
    file: SourceFile
    start: float
    """NaN if its first line is lost."""
    episodes: Episodes
    """With each one's length as its `step`."""


def read_runs(reading: Reading, headers: Sequence[Header]) -> Iterator[LoggedRun]:
    """The numbered monitors of a folder are one vectorised run, with episodes in order of time."""
    groups = defaultdict(list)
    for header in headers:
        stem = re.sub(r"[._-]?(monitor)?\.\w+$", "", PurePosixPath(header.file.name).name.lower())
        environment = _ENVIRONMENT.findall(header.text)[:1]
        groups[*folders_of(header), *environment, *_RANK.split(stem)[::3]].append(header)
    for names, group in groups.items():
        monitors = []
        for header in group:
            if episodes := _read(header, reading.notices):
                start = float(next(iter(_START.findall(header.text)), "nan"))
                monitors.append(_Monitor(header.file, start, episodes))
            else:
                reading.skipped[header.file.name] = NO_EPISODES
        for together in _side_by_side(monitors):
            episodes = _merged(together)
            yield LoggedRun(
                "sb3_monitor",
                [monitor.file.name for monitor in together],
                episodes,
                hinted=reading.hints(together[0].file),
                setting=setting_of(*names),
                train_seconds=float(episodes["seconds"][-1]),
            )


def _side_by_side(monitors: Sequence[_Monitor]) -> list[list[_Monitor]]:
    """One that starts after the others have ended is of another run."""
    runs: list[list[_Monitor]] = []
    for monitor in sorted(monitors, key=lambda monitor: monitor.start):
        if not runs or all(monitor.start > m.start + m.episodes["seconds"][-1] for m in runs[-1]):
            runs.append([])
        runs[-1].append(monitor)
    return runs


def _read(header: Header, notices: list[str]) -> Episodes:
    table = read_table(header, notices)
    seconds, lengths = table.columns["t"], table.columns["l"]
    if not len(seconds):
        return {}
    if (impossible := (lengths == 0) | (seconds < 0)).any():
        raise table.error(int(impossible.argmax()), "l should be 1 or more, and t 0 or more")
    if (restarts := np.diff(seconds) < 0).any():
        row = int(restarts.argmax()) + 1
        if restarts.sum() > max(1, len(seconds) // 20):
            raise table.error(row, "t goes back, here and further on; rows are out of order")
        text = f"t starts again ({restarts.sum()} in all); it was counted on"
        notices.append(table.remark(row, text))
    return {
        "step": lengths,
        "reward": table.columns["r"],
        "seconds": counted_on(seconds, restarts),
        **safety_of(table, notices),
    }


def _merged(monitors: Sequence[_Monitor]) -> Episodes:
    starts = np.array([monitor.start for monitor in monitors])
    parts = [
        monitor.episodes | {"seconds": monitor.episodes["seconds"] + delay}
        for monitor, delay in zip(monitors, np.nan_to_num(starts - starts.min()), strict=True)
    ]
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in shared}
    order = np.argsort(joined["seconds"], kind="stable")
    episodes = {name: values[order] for name, values in joined.items()}
    return episodes | {"step": np.cumsum(episodes["step"])}
