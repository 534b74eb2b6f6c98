"""From buckets of episodes to the points of a line: smoothing, averaging and thinning.

Each works on one side of the switch at a time, so nothing blurs across it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mifi.analysis.inputs import Buckets, Floats, Integers


@dataclass(frozen=True)
class Line:
    """Points in order. One whose value is NaN parts the two sides of the switch."""

    episode: Floats
    """Episodes trained at the middle of each point's bucket."""
    value: Floats
    std: Floats
    """Across seeds; NaN where there is one."""
    n: Integers


def smooth(
    runs: Sequence[Buckets], switch: int | None, window: float
) -> list[tuple[Floats, Floats]]:
    """Centred moving averages: for each side of the switch, positions and values (run, position).

    Positions are those of the run that has come furthest; a run is NaN where it has not been. A
    window narrows at the switch and at the ends of a run, and covers at least its own bucket.
    """
    if not runs:
        return []
    edges = [np.append(run.first_episode, run.first_episode[-1] + run.count[-1]) for run in runs]
    grid = max(edges, key=lambda run_edges: run_edges[-1]).astype(np.float64)
    middle = (grid[:-1] + grid[1:]) / 2
    start, stop = (
        np.minimum(grid[:-1], middle - window / 2),
        np.maximum(grid[1:], middle + window / 2),
    )
    split = 0 if switch is None else int(np.searchsorted(middle, switch))
    if switch is not None:
        stop[:split], start[split:] = stop[:split].clip(max=switch), start[split:].clip(min=switch)

    values = np.full((len(runs), len(middle)), np.nan)
    for row, run, run_edges in zip(values, runs, edges, strict=True):
        first, last = run_edges[0], run_edges[-1]
        reached = slice(np.searchsorted(grid[1:], first, "right"), np.searchsorted(grid[:-1], last))
        totals = np.append(0, np.cumsum(run.mean * run.count))
        low, high = np.maximum(start[reached], first), np.minimum(stop[reached], last)
        sums = np.interp(high, run_edges, totals) - np.interp(low, run_edges, totals)
        row[reached] = sums / (high - low)
    sides = (slice(0, split), slice(split, None))
    return [(middle[side], values[:, side]) for side in sides if len(middle[side])]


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


def mean_line(sides: Sequence[tuple[Floats, Floats]], points: int) -> Line:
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


def worst_line(runs: Sequence[Buckets], switch: int | None, lowest: bool, points: int) -> Line:
    """The worst single episode of any run in each bucket, which no bucket's mean would show."""
    worst = [run if run.worst is None else replace(run, mean=run.worst) for run in runs]
    pick = np.fmin if lowest else np.fmax
    sides = smooth(worst, switch, 0)
    return mean_line([(at, pick.reduce(values, keepdims=True)) for at, values in sides], points)


def seed_lines(
    sides: Sequence[tuple[Floats, Floats]], seeds: Sequence[int], points: int
) -> Mapping[int, Line]:
    total = sum(len(positions) for positions, _ in sides)
    lines = {}
    for row, seed in enumerate(seeds):
        parts = []
        for positions, values in sides:
            reached = np.flatnonzero(np.isfinite(values[row]))
            if len(reached):
                kept = reached[extremes(values[row, reached], points * len(reached) // total)]
                alone = np.full(len(kept), np.nan), np.ones(len(kept))
                parts.append(np.array([positions[kept], values[row, kept], *alone]))
        lines[seed] = _join(parts)
    return lines


def chain(lines: Sequence[Line]) -> Line:
    """Several lines as one, for a single trace. Each already ends in a gap."""
    parts = [np.stack([line.episode, line.value, line.std, line.n])[:, :-1] for line in lines]
    return _join(parts)


def _join(parts: Sequence[Floats]) -> Line:
    gap = np.array([[np.nan], [np.nan], [np.nan], [0]])
    joined = np.concatenate([piece for part in parts for piece in (part, gap)] or [gap], axis=1)
    return Line(joined[0], joined[1], joined[2], joined[3].astype(np.int64))
