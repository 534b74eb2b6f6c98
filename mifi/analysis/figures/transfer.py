"""Curves aligned on the switch, with the penalty and the recovery marked."""

from collections.abc import Iterator, Sequence

import numpy as np

from mifi.analysis.answer import SHORT_WINDOW_NOTE
from mifi.analysis.figures.canvas import NO_SWITCH, Canvas, Figure, Table, filtered, plain
from mifi.analysis.figures.lines import CurvePlot
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import CellView, Curves, Scale, Track, by_course, x_axis
from mifi.analysis.inputs import CellKey, RunResult, StudyResults
from mifi.analysis.models import Recovery
from mifi.analysis.summary import recovery_of
from mifi.analysis.tables import Value
from mifi.analysis.wording import decimals_for, number

MAX_READINGS = 6
NOT_YET = "No run is near its switch yet.<br>This fills in as runs reach it."


def aligned_views(study: StudyResults, options: FigureOptions) -> dict[CellKey, CellView]:
    shown = _switching(study, options)
    if not shown.runs:
        return {}
    low, high = _span(shown)
    low = low if options.x_min is None else options.x_min
    high = high if options.x_max is None else options.x_max
    automatic = int(min(abs(high - low), max(run.course.episodes for run in shown.runs)) / 25)
    smoothing = min(automatic, 50) if options.smoothing is None else options.smoothing

    def track(runs: Sequence[RunResult]) -> Track:
        ends = np.array([0.0, runs[0].course.episodes])
        scale = Scale(ends, ends - runs[0].course.seam)
        return Track(runs, scale, *scale.visible(low, high))

    return {
        key: CellView(list(map(track, by_course(runs))), smoothing)
        for key, runs in shown.by_cell.items()
    }


def _switching(study: StudyResults, options: FigureOptions) -> StudyResults:
    return filtered(study, options).where(lambda run: run.course.switch)


def _span(shown: StudyResults) -> tuple[float, float]:
    """Episodes around the switch: enough for the recoveries, unless that dwarfs the windows."""
    courses = [run.course for run in shown.runs]
    window = max(course.full_window for course in courses)
    recoveries = [recovery_of(runs) for runs in shown.by_cell.values()]
    longest = max((r.episodes.mean for r in recoveries if r and r.recovered), default=0)
    after = window * min(max(4, longest // window + 2), 10)
    return (
        -min(2 * window, max(course.seam for course in courses)),
        min(after, max(course.episodes - course.seam for course in courses)),
    )


def transfer_view(study: StudyResults, options: FigureOptions, curves: Curves) -> Figure:
    options = options.model_copy(update={"metric": "reward"})
    canvas, views = Canvas("transfer", options), aligned_views(study, options)
    plot = CurvePlot(canvas, study, options, views, "episodes")
    columns = ["part", *plot.columns]
    if not plot.has_something(curves):
        return canvas.empty(NOT_YET if views else NO_SWITCH, columns)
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
    marks: list[Sequence[Value]] = []
    for panel, keys in panels.items():
        windows = [track.course.windows for key in keys for track in views[key].tracks]
        before, after = np.max(windows, axis=0).tolist()
        canvas.shade(0, -before, panel, translucent(canvas.theme.axis, 0.1))
        canvas.shade(0, after, panel, translucent(canvas.theme.axis, 0.2))
        readings = [_mark(plot, key, max(x.get("range", span)), decimals, marks) for key in keys]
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
    if any(transfer.recovery != "recovered" for _, transfer in transfers):
        canvas.notes.append("A hollow mark, or ≥, is a lower bound: some runs have not recovered.")
    if any(transfer.short for _, transfer in transfers):
        canvas.notes.append(SHORT_WINDOW_NOTE)

    def rows() -> Iterator[Sequence[Value]]:
        yield from marks
        yield from (("curve", *row) for row in plot.rows())

    return canvas.figure(Table(columns, rows))


def _mark(
    plot: CurvePlot, key: CellKey, right_edge: float, decimals: int, rows: list[Sequence[Value]]
) -> str:
    """Draw a cell's penalty and recovery, add them to `rows`, and return them in words."""
    runs, colour = plot.views[key].runs, plot.colour(key)
    transfers, recovery = [run.transfer for run in runs if run.transfer], recovery_of(runs)
    if recovery is None:
        for part in ("penalty", "recovery"):
            plot.trace(part, key, x=[None], y=[None])
        return ""
    before, after = np.mean([(t.before, t.after) for t in transfers], axis=0).tolist()
    start = -max(transfer.before_episodes for transfer in transfers)
    end = max(transfer.after_episodes for transfer in transfers)
    penalty = number(after - before, decimals, signed=True)
    reading = f"penalty {penalty}, {_recovery_words(recovery)}"
    hover = f"<b>%{{fullData.name}}</b><br>{reading}<extra></extra>"
    plot.trace(
        "penalty",
        key,
        x=[start, 0, 0, end],
        y=[before, before, after, after],
        mode="lines",
        line=plot.stroke(key, 3),
        hovertemplate=hover,
    )
    episodes = recovery.episodes.mean
    symbol = "triangle-right" if episodes > right_edge else "diamond"
    plot.trace(
        "recovery",
        key,
        x=[min(episodes, right_edge) if recovery.recovered else None],
        y=[before],
        mode="markers",
        marker={
            "symbol": symbol,
            "size": 10,
            "color": plot.canvas.theme.surface if recovery.lower_bound else colour,
            "line": {"color": plot.canvas.theme.text, "width": 1}
            | ({"color": colour, "width": 2} if recovery.lower_bound else {}),
        },
        hovertemplate=hover,
    )
    part = "recovery_at_least" if recovery.lower_bound else "recovery"
    for name, x, y in (
        ("window_before", start, before),
        ("window_after", end, after),
        (part, episodes, before),
    ):
        rows.append((name, *plot.row(key, (x, y, None, len(transfers)))))
    variant = f"{plain(key.variant, 14)}: " if plot.dashed else ""
    return f'<span style="color:{colour}">■</span> {variant}{reading}'


def _recovery_words(recovery: Recovery) -> str:
    if not recovery.recovered:
        return "not recovered" + (" yet" if recovery.pending else "")
    bound = "≥ " if recovery.lower_bound else ""
    return f"recovery {bound}{number(recovery.episodes.mean, 0)}"
