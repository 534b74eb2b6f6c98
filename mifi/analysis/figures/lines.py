"""Panels of curves: one for each algorithm with a colour for each split, or the reverse."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import Canvas, Json, columns_around, typed, uid
from mifi.analysis.figures.cell_styles import CellStyles, cell_label, identity, series_label
from mifi.analysis.figures.framing import Extent, Place, Row, spanned
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.series import Line
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import CellView, Curves, chosen_curve, y_title
from mifi.analysis.inputs import CellKey, RunResult, Series, StudyResults
from mifi.analysis.tables import Value
from mifi.analysis.wording import count, split_name

WORST_NOTE = "Faint lines follow the worst single episodes; zoom in to see every episode."
MAX_POINTS = 18_000
"""Of a whole figure, so that a browser draws it at once."""


def points_per_line(width_px: int, lines: int) -> int:
    """At most one a pixel, and fewer where many lines share the figure."""
    return min(width_px, max(20, MAX_POINTS // lines))


class Panels:
    """A place and a look for each cell. Variants have panels of their own, or else dashes."""

    def __init__(self, canvas: Canvas, study: StudyResults, options: FigureOptions) -> None:
        self.canvas = canvas
        self.styles = CellStyles(study)
        self._by_split = options.panels == "split"
        self._panels: dict[Series | float, str] = {}

    def lay_out(self, keys: Collection[CellKey], x: Json, y: Json) -> None:
        by_split = sorted(keys, key=lambda key: key.lofi_percent)
        titles = {
            self._home(key): self._names(key)[0] for key in (by_split if self._by_split else keys)
        }
        self._panels = dict(zip(titles, self.canvas.panels([*titles.values()], x, y), strict=True))
        for key in {
            self.group(key): key for key in (keys if self._by_split else by_split)
        }.values():
            look = {"mode": "lines", "line": self.stroke(key, 2 if self.dashed else 3)}
            self.canvas.legend_entry(self.group(key), self._names(key)[1], **look)
        if self.dashed:
            self.canvas.layout["legend"]["itemwidth"] = 40

    @property
    def dashed(self) -> bool:
        return self._by_split and "variant" in self.styles.columns

    @property
    def panel_px(self) -> int:
        return self.canvas.width // self.canvas.columns(len(self._panels))

    def panel(self, key: CellKey) -> str:
        return self._panels[self._home(key)]

    def colour(self, key: CellKey) -> str:
        theme = self.canvas.theme
        return theme.algorithm(key.algorithm) if self._by_split else theme.lofi(key.lofi_percent)

    def stroke(self, key: CellKey, width: float) -> Json:
        dash = {"dash": self.styles.dash(key.variant)} if self.dashed else {}
        return {"color": self.colour(key), "width": width, **dash}

    def group(self, key: CellKey) -> str:
        return identity("", key.series) if self._by_split else uid("lofi", key.lofi_percent)

    def shows(self, key: CellKey) -> bool:
        return self.group(key) not in self.canvas.options.hide

    def place(self, key: CellKey, x: Extent = (), y: Extent = ()) -> Place:
        return Place(self.group(key), x, y, self.panel(key))

    def trace(self, part: str, key: CellKey, **settings: object) -> None:
        named = {"legendgroup": self.group(key), "name": cell_label(key)}
        self.canvas.scatter(identity(part, key), self.panel(key), **named, **settings)

    def _home(self, key: CellKey) -> Series | float:
        return key.lofi_percent if self._by_split else key.series

    def _names(self, key: CellKey) -> tuple[str, str]:
        """Of a cell's panel, and of its line."""
        name, split = series_label(key.series), split_name(key.lofi_percent)
        return (split, name) if self._by_split else (name, split)


class CurvePlot(Panels):
    """The curves of both the learning curves and the transfer view."""

    def __init__(
        self,
        canvas: Canvas,
        study: StudyResults,
        options: FigureOptions,
        views: Mapping[CellKey, CellView],
        x_unit: str,
    ) -> None:
        super().__init__(canvas, study, options)
        self.options, self.views, self.x_unit = options, views, x_unit
        self.curve = chosen_curve(study, options)
        # Without seeds, only its id tells one run from another.
        self._seeded = all(run.seed is not None for run in study.runs)
        after = ["std", "n", *([] if self._seeded else ["run_id"]), "worst_episode"]
        self.columns = columns_around([*self.styles.columns, "seed", x_unit], options.metric, after)
        self._worst: dict[CellKey, Line] = {}
        self._lines: dict[CellKey, Sequence[tuple[RunResult, Line]] | Line] = {}

    def has_something(self, curves: Curves) -> bool:
        """A zoom that holds no episodes counts: without axes there is no way to zoom out."""
        zoomed = self.options.x_min is not None or self.options.x_max is not None
        return any(zoomed or t.loaded(curves) for view in self.views.values() for t in view.tracks)

    def draw(self, curves: Curves, x: Json) -> None:
        canvas, title = self.canvas, y_title(self.curve)
        self.lay_out(self.views, x, canvas.axis(title))
        single = self.options.seeds == "single"
        lines = sum(len(view.runs) if single else 3 for view in self.views.values())
        points = points_per_line(self.panel_px, lines)
        worst = {}
        for key, view in self.views.items():
            if self.options.smoothing == 0:
                loaded = (curves[run.run_id] for t in view.tracks for run in t.loaded(curves))
                merged = curves if any(buckets.count.max() > 1 for buckets in loaded) else {}
                worst[key] = view.worst_line(merged, self.curve.higher_is_better, points)
            self._lines[key] = (view.run_lines if single else view.mean_line)(curves, points)
        # All bands go under all lines.
        for key, line in worst.items():
            self.faint_line(key, line)
        for key, drawn in self._lines.items():
            if isinstance(drawn, Line):
                self._band(key, drawn)
        for key, drawn in self._lines.items():
            if isinstance(drawn, Line):
                self._mean(key, drawn)
            else:
                self._singly(key, drawn)

        smoothing = next(iter(self.views.values())).smoothing
        unit = "seed" if self._seeded else "run"
        shown = f"Each {unit}" if single else f"Mean ± standard deviation across {unit}s"
        average = f", averaged over {count(smoothing, 'episode')}" if smoothing > 1 else ""
        canvas.notes.append(f"{shown}{average}.")
        if any(line.n.any() for line in worst.values()):
            canvas.notes.append(WORST_NOTE)

    def faint_line(self, key: CellKey, worst: Line) -> None:
        self._worst[key], hover = worst, self._hover(" (worst episode)")
        self._line("worst", key, worst, 0.8, opacity=0.3, hovertemplate=hover)

    def _line(self, part: str, key: CellKey, line: Line, width: float, **settings: object) -> None:
        # A point between two gaps, such as a run's first, would be invisible without a marker.
        present = np.concatenate([[False], np.isfinite(line.value), [False]])
        lone = present[1:-1] & ~present[:-2] & ~present[2:]
        if lone.any():
            settings["marker"] = {"size": typed(5 * lone, "u1"), "line": {"width": 0}}
        self.trace(
            part,
            key,
            x=typed(line.x, "f8"),
            y=typed(line.value),
            mode="lines+markers" if lone.any() else "lines",
            line=self.stroke(key, width),
            **settings,
        )

    def row(
        self,
        key: CellKey,
        numbers: Sequence[Value],
        run: RunResult | None = None,
        worst: float | None = None,
    ) -> list[Value]:
        """`numbers` are x, value, std and n."""
        seed, run_id = (run.seed, run.run_id) if run else (None, None)
        last = [worst] if self._seeded else [run_id, worst]
        return [*self.styles.values(key), seed, *numbers, *last]

    def rows(self) -> Iterator[Row]:
        for key, drawn in self._lines.items():
            for run, line in [(None, drawn)] if isinstance(drawn, Line) else drawn:
                for x, value, std, n in line.points():
                    place = self.place(key, [x], spanned(value, std))
                    yield Row(self.row(key, (x, value, std, n), run), [place])
        for key, line in self._worst.items():
            for x, value, _, _ in line.points():
                values = self.row(key, (x, None, None, None), worst=value)
                yield Row(values, [self.place(key, [x], [value])])

    def _hover(self, detail: str) -> str:
        x = "%{x:,.2f}" if self.x_unit == "minutes" else "%{x:,.0f}"
        return (
            f"<b>%{{fullData.name}}</b><br>%{{y:.6~g}}{detail}<br>{x} {self.x_unit}<extra></extra>"
        )

    def _mean(self, key: CellKey, line: Line) -> None:
        hover = self._hover(" (n = %{customdata})")
        self._line("mean", key, line, 1.6, customdata=typed(line.n, "u2"), hovertemplate=hover)

    def _singly(self, key: CellKey, lines: Sequence[tuple[RunResult, Line]]) -> None:
        joined = series.chain([line for _, line in lines])
        labels = np.array([run.seed if self._seeded else run.run_id for run, _ in lines])
        repeated = np.repeat(labels, [len(line.value) for _, line in lines])
        hover = self._hover(f" ({'seed' if self._seeded else 'run'} %{{customdata}})")
        look = {"opacity": 0.75, "customdata": typed(repeated, "i4"), "hovertemplate": hover}
        self._line("seeds", key, joined, 1, **look)

    def _band(self, key: CellKey, line: Line) -> None:
        known = np.flatnonzero(np.isfinite(line.std))
        x, y = [np.array([np.nan])], [np.array([np.nan])]
        for part in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            around = np.concatenate([part, part[::-1]])
            signs = np.repeat([1, -1], len(part))
            x += [line.x[around], x[0]]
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
