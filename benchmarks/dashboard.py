"""The dashboard at the paper's size and at ten times that, while workers write.

Run it from a checkout, as it starts Postgres and Chromium the way the tests do. Ten times the
paper's size takes 5 to 10 GB of disk.
"""

import argparse
import http.client
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from playwright.sync_api import Browser

from benchmarks.dashboard_pages import delays_seconds, draw_seconds, get
from benchmarks.dashboard_study import build_study, ingest_rate, writing
from mifi_backend.startup import collect_garbage_less_often
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.support.browser import chromium
from tests.support.generated import Feed
from tests.support.lab import running_lab
from tests.support.servers import AUTHORIZATION, Postgres, local_settings

DATABASES = {"sqlite": "SQLite", "postgres": "Postgres"}
PAPER_RUNS = 210
CALLS = (
    "/studies/{id}",
    "/api/studies/{id}",
    "/api/studies/{id}/runs",
    "/api/studies/{id}/summary",
    "/api/studies/{id}/statistics",
    "/api/studies/{id}/figures/curves",
    "/api/studies/{id}/figures/curves?seeds=single",
    "/api/studies/{id}/figures/curves?x_min=900&x_max=1900",
    "/api/studies/{id}/figures/transfer",
    "/api/studies/{id}/figures/eval_reward",
    "/api/studies/{id}/figures/transfer_penalty",
    "/api/studies/{id}/figures/train_seconds",
    "/api/studies/{id}/figures/pareto",
)

Column = dict[str, str]


@dataclass(frozen=True)
class Size:
    episodes: int = 20_000
    """Of each run at scale 1."""
    calls: int = 100
    visits: int = 6
    pages: int = 50
    live_seconds: float = 15
    ingest_batches: int = 24


QUICK = Size(episodes=2000, calls=3, visits=2, pages=5, live_seconds=2, ingest_batches=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--scale", nargs="+", type=int, default=[1, 10], help="× the episodes")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    size = QUICK if arguments.quick else Size()

    collect_garbage_less_often()  # as a worker does, for which this process writes
    columns = {}
    with chromium() as browser, redirect_stdout(sys.stderr):  # the table alone goes to stdout
        for database in arguments.database:
            for scale in arguments.scale:
                heading = f"{DATABASES[database]}, {PAPER_RUNS * size.episodes * scale / 1e6:g}M"
                start = time.monotonic()
                columns[heading] = _measure(browser, database, scale, size)
                print(f"{heading} took {time.monotonic() - start:.0f} s")
    print_columns("Measure, by database and episodes", columns)


def print_columns(corner: str, columns: dict[str, Column]) -> None:
    print(f"| {corner} | " + " | ".join(columns) + " |")
    print("|---|" + "--:|" * len(columns))
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} | " + " | ".join(column.get(row, "") for column in columns.values()) + " |")


def _measure(browser: Browser, database: str, scale: int, size: Size) -> Column:
    with empty_store(database) as store:
        feed = build_study(store, size.episodes * scale)
        with running_lab(store.settings, command="serve") as lab:
            page = f"{lab.url}/studies/{feed.study_id}"
            with writing(feed):
                calls = _call_times(lab.url, feed, size.calls)
                first = [draw_seconds(browser, page, 1)[0] for _ in range(size.visits)]
                later = draw_seconds(browser, page, size.visits)[1:]
                curves = draw_seconds(browser, f"{page}/curves", size.visits)[1:]
            column = {
                "Study page drawn with an empty cache: median / worst (s)": (
                    f"{np.median(first):.3f} / {max(first):.3f}"
                ),
                "Study page drawn, median of later visits (s)": f"{np.median(later):.3f}",
                "Curves page drawn, likewise (s)": f"{np.median(curves):.3f}",
                **calls,
            }
            if scale == 1:
                live = delays_seconds(browser, feed, page, size.pages, size.live_seconds)
                for where, delays in zip(("Chromium", "the other pages"), live, strict=True):
                    row = f"Episode to {where}, {size.pages} pages open: median / worst (s)"
                    column[row] = f"{np.median(delays):.2f} / {max(delays):.2f}"
                column |= _export(lab.url, feed, psutil.Process(lab.process.pid))
        rate = ingest_rate(store, size.episodes * scale, size.ingest_batches)
    return column | {"Ingest (episodes/s)": f"{rate:,.0f}"}


@contextmanager
def empty_store(database: str) -> Iterator[Store]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = ""
        if database == "postgres":
            url = stack.enter_context(closing(Postgres(on_disk=True))).new_database()
        store = stack.enter_context(closing(Store(local_settings(folder, database_url=url))))
        migrate(store)
        yield store


def _call_times(url: str, feed: Feed, repeats: int) -> Column:
    """Each is computed afresh, as it names no revision. The first turn only loads code."""
    seconds: dict[str, list[float]] = {call: [] for call in CALLS}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        for _ in range(repeats + 1):
            for call, taken in seconds.items():
                start = time.perf_counter()
                get(connection, call.format(id=feed.study_id))
                taken.append(time.perf_counter() - start)
    return {
        f"`{call}`, p95 (ms)": f"{1000 * np.percentile(taken[1:], 95):.1f}"
        for call, taken in seconds.items()
    }


def _export(url: str, feed: Feed, server: psutil.Process) -> Column:
    before, sizes, rows = server.memory_info().rss, [], 0
    start = time.perf_counter()
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(
            "GET", f"/api/studies/{feed.study_id}/episodes.csv", headers=AUTHORIZATION
        )
        response = connection.getresponse()
        while chunk := response.read(2**20):
            rows += chunk.count(b"\n")
            sizes.append(server.memory_info().rss)
    if rows <= PAPER_RUNS * feed.spec.episodes:
        raise RuntimeError(f"the export has only {rows} rows")
    growth = [(max(part) - before) / 2**20 for part in (sizes[: len(sizes) // 10], sizes)]
    return {
        "CSV export (rows/s)": f"{rows / (time.perf_counter() - start):,.0f}",
        "API's growth in memory: first tenth / whole export (MiB)": "{:.1f} / {:.1f}".format(
            *growth
        ),
    }


if __name__ == "__main__":
    main()
