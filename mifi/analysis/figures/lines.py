"""Panels of curves: one for each algorithm with a colour for each split, or the reverse."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import Canvas, Json, typed, uid
from mifi.analysis.figures.options import CurveMetric, FigureOptions
from mifi.analysis.figures.series import Line
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import CellView
from mifi.analysis.inputs import Buckets, CellKey, RunResult, StudyResults
from mifi.analysis.metrics import switch_episode
from mifi.analysis.tables import Value
from mifi.analysis.wording import count, split_name

Y_TITLES: Mapping[CurveMetric, str] = {
    "reward": "Reward per episode",
    "intrusions": "Intrusion steps per episode",
    "drift": "Mean drift (rad)",
}
WORST_NOTE = "Faint lines follow the worst single episodes; zoom in to see every episode."
MAX_POINTS = 18_000
"""Of a whole figure, so that a browser draws it at once."""


class CurvePlot:
    """The curves of both the learning curves and the transfer view."""

    def __init__(
        self,
        canvas: Canvas,
        study: StudyResults,
        options: FigureOptions,
        views: Mapping[CellKey, CellView],
        x_unit: str,
    ) -> None:
        self.canvas, self.options, self.views, self.x_unit = canvas, options, views, x_unit
        self.spec = study.spec
        self.columns = ["algorithm", "lofi_percent", "seed", x_unit, options.metric, "std", "n"]
        self._panels: dict[str, str] = {}
        self._lines: dict[CellKey, Mapping[int, Line] | Line] = {}

    def names(self, key: CellKey) -> tuple[str, str]:
        """Of a cell's panel, and of its line."""
        algorithm, split = key[0], split_name(key[1])
        return (algorithm, split) if self.options.panels == "algorithm" else (split, algorithm)

    def colour(self, key: CellKey) -> str:
        theme = self.canvas.theme
        by_split = self.options.panels == "algorithm"
        return theme.lofi(key[1]) if by_split else theme.algorithms[key[0]]

    def group(self, key: CellKey) -> str:
        return uid("lofi", key[1]) if self.options.panels == "algorithm" else key[0]

    def panel(self, key: CellKey) -> str:
        return self._panels[self.names(key)[0]]

    def has_something(self, curves: Mapping[int, Buckets]) -> bool:
        """A zoom that holds no episodes counts: without axes there is no way to zoom out."""
        zoomed = self.options.x_min is not None or self.options.x_max is not None
        runs = (run for view in self.views.values() for run in view.runs)
        return any(zoomed or _has_episodes(curves, run) for run in runs)

    def draw(self, curves: Mapping[int, Buckets], x: Json) -> None:
        canvas, y_title = self.canvas, Y_TITLES[self.options.metric]
        titles = list(dict.fromkeys(self.names(key)[0] for key in self.views))
        panels = canvas.panels(titles, x, canvas.axis(y_title, uirevision=y_title))
        self._panels = dict(zip(titles, panels, strict=True))
        for group, key in {self.group(key): key for key in self.views}.items():
            stroke = {"color": self.colour(key), "width": 3}
            canvas.legend_entry(group, self.names(key)[1], mode="lines", line=stroke)

        single = self.options.seeds == "single"
        # These options bring other traces, which would not be hidden with the rest of their group.
        canvas.layout["legend"]["uirevision"] = f"{single}-{self.options.smoothing == 0}"
        lines = sum(len(view.runs) if single else 3 for view in self.views.values())
        points = min(canvas.width // canvas.columns(len(titles)), max(20, MAX_POINTS // lines))
        worst = {}
        for key, view in self.views.items():
            runs = [run for run in view.runs if _has_episodes(curves, run)]
            switch = switch_episode(self.spec, key[1])
            buckets = [curves[run.run_id] for run in runs]
            sides = series.smooth(buckets, switch, view.smoothing)
            if self.options.smoothing == 0:
                merged = buckets if any(run.count.max() > 1 for run in buckets) else []
                lowest = self.options.metric == "reward"
                worst[key] = series.worst_line(merged, switch, lowest, points)
            if single:
                self._lines[key] = series.seed_lines(sides, [run.seed for run in runs], points)
            else:
                self._lines[key] = series.mean_line(sides, points)
        # All bands go under all lines. A cell without episodes has its traces too, so that it
        # starts hidden if the reader has hidden its group.
        for key, line in worst.items():
            hover = self._hover(" (worst episode)")
            self.line("worst", key, line, 0.8, opacity=0.35, hovertemplate=hover)
        for key, drawn in self._lines.items():
            if isinstance(drawn, Line):
                self._band(key, drawn)
        for key, drawn in self._lines.items():
            if isinstance(drawn, Line):
                self._mean(key, drawn)
            else:
                self._seeds(key, drawn)

        smoothing = next(iter(self.views.values())).smoothing
        shown = "Each seed" if single else "Mean ± standard deviation across seeds"
        average = f", averaged over {count(smoothing, 'episode')}" if smoothing > 1 else ""
        canvas.notes.append(f"{shown}{average}.")
        if any(line.n.any() for line in worst.values()):
            canvas.notes.append(WORST_NOTE)

    def trace(self, part: str, key: CellKey, **settings: object) -> None:
        name = f"{key[0]}, {split_name(key[1])}"
        self.canvas.scatter(
            uid(part, *key), self.panel(key), legendgroup=self.group(key), name=name, **settings
        )

    def line(self, part: str, key: CellKey, line: Line, width: float, **settings: object) -> None:
        # A point between two gaps, such as a run's first, would be invisible without a marker.
        present = np.pad(np.isfinite(line.value), 1)
        lone = present[1:-1] & ~present[:-2] & ~present[2:]
        if lone.any():
            settings["marker"] = {"size": typed(5 * lone, "u1"), "line": {"width": 0}}
        self.trace(
            part,
            key,
            x=typed(self.views[key].scale.place(line.episode), "f8"),
            y=typed(line.value),
            mode="lines+markers" if lone.any() else "lines",
            line={"color": self.colour(key), "width": width},
            **settings,
        )

    def _hover(self, detail: str) -> str:
        x = "%{x:,.2f}" if self.x_unit == "minutes" else "%{x:,.0f}"
        return (
            f"<b>%{{fullData.name}}</b><br>%{{y:.3~f}}{detail}<br>{x} {self.x_unit}<extra></extra>"
        )

    def _mean(self, key: CellKey, line: Line) -> None:
        hover = self._hover(" (n = %{customdata})")
        self.line("mean", key, line, 1.6, customdata=typed(line.n, "u2"), hovertemplate=hover)

    def _seeds(self, key: CellKey, lines: Mapping[int, Line]) -> None:
        joined = series.chain(list(lines.values()))
        seeds = np.repeat(list(lines), [len(line.value) for line in lines.values()])
        hover = self._hover(" (seed %{customdata})")
        look = {"opacity": 0.75, "customdata": typed(seeds, "i4"), "hovertemplate": hover}
        self.line("seeds", key, joined, 1, **look)

    def _band(self, key: CellKey, line: Line) -> None:
        known = np.flatnonzero(np.isfinite(line.std))
        x, y = [np.array([np.nan])], [np.array([np.nan])]
        for part in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            around = np.concatenate([part, part[::-1]])
            signs = np.repeat([1, -1], len(part))
            x += [self.views[key].scale.place(line.episode[around]), x[0]]
            y += [line.value[around] + signs * line.std[around], y[0]]
        self.trace(
            "band",
            key,
            x=typed(np.concatenate(x)),
            y=typed(np.concatenate(y)),
            mode="lines",
            line={"width": 0},
            fill="toself",
            fillcolor=translucent(self.colour(key), 0.13),
            hoverinfo="skip",
        )

    def rows(self) -> Iterator[Sequence[Value]]:
        for key, drawn in self._lines.items():
            for seed, line in [(None, drawn)] if isinstance(drawn, Line) else drawn.items():
                columns = self.views[key].scale.place(line.episode), line.value, line.std, line.n
                for x, value, std, n in zip(*(column.tolist() for column in columns), strict=True):
                    if n:
                        yield (*key, seed, x, value, std, n)


def _has_episodes(curves: Mapping[int, Buckets], run: RunResult) -> bool:
    return run.run_id in curves and len(curves[run.run_id].mean) > 0
