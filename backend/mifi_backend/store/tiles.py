"""Learning curves at several resolutions, so that drawing one never scans its episodes.

A run's episodes fall into buckets of 1, 8, 64... episodes. Bucket 0 starts at the switch at every
width, so no bucket spans it and the LoFi phase has negative indices. A tile is a row with up to
`TILE_BUCKETS` consecutive buckets as little-endian float32. The constants below are part of the
stored format: changing one needs a migration that rebuilds the tiles from the episodes.

Where episodes differ in length, neither the switch nor their number is known beforehand. A run's
tiles are then laid out anew, from its finest ones, when it switches or needs another width.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, select
from sqlmodel import col

from mifi.analysis import Buckets
from mifi.analysis.course import Course
from mifi.analysis.inputs import Integers
from mifi_backend.store.tables import CurveTile
from mifi_backend.store.upsert import upsert

FANOUT = 8
TILE_BUCKETS = 240  # a multiple of FANOUT, and a row that Postgres does not move out of line
COARSEST_BUCKETS = 512
_STORED = np.dtype("<f4")

Values = NDArray[np.floating[Any]]
_Stored = dict[tuple[int, int, str], tuple[bytes, ...]]
"""The means, the worst values and the missing counts of a run, a width and a metric."""


@dataclass(frozen=True)
class Grid:
    """A run's buckets of one width."""

    switch: int
    """The episode at which bucket 0 starts."""
    width: int

    def bucket_of(self, episode: int) -> int:
        return (episode - self.switch) // self.width

    def tile_of(self, episode: int) -> int:
        return self.bucket_of(episode) // TILE_BUCKETS

    def first_bucket(self, tile: int) -> int:
        return max(tile * TILE_BUCKETS, self.bucket_of(0))

    def edges(self, first: int, buckets: int, episodes: int) -> NDArray[np.int64]:
        """Of `buckets` buckets from the one numbered `first`, in a run with `episodes` so far."""
        edges = np.arange(first, first + buckets + 1) * self.width + self.switch
        edges[0], edges[-1] = max(edges[0], 0), min(edges[-1], episodes)
        return edges


class Layout(NamedTuple):
    """The grids that a run has tiles in."""

    switch: int
    widths: tuple[int, ...]

    @classmethod
    def of(cls, course: Course) -> "Layout":
        episodes, widths = course.episodes if course.is_counted else course.record.episodes, [1]
        while episodes > widths[-1] * COARSEST_BUCKETS:
            widths.append(widths[-1] * FANOUT)
        return cls(course.lofi_episodes if course.is_settled else 0, tuple(widths))


@dataclass(frozen=True)
class Tail:
    """All of a run's episodes from `first_episode` on."""

    course: Course
    first_episode: int
    values: Values
    """(curve, episode)"""
    stored: Layout
    """That of its tiles so far."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(curve.name for curve in self.course.curves)


@dataclass(frozen=True)
class Stretch:
    """The whole buckets of a run that cover some episodes."""

    run_id: int
    grid: Grid
    episodes: range
    stored_episodes: int


def read(connection: Connection, metric: str, stretches: Sequence[Stretch]) -> list[Buckets]:
    """At most one stretch for each run and width, and no empty one. All get `missing`, or none."""
    spans = [
        (s.run_id, s.grid.width, s.grid.tile_of(s.episodes[0]), s.grid.tile_of(s.episodes[-1]))
        for s in stretches
    ]
    stored = _fetch(connection, metric, spans)
    has_gaps = any(missing != bytes(len(missing)) for *_, missing in stored.values())
    buckets, place_of = [], cache(_place)  # the seeds of a cell mostly share one
    for s in stretches:
        wanted, first_episode, count = place_of(s.grid, s.episodes, s.stored_episodes)
        layers = stored[s.run_id, s.grid.width, metric][: 3 if has_gaps else 2]
        values = np.frombuffer(b"".join(layers), _STORED).reshape(len(layers), -1)[:, wanted]
        buckets.append(Buckets(first_episode, count, *values.astype(np.float64)))
    return buckets


def write(connection: Connection, tails: Mapping[int, Tail]) -> None:
    """Bring these runs' tiles up to date with their newest episodes."""
    tails = {run_id: _in_present_layout(connection, run_id, t) for run_id, t in tails.items()}
    _store_tails(connection, tails, _fetch(connection, None, _open_spans(tails)))


def truncate(connection: Connection, tails: Mapping[int, Tail]) -> None:
    """As `write`, for tails that end before what is stored does."""
    tails = {run_id: _in_present_layout(connection, run_id, t) for run_id, t in tails.items()}
    stored = _fetch(connection, None, _open_spans(tails))
    for run_id, width, tile, _ in _open_spans(tails):
        later = col(CurveTile.run_id) == run_id, col(CurveTile.width) == width
        connection.execute(delete(CurveTile).where(*later, col(CurveTile.tile) >= tile))
    _store_tails(connection, tails, stored)


def has_uncounted_gaps(connection: Connection, run_id: int) -> bool:
    """Whether some episode lacks a metric, in tiles from before they counted those."""
    means = select(col(CurveTile.means)).filter_by(run_id=run_id, width=1, missing=None)
    return not np.isfinite(np.frombuffer(b"".join(connection.scalars(means)), _STORED)).all()


def _in_present_layout(connection: Connection, run_id: int, tail: Tail) -> Tail:
    """If its course has outgrown its tiles, they are deleted, and the tail holds the whole run."""
    if (layout := Layout.of(tail.course)) == tail.stored:
        return tail
    grid, values = Grid(tail.stored.switch, 1), tail.values
    if kept := tail.first_episode:
        finest = _fetch(connection, None, [(run_id, 1, grid.tile_of(0), grid.tile_of(kept - 1))])
        values = _after([finest[run_id, 1, name][0] for name in tail.names], kept, values)
    connection.execute(delete(CurveTile).filter_by(run_id=run_id))
    return Tail(tail.course, 0, values, layout)


def _open_spans(tails: Mapping[int, Tail]) -> list[tuple[int, int, int, int]]:
    return [
        (run_id, width, tile, tile)
        for run_id, tail in tails.items()
        for width in tail.stored.widths
        for tile in [Grid(tail.stored.switch, width).tile_of(tail.first_episode)]
    ]


def _fetch(
    connection: Connection, only: str | None, spans: Sequence[tuple[int, int, int, int]]
) -> _Stored:
    """Spans (run, width, first tile, last tile) joined end to end, by (run, width, metric)."""
    if not spans:
        return {}
    # Binding this many numbers takes longer than the query. CROSS JOIN makes SQLite start at them.
    listed = ", ".join("({:d}, {:d}, {:d}, {:d})".format(*span) for span in set(spans))
    query = (
        "SELECT tile, run_id, width, metric, means, worst, missing"
        f" FROM (VALUES {listed}) AS span CROSS JOIN curve_tile"
        " WHERE run_id = column1 AND width = column2 AND tile BETWEEN column3 AND column4"
    )
    if only:
        query += " AND metric = " + ("?" if connection.dialect.name == "sqlite" else "%s")
    rows = connection.exec_driver_sql(query, (only,) if only else ()).all()
    parts = defaultdict(list)
    for _, run_id, width, metric, means, worst, missing in sorted(rows, key=itemgetter(0)):
        parts[run_id, width, metric].append((means, worst or means, missing or bytes(len(means))))
    return {key: tuple(map(b"".join, zip(*tiles, strict=True))) for key, tiles in parts.items()}


def _place(grid: Grid, episodes: range, stored_episodes: int) -> tuple[slice, Integers, Integers]:
    """Where a stretch's buckets lie in its tiles, and each one's first episode and count."""
    first, stop = grid.bucket_of(episodes[0]), grid.bucket_of(episodes[-1]) + 1
    start = grid.first_bucket(grid.tile_of(episodes[0]))
    edges = grid.edges(first, stop - first, stored_episodes)
    return slice(first - start, stop - start), edges[:-1], np.diff(edges)


def _store_tails(connection: Connection, tails: Mapping[int, Tail], stored: _Stored) -> None:
    alike: dict[object, dict[int, Tail]] = defaultdict(dict)  # as the seeds of a cell mostly are
    for id_, tail in tails.items():
        alike[tail.first_episode, tail.values.shape, tail.stored, tail.course.curves][id_] = tail
    upsert(connection, CurveTile, [row for own in alike.values() for row in _spliced(own, stored)])


def _spliced(tails: Mapping[int, Tail], stored: _Stored) -> Iterator[dict[str, Any]]:
    """The tiles that tails of the same episodes change. Each width's are merged into the next's."""
    tail = next(iter(tails.values()))
    episodes = tail.first_episode + tail.values.shape[1]
    changed, lines = tail.first_episode - tail.stored.switch, list(product(tails, tail.names))
    signs = [[-1.0 if curve.higher_is_better else 1.0] for curve in tail.course.curves]
    worse = np.array(signs * len(tails))
    means = worst = np.concatenate([own.values for own in tails.values()]).astype(_STORED)
    missing = (~np.isfinite(means)).astype(_STORED)
    for width in tail.stored.widths:
        grid = Grid(tail.stored.switch, width)
        start = grid.first_bucket(changed // TILE_BUCKETS)
        if changed > start:
            old = zip(*(stored[run_id, width, name] for run_id, name in lines), strict=True)
            means, worst, missing = map(_after, old, [changed - start] * 3, (means, worst, missing))
        yield from _rows(lines, width, start, means, worst, missing)
        changed = start // FANOUT
        if (buckets := means.shape[1]) and width < tail.stored.widths[-1]:
            counts = np.diff(grid.edges(start, buckets, episodes)) - missing
            cuts = np.arange(changed * FANOUT - start, buckets, FANOUT).clip(0)
            sums = np.add.reduceat(np.where(counts, means, 0) * counts, cuts, axis=1)
            with np.errstate(invalid="ignore"):
                means = (sums / np.add.reduceat(counts, cuts, axis=1)).astype(_STORED)
            worst = (np.fmax.reduceat(worst * worse, cuts, axis=1) * worse).astype(_STORED)
            missing = np.add.reduceat(missing, cuts, axis=1)


def _after(tiles: Sequence[bytes], kept: int, values: Values) -> Values:
    """Runs that go back may have come unequally far, so their tiles differ in length."""
    heads = b"".join(tile[: kept * _STORED.itemsize] for tile in tiles)
    return np.concatenate([np.frombuffer(heads, _STORED).reshape(len(tiles), kept), values], axis=1)


def _rows(
    lines: Sequence[tuple[int, str]],
    width: int,
    start: int,
    means: Values,
    worst: Values,
    missing: Values,
) -> Iterator[dict[str, Any]]:
    stop = start + means.shape[1]
    for tile in (
        range(start // TILE_BUCKETS, (stop - 1) // TILE_BUCKETS + 1) if stop > start else ()
    ):
        part = slice(max(tile * TILE_BUCKETS - start, 0), (tile + 1) * TILE_BUCKETS - start)
        gaps = missing[:, part].sum(axis=1).tolist()
        for line, (run_id, metric) in enumerate(lines):
            yield {
                "run_id": run_id,
                "width": width,
                "metric": metric,
                "tile": tile,
                "means": means[line, part].tobytes(),
                "worst": worst[line, part].tobytes() if width > 1 else b"",
                "missing": missing[line, part].tobytes() if gaps[line] else None,
            }
