"""Which episodes a figure of curves shows, and where on its x axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mifi.analysis.figures.canvas import Canvas, Json, filtered
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.inputs import CellKey, Floats, RunResult, StudyResults
from mifi.analysis.metrics import WINDOW_EPISODES
from mifi.spec import StudySpec

X_TITLES = {
    "episodes": "Training (episodes)",
    "steps": "Training (steps)",
    "time": "Training time, if run alone (min)",
}
X_UNITS = {"episodes": "episodes", "steps": "steps", "time": "minutes"}


@dataclass(frozen=True)
class Scale:
    """Where episodes lie on the x axis: a straight line on each side of the switch."""

    episodes: Sequence[float]
    x: Sequence[float]

    def place(self, episode: Floats) -> Floats:
        return np.interp(episode, self.episodes, self.x)

    def visible(self, low: float | None, high: float | None) -> tuple[float, float]:
        """The episodes between two places on the axis."""
        limits = [-math.inf if low is None else low, math.inf if high is None else high]
        start, stop = sorted(np.interp(limits, self.x, self.episodes).tolist())
        return start, stop


@dataclass(frozen=True)
class CellView:
    """What is shown of one algorithm at one split."""

    runs: Sequence[RunResult]
    scale: Scale
    start: float
    stop: float
    smoothing: int

    def episodes(self) -> range:
        """Those to load: the visible ones, and as far beyond as their averages reach."""
        margin = self.smoothing / 2 + 1
        last = min(self.stop + margin, self.scale.episodes[-1])
        return range(max(0, math.floor(self.start - margin)), math.ceil(last))


def curve_views(study: StudyResults, options: FigureOptions) -> dict[CellKey, CellView]:
    views = {}
    for key, runs in filtered(study, options).by_cell().items():
        if scale := _scale(study.spec, runs, options):
            views[key] = CellView(runs, scale, *scale.visible(options.x_min, options.x_max), 0)
    # At the switch, two windows of smoothing narrow to the very windows of the transfer penalty.
    span = max((view.stop - view.start for view in views.values()), default=0)
    automatic = min(2 * WINDOW_EPISODES, int(span / 20))
    smoothing = automatic if options.smoothing is None else options.smoothing
    return {key: replace(view, smoothing=smoothing) for key, view in views.items()}


def _scale(spec: StudySpec, runs: Sequence[RunResult], options: FigureOptions) -> Scale | None:
    """None on a time axis until a run's steps have been timed."""
    lofi = spec.lofi_rounds(runs[0].lofi_percent) * spec.n_envs
    episodes, x = [0.0], [0.0]
    for simulator, end in (spec.low_fidelity, lofi), (spec.high_fidelity, spec.episodes):
        if end == episodes[-1]:
            continue
        per_episode = 1.0 if options.x == "episodes" else spec.task.episode_steps
        if options.x == "time":
            costs = [run.step_seconds[simulator] for run in runs if run.step_seconds]
            if not costs:
                return None
            per_episode *= sum(costs) / len(costs) / 60
        x.append(x[-1] + (end - episodes[-1]) * per_episode)
        episodes.append(end)
    return Scale(episodes, x)


def x_axis(canvas: Canvas, title: str, options: FigureOptions, whole: Sequence[float]) -> Json:
    """It spans the whole of training from the start, so that live curves grow in place."""
    axis = canvas.axis(title, uirevision=title, autorangeoptions={"include": list(whole)})
    if options.x_min is not None or options.x_max is not None:
        low = whole[0] if options.x_min is None else options.x_min
        axis["range"] = sorted([low, whole[1] if options.x_max is None else options.x_max])
    return axis
