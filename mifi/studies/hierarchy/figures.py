"""The paper's figures 2 and 3 (by generation) and 4 (against noise)."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from mifi.analysis.figures.canvas import NO_EVALUATION, Awaited, Canvas, Figure, Table, typed
from mifi.analysis.figures.framing import Place, Row, spanned
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.models import Spread
from mifi.analysis.summary import spread
from mifi.analysis.tables import spread_values
from mifi.analysis.wording import count, number
from mifi.studies.hierarchy.metrics import MODE_NAMES, TEAM_METRICS
from mifi.studies.hierarchy.spec import Mode
from mifi.studies.hierarchy.summary import HierarchyResults, summarise

HierarchyFigureName = Literal["generations", "noise"]
MAX_POINTS = 200
ERROR_BARS = 20
_SYMBOLS: Mapping[Mode, str] = {"hierarchy": "circle", "hifi_only": "square"}

Points = Sequence[tuple[float, Spread]]


def wanted_generations(study: HierarchyResults, options: FigureOptions) -> range:
    """The generations to load, counted from 0. Its step is the width of a bucket."""
    total = study.spec.generations
    start = 0 if options.x_min is None else int(np.clip(options.x_min - 1, 0, total - 1))
    stop = total if options.x_max is None else int(np.clip(options.x_max + 1, start + 1, total))
    width = -(-(stop - start) // MAX_POINTS)
    return range(start // width * width, min(-(-stop // width) * width, total), width)


def by_generation(
    study: HierarchyResults, options: FigureOptions, curves: Mapping[int, Sequence[float]]
) -> Figure:
    """`curves` holds, by run id, the means of `options.score` over each wanted bucket so far."""
    plot = _Plot("generations", "generation", study, options)
    wanted = wanted_generations(study, options)
    zoom = options.x_min, options.x_max
    if not any(curves.values()) and zoom == (None, None):
        return plot.empty(
            Awaited("No generation has ended yet.<br>This fills in as soon as one does.")
        )
    middles = [(first + 1 + min(first + wanted.step, wanted.stop)) / 2 for first in wanted]
    for mode in dict.fromkeys(run.mode for run in study.runs):
        own = [curves.get(run.run_id, ()) for run in study.runs if run.mode == mode]
        spreads = (spread(c[at] for c in own if at < len(c)) for at in range(len(middles)))
        points = [(x, found) for x, found in zip(middles, spreads, strict=True) if found]
        plot.line(mode, points, bar_every=-(-len(middles) // ERROR_BARS))
    if wanted.step > 1:
        plot.canvas.notes.append(f"A point is the mean of {count(wanted.step, 'generation')}.")
    return plot.figure("Generation", autorangeoptions={"include": [1, study.spec.generations]})


def against_noise(study: HierarchyResults, options: FigureOptions) -> Figure:
    """Draw each mode's score against the offset of the noise."""
    plot = _Plot("noise", "noise_offset", study, options)
    if not study.spec.noise_offsets:
        return plot.empty("This study has no noise experiment.<br>Clone it and set noise_offsets.")
    if not any(run.evaluation for run in study.runs):
        return plot.empty(NO_EVALUATION)
    cells = summarise(study)
    for mode in study.spec.modes:
        points = [
            (cell.noise_offset, found)
            for cell in cells
            if cell.mode == mode and cell.noise_offset is not None
            if (found := getattr(cell, options.score))
        ]
        plot.line(mode, points, bar_every=1)
    if "hifi_only" in study.spec.modes:
        plot.canvas.notes.append(
            "HiFi only has no LoFi simulation, so the noise does not reach it."
        )
    if (fixes := study.spec.position_fixes) > 1:
        plot.canvas.notes.append(f"Each aircraft averages its latest {fixes:,} positions.")
    if any(cell.partial for cell in cells):
        plot.canvas.notes.append("Some runs have no evaluation.")
    return plot.figure("Noise offset r (units)")


def _in_words(found: Spread) -> str:
    std = "" if found.std is None else f" ± {number(found.std, 2)}"
    return f"{number(found.mean, 2)}{std} (n = {found.n})"


class _Plot:
    """A line with error bars for each mode, over the level of direct flight."""

    def __init__(
        self, name: HierarchyFigureName, x: str, study: HierarchyResults, options: FigureOptions
    ) -> None:
        self.canvas, self._study, self._options = Canvas(name, options), study, options
        self._columns = ["mode", x, options.score, "std", "n"]
        self._lines: dict[Mode, Points] = {}
        # A logarithmic axis takes no negative value, so it draws the size and is turned over.
        self._sign = -1 if options.scale == "log" and options.score == "performance" else 1

    def empty(self, message: str) -> Figure:
        return self.canvas.empty(message, self._columns)

    def line(self, mode: Mode, points: Points, bar_every: int) -> None:
        self._lines[mode] = points
        colour, sign = self.canvas.theme.modes[mode], self._sign
        barred = [(len(points) - 1 - at) % bar_every == 0 for at in range(len(points))]
        bars = [
            s.std if bar and s.std else np.nan for (_, s), bar in zip(points, barred, strict=True)
        ]
        downwards = bars
        if self._options.scale == "log":
            downwards = [
                bar * (bar < abs(s.mean)) for bar, (_, s) in zip(bars, points, strict=True)
            ]
        self.canvas.scatter(
            mode,
            name=MODE_NAMES[mode],
            showlegend=True,
            x=typed([x for x, _ in points]),
            y=typed([sign * s.mean for _, s in points]),
            error_y={"array": typed(bars), "arrayminus": typed(downwards), "symmetric": False}
            | {"color": colour, "thickness": 1, "width": 3},
            hovertext=[_in_words(found) for _, found in points],
            hovertemplate="%{x:,}: %{hovertext}",
            mode="lines+markers",
            line={"color": colour, "width": 2},
            marker={"symbol": _SYMBOLS[mode], "size": typed([6 * bar for bar in barred], "u1")}
            | {"opacity": 1, "line": {"width": 0}},
        )

    def figure(self, x_title: str, **x_axis: object) -> Figure:
        canvas, score = self.canvas, self._options.score
        xs = [x for points in self._lines.values() for x, _ in points]
        rows = [
            Row((mode, x, *spread_values(found)), [Place(mode, [x], y)])
            for mode, points in self._lines.items()
            for x, found in points
            for y in [spanned(self._sign * found.mean, found.std)]
        ]
        if any(found.std for points in self._lines.values() for _, found in points):
            canvas.explain("Bars are standard deviations across seeds.")
        if self._study.direct and xs and score in ("performance", "violations"):
            level = getattr(self._study.direct.score, score) * self._sign
            look = {
                "mode": "lines",
                "line": {"color": canvas.theme.axis, "width": 1, "dash": "dash"},
            }
            ends = {"x": [min(xs), max(xs)], "y": [level, level], "hoverinfo": "name"}
            canvas.scatter("direct", name="Direct flight", showlegend=True, **ends, **look)
            values = "direct", None, level * self._sign, None, None
            rows.append(Row(values, [Place("direct", y=[level])]))
        title, scale = f"{TEAM_METRICS[score].label} per rollout", self._options.scale
        y_axis = canvas.axis(title, type=scale)
        if scale == "log":
            y_axis |= {"dtick": 1, "tickformat": ",~r"}
            canvas.notes.append(
                "Zeros, and the halves of bars that would reach zero, are left out."
            )
        if self._sign < 0:
            y_axis |= {"autorange": "reversed", "tickprefix": "−"}
        canvas.layout |= {"xaxis": canvas.axis(x_title, **x_axis), "yaxis": y_axis}
        return canvas.figure(Table(self._columns, lambda: rows))
