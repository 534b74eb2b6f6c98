"""Estimates with 95% intervals: gains, the fidelity gap, and the effects of variants."""

from itertools import groupby

from mifi.analysis.ablation import compare_variants
from mifi.analysis.figures.canvas import Awaited, Canvas, Figure, Table, filtered, plain
from mifi.analysis.figures.cell_styles import CellStyles, identity, series_label
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.heatmaps import why_no_gap
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.points import (
    PARTIAL_NOTE,
    Y_TITLES,
    Point,
    marker,
    marks,
    points_of,
    series_marks,
    side_by_side,
    split_axis,
    value_axis,
    weak_notes,
    with_interval,
)
from mifi.analysis.inputs import CellKey, StudyResults, key_of
from mifi.analysis.metrics import METRICS
from mifi.analysis.summary import awaits_evaluation, spread_of
from mifi.core.metrics import EFFECT_PREFIX

ROW_PX = 24


def gain_intervals(study: StudyResults, options: FigureOptions) -> Figure:
    """Draw each split's gain over pure HiFi, with its confidence interval."""
    canvas, shown, styles = Canvas("gains", options), filtered(study, options), CellStyles(study)
    columns = [*styles.columns, "gain_percent", "low", "high", "n", "significant"]
    points = points_of(study, options, "gain", 100)
    if not points:
        lacking = "A gain needs the 0% LoFi split and one other.<br>Launch a study that has both."
        pending = Awaited(
            "No gain yet.<br>It needs a seed evaluated at 0% LoFi and at another split."
        )
        return canvas.empty(pending if 0 in study.splits[:-1] else lacking, columns)
    splits = [split for split in shown.splits if split]
    canvas.layout["xaxis"] = split_axis(canvas, splits)
    canvas.layout["yaxis"] = value_axis(canvas, Y_TITLES["gain"])
    places: dict[CellKey, Place] = {}
    for index, series in enumerate(shown.series):
        own = [point for point in points if point.key.series == series]
        places |= series_marks(
            canvas, styles, series, own, side_by_side(own, splits, index, len(shown.series))
        )
    note_gaps(canvas, study, points, "gain")
    rows = [_row(styles, point, places[point.key]) for point in points]
    return canvas.figure(Table(columns, lambda: rows))


def gap_and_penalty(study: StudyResults, options: FigureOptions) -> Figure:
    """Two measures of the same drop, side by side."""
    canvas, shown, styles = Canvas("fidelity", options), filtered(study, options), CellStyles(study)
    columns = [*styles.columns, "quantity", "mean", "low", "high", "n"]
    cells = shown.where(lambda run: study.switches(run.key.variant)).by_cell
    points = {
        metric: [
            with_interval(key, spread, filled)
            for key, runs in cells.items()
            if (spread := spread_of(runs, metric))
        ]
        for metric, filled in ((study.penalty_metric, False), ("fidelity_gap", True))
    }
    if not points["fidelity_gap"]:
        return canvas.empty(why_no_gap(shown), columns)
    everything = [point for own in points.values() for point in own]
    splits = sorted({point.key.lofi_percent for point in everything})
    drawn = [s for s in shown.series if any(point.key.series == s for point in everything)]
    y = value_axis(canvas, "HiFi minus LoFi (reward per episode)")
    panels = canvas.panels(list(map(series_label, drawn)), split_axis(canvas, splits), y)
    rows = []
    for index, (metric, symbol) in enumerate(zip(points, ("square", "circle"), strict=True)):
        look = marker(canvas, canvas.theme.muted, symbol if index else f"{symbol}-open")
        canvas.legend_entry(metric, METRICS[metric].label, mode="markers", marker=look)
        for series, panel in zip(drawn, panels, strict=True):
            own = [point for point in points[metric] if point.key.series == series]
            x = side_by_side(own, splits, index, 2)
            colour = canvas.theme.algorithm(series.algorithm)
            settings = marks(canvas, styles, own, x, colour, symbol)
            settings["hovertemplate"] = f"{METRICS[metric].label}<br>%{{hovertext}}<extra></extra>"
            canvas.scatter(identity(metric, series), panel, legendgroup=metric, **settings)
            rows += [
                Row([*styles.values(p.key), metric, *p.numbers()], [p.place(metric, at, panel)])
                for p, at in zip(own, x, strict=True)
            ]
    note_gaps(canvas, shown, everything, "mean")
    return canvas.figure(Table(columns, lambda: rows))


def effect_intervals(measure: str, study: StudyResults, options: FigureOptions) -> Figure:
    """A row for each variant, algorithm and split, but for those that train as base does."""
    canvas, styles = Canvas(EFFECT_PREFIX + measure, options, study), CellStyles(study)
    columns = [*styles.columns, "difference", "low", "high", "n", "significant"]
    shown, answers = filtered(study, options).by_cell, compare_variants(study, measure).answers
    points = [
        Point(key_of(e), e.difference, e.low, e.high, e.n, e.outcome in ("higher", "lower"))
        for answer in answers
        for e in answer.effects
        if e.measure == measure and e.outcome != "same" and key_of(e) in shown
    ]
    if not points:
        reasons = {answer.sentences[measure] for answer in answers}
        nothing = "No variant here has a result that could differ from base's."
        return canvas.empty(reasons.pop() if len(reasons) == 1 else nothing, columns)
    ticks: dict[float, str] = {}
    row = 0.0
    for series, group in groupby(points, key=lambda point: point.key.series):
        own = list(group)
        rows = [row + 1 + index for index in range(len(own))]
        place = {"x": 0, "xanchor": "left", "y": row, "yref": "y", "bgcolor": canvas.theme.surface}
        canvas.label(
            f"<b>{series_label(series)}</b>", font=canvas.font(12, canvas.theme.text), **place
        )
        colour = canvas.theme.algorithm(series.algorithm)
        upright = marks(canvas, styles, own, rows, colour, styles.symbol(series))
        turned = {"x": upright.pop("y"), "y": rows, "error_x": upright.pop("error_y")}
        canvas.scatter(identity("", series), **upright | turned)
        ticks |= {at: f"{point.key.lofi_percent:g}" for at, point in zip(rows, own, strict=True)}
        row = rows[-1] + 1.2
    unit = "reward per episode"
    if metric := study.metrics.get(measure):
        unit = "share" if metric.form == "share" else plain(metric.unit or metric.title)
    canvas.layout["xaxis"] = value_axis(canvas, f"Variant minus base ({unit})")
    canvas.layout["yaxis"] = canvas.axis(
        "LoFi share (%)",
        tickvals=list(ticks),
        ticktext=list(ticks.values()),
        range=[row - 0.5, -0.6],
        fixedrange=True,
    )
    canvas.layout |= {"height": 70 + max(round(ROW_PX * row), 130), "showlegend": False}
    note_gaps(canvas, study, points, "difference")
    table = [_row(styles, p, Place(x=[p.value, p.low, p.high])) for p in points]
    return canvas.figure(Table(columns, lambda: table))


def _row(styles: CellStyles, point: Point, place: Place) -> Row:
    return Row([*styles.values(point.key), *point.numbers(), int(point.filled)], [place])


def note_gaps(canvas: Canvas, study: StudyResults, points: list[Point], noun: str) -> None:
    """Note what a figure of intervals lacks so far."""
    canvas.notes += weak_notes(study, points)
    if any(point.low is None for point in points):
        canvas.notes.append(
            f"Where a mark has no bar, the seeds are too few or too alike to bound its {noun}."
        )
    if any(map(awaits_evaluation, study.runs)):
        canvas.notes.append(PARTIAL_NOTE)
