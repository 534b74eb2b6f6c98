"""Curves aligned on the switch, with the penalty and the recovery marked."""

from collections.abc import Iterator, Sequence

import numpy as np

from mifi.analysis.figures.canvas import (
    MIN_PANEL_PX,
    NO_SWITCH,
    Awaited,
    Canvas,
    Figure,
    Json,
    Table,
    filtered,
    plain,
)
from mifi.analysis.figures.framing import Row
from mifi.analysis.figures.lines import CurvePlot
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import CellView, Curves, Scale, Track, by_course, x_axis
from mifi.analysis.inputs import CellKey, RunResult, StudyResults
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.models import Recovery
from mifi.analysis.remarks import SHORT_WINDOW_NOTE, window_remark
from mifi.analysis.summary import has_short_window, recovery_of, spread_of
from mifi.analysis.wording import decimals_for, number

MAX_READINGS = 6
PAIRED_CAPTION = (
    "The dotted level is where the same episodes would have led without a switch, and the paired "
    "penalty is the distance from it."
)
NOT_YET = Awaited("No run is near its switch yet.<br>This fills in as runs reach it.")


def aligned_views(study: StudyResults, options: FigureOptions) -> dict[CellKey, CellView]:
    """Give the view of each cell that switches, with episodes counted from the switch."""
    # A run has no place here until its switch episode is known.
    shown = _switching(study, options).where(lambda run: run.course.is_settled)
    if not shown.runs:
        return {}
    low, high = _span(shown)
    low = low if options.x_min is None else options.x_min
    high = high if options.x_max is None else options.x_max
    automatic = int(min(abs(high - low), max(run.course.episodes for run in shown.runs)) / 25)
    smoothing = min(automatic, 50) if options.smoothing is None else options.smoothing

    def track(runs: Sequence[RunResult]) -> Track:
        ends = np.array([0.0, runs[0].course.episodes])
        scale = Scale(ends, ends - runs[0].course.hifi_start)
        return Track(runs, scale, *scale.visible(low, high))

    return {
        key: CellView(list(map(track, by_course(runs))), smoothing)
        for key, runs in shown.by_cell.items()
    }


def _switching(study: StudyResults, options: FigureOptions) -> StudyResults:
    return filtered(study, options).where(lambda run: run.switch)


def _span(shown: StudyResults) -> tuple[float, float]:
    """Episodes around the switch: enough for the recoveries, unless that dwarfs the windows."""
    courses = [run.course for run in shown.runs]
    window = max(course.full_window for course in courses)
    recoveries = [recovery_of(runs, shown.recovery_metric) for runs in shown.by_cell.values()]
    longest = max((r.episodes.mean for r in recoveries if r and r.recovered), default=0)
    after = window * min(max(4, longest // window + 2), 10)
    return (
        -min(2 * window, max(course.hifi_start for course in courses)),
        min(after, max(course.episodes - course.hifi_start for course in courses)),
    )


def transfer_view(study: StudyResults, options: FigureOptions, curves: Curves) -> Figure:
    """Draw the reward curves aligned on the switch, with their penalties and recoveries."""
    options = options.model_copy(update={"metric": "reward"})
    canvas, views = Canvas("transfer", options), aligned_views(study, options)
    canvas.least_panel_px = MIN_PANEL_PX  # on paper too, for the readings in each
    plot = CurvePlot(canvas, study, options, views, "episodes")
    columns, recovered = ["part", *plot.columns], study.recovery_metric
    canvas.explain(
        window_remark(_switching(study, options)),
        PAIRED_CAPTION * study.is_paired,
        f"A diamond marks the {'paired' if study.is_paired else 'raw'} recovery.",
    )
    if not plot.has_something(curves):
        return canvas.empty(NOT_YET if _switching(study, options).runs else NO_SWITCH, columns)
    span = _span(_switching(study, options))
    x = x_axis(canvas, "From the switch (episodes)", options, span)
    plot.draw(curves, x)

    panels: dict[str, list[CellKey]] = {}
    for key in views:
        panels.setdefault(plot.panel(key), []).append(key)
    # A panel's readings go in the corner that its curves leave free.
    transfers = [(key, run.transfer) for key in views for run in views[key].runs if run.transfer]
    levels = {key: transfer.before for key, transfer in transfers}
    lowest = min((transfer.after for _, transfer in transfers), default=0)
    middle = (lowest + max(levels.values(), default=0)) / 2
    decimals = decimals_for(lowest)
    marks: list[Row] = []
    for panel, keys in panels.items():
        windows = [track.course.windows for key in keys for track in views[key].tracks]
        before, after = np.max(windows, axis=0).tolist()
        canvas.shade(0, -before, panel, translucent(canvas.theme.axis, 0.1))
        canvas.shade(0, after, panel, translucent(canvas.theme.axis, 0.2))
        edge = max(x.get("range", span))
        readings = [_mark(plot, key, recovered, edge, decimals, marks) for key in keys]
        if 0 < sum(map(bool, readings)) <= MAX_READINGS:
            high_up = np.mean([levels[key] for key in keys if key in levels]) >= middle
            canvas.label(
                "<br>".join(filter(None, readings)),
                panel,
                x=1,
                xanchor="right",
                y=0 if high_up else 1,
                yanchor="bottom" if high_up else "top",
                align="left",
                font=canvas.font(11, canvas.theme.text),
                bgcolor=translucent(canvas.theme.surface, 0.8),
                borderpad=3,
            )
    recoveries = (recovery_of(view.runs, recovered) for view in views.values())
    if any(recovery.lower_bound for recovery in recoveries if recovery):
        canvas.notes.append("A hollow mark, or ≥, is a lower bound: some runs have not recovered.")
    if any(has_short_window(run) for view in views.values() for run in view.runs):
        canvas.notes.append(SHORT_WINDOW_NOTE)

    def rows() -> Iterator[Row]:
        yield from marks
        yield from (row._replace(values=("curve", *row.values)) for row in plot.rows())

    return canvas.figure(Table(columns, rows))


def _mark(
    plot: CurvePlot,
    key: CellKey,
    recovered: str,
    right_edge: float,
    decimals: int,
    rows: list[Row],
) -> str:
    """Draw a cell's penalties and the recovery named, add them to `rows`, and put them in words."""
    runs, colour = plot.views[key].runs, plot.colour(key)
    traces: dict[str, Json] = {
        part: {"x": [None], "y": [None]} for part in ("penalty", "unswitched", "recovery")
    }
    readings = []
    if transfers := [run.transfer for run in runs if run.transfer]:
        before, after = np.mean([(t.before, t.after) for t in transfers], axis=0).tolist()
        start = -max(transfer.before_episodes for transfer in transfers)
        end = max(transfer.after_episodes for transfer in transfers)
        marks: list[tuple[str, float, float, int]] = [
            ("window_before", start, before, len(transfers))
        ]
        marks.append(("window_after", end, after, len(transfers)))
        step = {"x": [start, 0, 0, end], "y": [before, before, after, after]}
        traces["penalty"] = step | {"mode": "lines", "line": plot.stroke(key, 3)}
        readings = [f"raw {number(after - before, decimals, signed=True)}"]
        if paired := spread_of(runs, "paired_penalty"):
            level, dotted = after - paired.mean, plot.stroke(key, 2) | {"dash": "dot"}
            marks.append(("window_unswitched", end, level, paired.n))
            traces["unswitched"] = {
                "x": [0, end],
                "y": [level] * 2,
                "mode": "lines",
                "line": dotted,
            }
            readings.insert(0, f"paired {number(paired.mean, decimals, signed=True)}")
        for metric in RECOVERIES:
            if found := recovery_of(runs, metric):
                name = metric + "_at_least" * found.lower_bound
                marks.append((name, found.episodes.mean, before, found.episodes.n))
        if recovery := recovery_of(runs, recovered):
            traces["recovery"] = _diamond(plot, key, recovery, before, right_edge)
            readings.append(_recovery_words(recovery))
        # The readings name these at any zoom.
        place = [plot.place(key)]
        rows += [Row((name, *plot.row(key, (x, y, None, n))), place) for name, x, y, n in marks]
    reading = ", ".join(readings)
    for part, trace in traces.items():
        hover = f"<b>%{{fullData.name}}</b><br>{reading}<extra></extra>"
        plot.trace(part, key, hovertemplate=hover, **trace)
    if not (reading and plot.shows(key)):
        return ""
    variant = f"{plain(key.variant, 14)}: " if plot.dashed else ""
    return f'<span style="color:{colour}">■</span> {variant}{reading}'


def _diamond(
    plot: CurvePlot, key: CellKey, recovery: Recovery, level: float, right_edge: float
) -> Json:
    episodes, colour, theme = recovery.episodes.mean, plot.colour(key), plot.canvas.theme
    look = {"color": colour, "line": {"color": theme.text, "width": 1}}
    if recovery.lower_bound:
        look = {"color": theme.surface, "line": {"color": colour, "width": 2}}
    symbol = "triangle-right" if episodes > right_edge else "diamond"
    return {
        "x": [min(episodes, right_edge) if recovery.recovered else None],
        "y": [level],
        "mode": "markers",
        "marker": {"symbol": symbol, "size": 10, **look},
    }


def _recovery_words(recovery: Recovery) -> str:
    if not (recovery.recovered or recovery.pending):
        return "not recovered"
    bound = "≥ " if recovery.lower_bound else ""
    return f"recovery {bound}{number(recovery.episodes.mean, 0)}"
