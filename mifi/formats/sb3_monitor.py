"""Stable-Baselines3's `*monitor.csv`: each episode's reward, length and time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from mifi.formats.delimited import Header, read_table
from mifi.formats.logged import (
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

LAYOUT = (Column("r"), Column("l", count=True), Column("t"), *SAFETY_COLUMNS)
NAME = re.compile(r"monitor\.csv$", re.IGNORECASE)
PROGRESS_LAYOUTS = [(Column("time/total_timesteps"),), (Column("rollout/ep_rew_mean"),)]
PROGRESS_ADVICE = (
    "It holds Stable-Baselines3's rolling means, not episodes. Import the run's monitor file, "
    "*monitor.csv, which the Monitor wrapper writes when it is given a file name."
)

_RANK = re.compile(r"(^|(env|rank|worker)[_-]?)\d+$", re.IGNORECASE)
# Not by a JSON parser: a spreadsheet splits that line into cells, and quotes them.
_START = re.compile(r"t_start\W+(\d+(?:\.\d+)?)")
_ENVIRONMENT = re.compile(r"env_id\W+(?!None\b|null\b)([\w./:-]+)")


def read_runs(reading: Reading, headers: Sequence[Header]) -> Iterator[LoggedRun]:
    """The numbered monitors of a folder are one vectorised run, with episodes in order of time."""
    groups = defaultdict(list)
    for header in headers:
        stem = re.sub(r"[._-]?(monitor)?\.\w+$", "", PurePosixPath(header.file.name).name.lower())
        environment = _ENVIRONMENT.findall(header.text)[:1]
        groups[*folders_of(header), *environment, *_RANK.split(stem)[::3]].append(header)
    for names, group in groups.items():
        starts = [float(next(iter(_START.findall(header.text)), "nan")) for header in group]
        delays = np.nan_to_num(np.array(starts) - np.min(starts))
        parts = {}
        for header, delay in zip(group, delays, strict=True):
            if part := _read(header, delay, reading.notices):
                parts[header.file.name] = part
            else:
                reading.skipped[header.file.name] = "It has no episodes."
        if parts:
            episodes = _merged(list(parts.values()))
            yield LoggedRun(
                "sb3_monitor",
                list(parts),
                episodes,
                hinted=reading.hints(group[0].file),
                setting=setting_of(*names),
                train_seconds=float(episodes["seconds"][-1]),
            )


def _read(header: Header, delay_seconds: float, notices: list[str]) -> Episodes:
    table = read_table(header, notices)
    seconds, lengths = table.columns["t"], table.columns["l"]
    if not len(seconds):
        return {}
    for row in np.flatnonzero((lengths == 0) | (seconds < 0)):
        raise table.error(row, "an episode takes at least one step, and t is not negative")
    if (restarts := np.diff(seconds) < 0).any():
        row = int(restarts.argmax()) + 1
        if restarts.sum() > max(1, len(seconds) // 20):
            raise table.error(row, "t goes back, here and further on; rows are out of order")
        text = f"t starts again ({restarts.sum()} in all); it was counted on"
        notices.append(table.remark(row, text))
    return {
        "step": lengths,
        "reward": table.columns["r"],
        "seconds": counted_on(seconds, restarts) + delay_seconds,
        **safety_of(table, notices),
    }


def _merged(parts: Sequence[Episodes]) -> Episodes:
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in shared}
    order = np.argsort(joined["seconds"], kind="stable")
    episodes = {name: values[order] for name, values in joined.items()}
    return episodes | {"step": np.cumsum(episodes["step"])}
