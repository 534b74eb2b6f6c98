"""BlueSky-Gym's `{env}_{ALGO}.csv`: a row for each episode, all of them flown in BlueSky."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from mifi.formats.delimited import Header, read_table
from mifi.formats.logged import (
    NO_EPISODES,
    SAFETY_COLUMNS,
    Labels,
    LoggedRun,
    Reading,
    folders_of,
    safety_of,
    setting_of,
    steps_of,
)
from mifi.formats.numerals import Column

LAYOUT = (
    Column("timesteps", count=True),
    Column("episodes", count=True),
    Column("total_reward"),
    *SAFETY_COLUMNS,
)
NAME = re.compile(r"(?:^|/)([^/]+-v\d+)_([a-z][a-z0-9]{1,19})\.csv$", re.IGNORECASE)


def read_runs(reading: Reading, headers: Sequence[Header]) -> Iterator[LoggedRun]:
    """Read a run from each of BlueSky-Gym's logs that has episodes."""
    for header in headers:
        file, table = header.file, read_table(header, reading.notices)
        if not len(table.lines):
            reading.skipped[file.name] = NO_EPISODES
            continue
        named = NAME.search(file.name)
        yield LoggedRun(
            "bluesky_gym",
            [file.name],
            {
                "step": steps_of(table, "episodes", reading.notices),
                "reward": table.columns["total_reward"],
                **safety_of(table, reading.notices),
            },
            stated=Labels(algorithm=named[2] if named else None),
            hinted=reading.hints(file).model_copy(update={"lofi_percent": 0.0}),
            setting=setting_of(
                *folders_of(header), named[1] if named else PurePosixPath(file.name).stem
            ),
            in_bluesky=True,
        )
