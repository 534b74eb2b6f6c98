"""Importing an ATC_FlexRL folder of the paper's size, each export of it, and its archive's import.

Each is timed as a `mifi` command, start-up included. Run it from a checkout, as it starts Postgres
the way the tests do.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import perf_counter

from benchmarks.processes import MIFI, scratch_environment
from mifi.spec import StudySpec
from mifi_backend.features.exchange.exporting import EXPORTS
from tests.formats.log_files import write_experiments
from tests.support.servers import Postgres

DATABASES = {"sqlite": "SQLite", "postgres": "Postgres"}
FORMATS = ("csv", "parquet", "tensorboard", "archive")
"""Logs hold no evaluations."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--episodes", type=int, default=StudySpec().episodes, help="of each run")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    paper = StudySpec()
    episodes, seeds = (
        (50, paper.seeds[:1]) if arguments.quick else (arguments.episodes, paper.seeds)
    )
    grid = paper.algorithms, list(map(int, paper.lofi_percent)), seeds
    total = episodes * len(grid[0]) * len(grid[1]) * len(seeds)

    with tempfile.TemporaryDirectory() as folder:
        logs = write_experiments(Path(folder, "experiments"), *grid, episodes)
        columns = {DATABASES[name]: _measure(name, logs, total) for name in arguments.database}
    print(f"| {total:,} episodes: seconds / peak MiB | " + " | ".join(columns) + " |")
    print("|---|" + "--:|" * len(columns))
    for row in next(iter(columns.values())):
        print(f"| {row} | " + " | ".join(column[row] for column in columns.values()) + " |")


def _measure(database: str, logs: Path, episodes: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, _two_labs(database, folder) as (here, there):
        column = {
            "`mifi status`, for comparison": _timed(here, "status"),
            "Import": _timed(here, "import", str(logs)),
            "Import again, which stores nothing": _timed(here, "import", str(logs)),
        }
        files = {name: Path(folder, EXPORTS[name].file_name) for name in FORMATS}
        for name, file in files.items():
            cost = _timed(here, "export", "1", f"--format={name}", f"--output={file}")
            column[f"Export as `{name}`"] = cost
        column["Import the archive"] = _timed(there, "import", str(files["archive"]))
        with files["csv"].open() as table:
            if (rows := sum(1 for _ in table) - 1) != episodes:
                raise RuntimeError(f"the export has {rows} of {episodes} episodes")
    return column


@contextmanager
def _two_labs(database: str, folder: str) -> Iterator[list[dict[str, str]]]:
    labs = [scratch_environment(f"{folder}/{name}") for name in ("here", "there")]
    if database == "sqlite":
        yield _migrated(labs)
        return
    with closing(Postgres(on_disk=True)) as server:
        yield _migrated([lab | {"MIFI_DATABASE_URL": server.new_database()} for lab in labs])


def _migrated(labs: list[dict[str, str]]) -> list[dict[str, str]]:
    for lab in labs:
        _timed(lab, "migrate")
    return labs


def _timed(lab: dict[str, str], *arguments: str) -> str:
    start = perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*MIFI, *arguments], env=lab, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read())
    seconds, unit = perf_counter() - start, 1 if sys.platform == "darwin" else 1024
    print(f"{arguments[0]}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU", file=sys.stderr)
    return f"{seconds:.1f} / {usage.ru_maxrss * unit / 2**20:.0f}"


if __name__ == "__main__":
    main()
