"""Learning curves at the finest resolution that a figure can use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, select
from sqlmodel import col

from mifi.analysis import Buckets, RunResult
from mifi.analysis.milestones import MAX_MILESTONES
from mifi_backend.store import tiles
from mifi_backend.store.tables import Episode

RUN_BUCKETS = 4000
FIGURE_BUCKETS = 250_000
NEAR_SWITCH_EPISODES = 300
"""This close to the switch, buckets stay narrow enough to show a dip at its full depth."""
_EVEN_MILESTONES = 3
"""The start, the switch and the end are all that episodes of one length have."""


def load_curves(
    connection: Connection, runs: Sequence[RunResult], metric: str, wanted: Mapping[int, range]
) -> dict[int, Buckets]:
    """Buckets that cover each run's `wanted` episodes, for the runs that have any of them."""
    ranges = {r.run_id: _within(wanted.get(r.run_id, range(0)), 0, r.episodes) for r in runs}
    runs = [run for run in runs if ranges[run.run_id]]
    if not runs:
        return {}
    longest = max(map(len, ranges.values()))
    allowed = min(RUN_BUCKETS, FIGURE_BUCKETS / len(runs))

    stretches = []
    for run in runs:
        switch, stored = tiles.Layout.of(run.course)
        width = next((width for width in stored if longest <= width * allowed), stored[-1])
        grid, episodes = tiles.Grid(switch, width), ranges[run.run_id]
        while episodes:
            stretches.append(tiles.Stretch(run.run_id, grid, episodes, run.episodes))
            if grid.width <= tiles.FANOUT or run.course.switch != switch:
                break
            grid, episodes = _nearer(grid, episodes, run.episodes)

    layers = defaultdict(list)
    for stretch, buckets in zip(stretches, tiles.read(connection, metric, stretches), strict=True):
        layers[stretch.run_id].append(buckets)
    return {run_id: _inlaid(buckets) for run_id, buckets in layers.items()}


def with_logged_steps(connection: Connection, run: RunResult, buckets: Buckets) -> Buckets:
    """Where a log's episodes are drawn singly, and its milestones are too few to place each."""
    episodes, _ = run.course.step_milestones()
    is_exact = run.episodes <= MAX_MILESTONES or len(episodes) <= _EVEN_MILESTONES
    if run.course.planned or is_exact or buckets.count.max() > 1:
        return buckets
    shown = col(Episode.episode).between(*buckets.first_episode[[0, -1]].tolist())
    steps = select(col(Episode.step)).filter_by(run_id=run.run_id).where(shown).order_by("episode")
    return replace(buckets, end_step=np.array(connection.scalars(steps).all(), np.float64))


def _within(episodes: range, start: int, stop: int) -> range:
    return range(max(episodes.start, start), min(episodes.stop, stop))


def _nearer(grid: tiles.Grid, episodes: range, stored: int) -> tuple[tiles.Grid, range]:
    """The next finer grid, and the episodes of those of `grid`'s buckets that it replaces."""
    reach = -(-NEAR_SWITCH_EPISODES // grid.width)
    first = max(grid.bucket_of(episodes[0]), -reach)
    stop = min(grid.bucket_of(episodes[-1]) + 1, reach)
    near = range(grid.switch + first * grid.width, grid.switch + stop * grid.width)
    return tiles.Grid(grid.switch, grid.width // tiles.FANOUT), _within(near, 0, stored)


def _inlaid(layers: Sequence[Buckets]) -> Buckets:
    """Each layer set into the coarser one before it."""
    *coarser, inner = layers
    for outer in reversed(coarser):
        ends = inner.first_episode[0], inner.first_episode[-1] + inner.count[-1]
        start, stop = outer.first_episode.searchsorted(ends).tolist()
        names = "first_episode", "count", "mean", "worst", "missing"
        pairs = ((getattr(outer, name), getattr(inner, name)) for name in names)
        joined = [np.concatenate([a[:start], b, a[stop:]]) for a, b in pairs if a is not None]
        inner = Buckets(*joined)
    return inner
