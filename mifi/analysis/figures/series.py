"""From buckets of episodes to the points of a line: smoothing, averaging and thinning.

Each works on one side of the switch at a time, so nothing blurs across it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mifi.analysis.inputs import Buckets, Floats, Integers

Side = tuple[Floats, Floats]
"""Positions, and values as (run, position). A run is NaN where it has not been."""


@dataclass(frozen=True)
class Line:
    """Points in order. One whose value is NaN parts the two sides of the switch."""

    x: Floats
    """The middle of each point's bucket."""
    value: Floats
    std: Floats
    """Across seeds; NaN where there is one."""
    n: Integers

    def points(self) -> Iterator[tuple[float, float, float, int]]:
        columns = self.x.tolist(), self.value.tolist(), self.std.tolist(), self.n.tolist()
        return (point for point in zip(*columns, strict=True) if point[3])


def smooth(runs: Sequence[Buckets], hifi_start: int, window: float) -> list[Side]:
    """Centred moving averages, before and after the episode `hifi_start`. Either side may be empty.

    Positions are the episodes of the run that has come furthest. A window narrows at the switch
    and at the ends of a run, and covers at least its own bucket.
    """
    if not runs:
        return []
    edges = [np.concatenate([r.first_episode, r.first_episode[-1:] + r.count[-1]]) for r in runs]
    grid = max(edges, key=lambda run_edges: run_edges[-1]).astype(np.float64)
    middle = (grid[:-1] + grid[1:]) / 2
    start = np.minimum(grid[:-1], middle - window / 2)
    stop = np.maximum(grid[1:], middle + window / 2)
    split = int(np.searchsorted(middle, hifi_start))
    stop[:split] = stop[:split].clip(max=hifi_start)
    start[split:] = start[split:].clip(min=hifi_start)

    values = np.full((len(runs), len(middle)), np.nan)
    for row, run, run_edges in zip(values, runs, edges, strict=True):
        first, last = run_edges[0], run_edges[-1]
        reached = slice(grid[1:].searchsorted(first, "right"), grid[:-1].searchsorted(last))
        low, high = np.maximum(start[reached], first), np.minimum(stop[reached], last)
        row[reached] = _means_between(run, run_edges, low, high)
    sides = (slice(0, split), slice(split, None))
    return [(middle[side], values[:, side]) for side in sides]


def _means_between(run: Buckets, edges: Integers, low: Floats, high: Floats) -> Floats:
    """Of the episodes that have a value; NaN where none has."""

    def sums(values: Floats) -> Floats:
        totals = np.zeros(len(edges))
        values.cumsum(out=totals[1:])
        between: Floats = np.interp(high, edges, totals) - np.interp(low, edges, totals)
        return between

    known = np.isfinite(run.mean)
    if run.missing is None and known.all():
        return sums(run.mean * run.count) / (high - low)
    weights = known * (run.count - (0.0 if run.missing is None else run.missing))
    counts = sums(weights)
    return sums(np.where(known, run.mean, 0) * weights) / np.where(counts > 0, counts, np.nan)


def on_one_grid(groups: Sequence[Sequence[Side]], shared_span: bool = False) -> Sequence[Side]:
    """Runs whose positions differ, interpolated at common ones within the span of each, or all."""
    groups = [sides for sides in groups if sides]
    if len(groups) == 1:
        return groups[0]
    merged = []
    for side in zip(*groups, strict=True):
        parts = [(at, values) for at, values in side if len(at)]
        grid, *others = sorted((at for at, _ in side), key=len, reverse=True)
        for at in filter(len, others):
            if shared_span:
                grid = grid[(at[0] <= grid) & (grid <= at[-1])]
            else:
                grid = np.concatenate([at[at < grid[0]], grid, at[at > grid[-1]]])
        rows = [np.interp(grid, at, row, np.nan, np.nan) for at, values in parts for row in values]
        merged.append((grid, np.reshape(rows, (len(rows), len(grid)))))
    return merged


def extremes(values: Floats, points: int) -> Integers:
    """Indices of about `points` values that keep both ends, and every stretch's low and high."""
    size = math.ceil(2 * len(values) / max(points, 2))
    if size <= 2:
        return np.arange(len(values))
    starts = np.arange(0, len(values), size)
    stretches = np.append(values, np.full(-len(values) % size, values[-1])).reshape(-1, size)
    keep = np.zeros(stretches.size, dtype=bool)
    keep[starts + stretches.argmin(axis=1)] = keep[starts + stretches.argmax(axis=1)] = True
    keep[[0, len(values) - 1]] = True
    return np.flatnonzero(keep)


def mean_line(sides: Sequence[Side], points: int) -> Line:
    """The mean over the runs that have reached each position, thinned to about `points`."""
    total = sum(len(positions) for positions, _ in sides)
    parts = []
    for positions, values in sides:
        present = np.isfinite(values)
        n = present.sum(axis=0)
        reached = np.flatnonzero(n)
        if len(reached) == 0:
            continue
        mean = values.sum(axis=0, where=present)[reached] / n[reached]
        thinned = extremes(mean, points * len(reached) // total)
        kept, mean = reached[thinned], mean[thinned]
        squares = ((values[:, kept] - mean) ** 2).sum(axis=0, where=present[:, kept])
        std = np.sqrt(squares / np.where(n[kept] > 1, n[kept] - 1, np.nan))
        parts.append(np.stack([positions[kept], mean, std, n[kept]]))
    return _join(parts)


def worst(runs: Sequence[Buckets], hifi_start: int, lowest: bool) -> list[Side]:
    """The worst single episode of any run in each bucket, which no bucket's mean would show."""
    extreme = [run if run.worst is None else replace(run, mean=run.worst) for run in runs]
    pick = np.fmin if lowest else np.fmax
    return [
        (at, pick.reduce(values, keepdims=True)) for at, values in smooth(extreme, hifi_start, 0)
    ]


def single_lines(sides: Sequence[Side], points: int) -> list[Line]:
    """One for each run."""
    total = sum(len(positions) for positions, _ in sides)
    lines = []
    for row in range(len(sides[0][1]) if sides else 0):
        parts = []
        for positions, values in sides:
            reached = np.flatnonzero(np.isfinite(values[row]))
            if len(reached):
                kept = reached[extremes(values[row, reached], points * len(reached) // total)]
                alone = np.full(len(kept), np.nan), np.ones(len(kept))
                parts.append(np.array([positions[kept], values[row, kept], *alone]))
        lines.append(_join(parts))
    return lines


def chain(lines: Sequence[Line]) -> Line:
    """Several lines as one, for a single trace. Each already ends in a gap."""
    parts = [np.stack([line.x, line.value, line.std, line.n])[:, :-1] for line in lines]
    return _join(parts)


def _join(parts: Sequence[Floats]) -> Line:
    gap = np.array([[np.nan], [np.nan], [np.nan], [0]])
    joined = np.concatenate([piece for part in parts for piece in (part, gap)] or [gap], axis=1)
    return Line(joined[0], joined[1], joined[2], joined[3].astype(np.int64))
