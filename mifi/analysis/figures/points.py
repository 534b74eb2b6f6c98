"""Cells as marks with bars, which the figures of final results share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mifi.analysis.figures.canvas import Canvas, Json, filtered
from mifi.analysis.figures.cell_styles import CellStyles, cell_label, identity, series_label
from mifi.analysis.figures.framing import Place
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.gains import gains
from mifi.analysis.inference import t_interval
from mifi.analysis.inputs import UNKNOWN_SPLIT, CellKey, Series, StudyResults, key_of
from mifi.analysis.models import Spread
from mifi.analysis.remarks import WEAK_MARK, weak_note
from mifi.analysis.summary import spread_of
from mifi.analysis.tables import Value
from mifi.analysis.wording import count, decimals_for, number, size_of

PARTIAL_NOTE = "Partial: some points lack seeds."
Y_TITLES = {
    "eval_reward": "Evaluation reward per episode",
    "gain": "Gain over pure HiFi (%)",
    "paired_penalty": "Paired penalty (reward per episode)",
    "transfer_penalty": "Raw penalty (reward per episode)",
    "fidelity_gap": "Fidelity gap (reward per episode)",
    "train_seconds": "Modelled training time ({unit})",
}


@dataclass(frozen=True)
class Point:
    """One cell's value in a figure, with the ends of its error bar."""

    key: CellKey
    value: float
    low: float | None
    high: float | None
    n: int
    filled: bool = True
    weak: bool = False
    """Its cell does no better than its task's first baseline."""
    modelled: bool = False

    def numbers(self) -> list[Value]:
        return [self.value, self.low, self.high, self.n]

    def place(self, group: str, x: float, panel: str = "") -> Place:
        return Place(group, [x], [self.value, self.low, self.high], panel)


def points_of(
    study: StudyResults, options: FigureOptions, measure: str, factor: float
) -> list[Point]:
    """Make a point of the measure for each chosen cell that has it, scaled by `factor`."""
    cells = filtered(study, options).by_cell
    if measure != "gain":
        spreads = {key: spread_of(runs, measure) for key, runs in cells.items()}
        return [
            replace(
                around(key, spread, factor),
                weak=study.beats_baseline.get(key) is False,
                modelled=cells[key][0].is_modelled(measure),
            )
            for key, spread in spreads.items()
            if spread and (key.lofi_percent != UNKNOWN_SPLIT or study.trained_elsewhere)
        ]
    # Intervals are those of the whole study: hiding a split does not undo having tried it.
    return [
        Point(
            key_of(gain),
            factor * gain.gain,
            None if gain.low is None else factor * gain.low,
            None if gain.high is None else factor * gain.high,
            gain.n,
            gain.significant,
            gain.beats_baseline is False,
        )
        for gain in gains(study)
        if key_of(gain) in cells
    ]


def weak_notes(study: StudyResults, points: Sequence[Point]) -> list[str]:
    """Give the footnote on cells that do not beat the first baseline, if a point needs it."""
    return [weak_note(study)] if any(point.weak for point in points) else []


def around(key: CellKey, spread: Spread, factor: float, filled: bool = True) -> Point:
    """Make a point at the mean, with a bar of one standard deviation to either side."""
    low = high = None
    if spread.std is not None:
        low, high = factor * (spread.mean - spread.std), factor * (spread.mean + spread.std)
    return Point(key, factor * spread.mean, low, high, spread.n, filled)


def with_interval(key: CellKey, spread: Spread, filled: bool = True) -> Point:
    """Make a point at the mean, with its 95% interval across seeds."""
    low, high = t_interval(spread) or (None, None)
    return Point(key, spread.mean, low, high, spread.n, filled)


def split_axis(canvas: Canvas, splits: Sequence[float]) -> Json:
    """Make an axis for the LoFi share, with ticks at the study's splits."""
    places = _places(splits)
    room, ticks = _spacing(list(places.values())) / 2, list(places)[:: len(places) // 12 + 1]
    named = {}
    if UNKNOWN_SPLIT in places:
        ticks = list(dict.fromkeys([*ticks, UNKNOWN_SPLIT]))
        named["ticktext"] = ["unknown" if tick == UNKNOWN_SPLIT else f"{tick:g}" for tick in ticks]
    return canvas.axis(
        "LoFi share of training (%)",
        range=[min(places.values()) - room, max(places.values()) + room],
        showgrid=False,
        tickvals=[places[tick] for tick in ticks],
        **named,
    )


def _places(splits: Sequence[float]) -> dict[float, float]:
    """Where each lies on the axis. An unknown one stands apart, after the others."""
    places = {split: split for split in splits if split != UNKNOWN_SPLIT}
    if len(places) < len(splits):
        known = list(places) or [0]
        places[UNKNOWN_SPLIT] = known[-1] + max(_spacing(known), (known[-1] - known[0]) / 3)
    return places


def value_axis(canvas: Canvas, title: str, from_zero: bool = True) -> Json:
    """Make an axis for the points' values, which by default includes zero."""
    zero = {"zeroline": True, "zerolinecolor": canvas.theme.muted, "rangemode": "tozero"}
    return canvas.axis(title, **(zero if from_zero else {}))


def side_by_side(
    points: Sequence[Point], splits: Sequence[float], index: int, among: int
) -> list[float]:
    """Give the points' x positions, shifted so that the series at one split do not overlap."""
    places = _places(splits)
    shift = (index - (among - 1) / 2) * min(0.14, 0.7 / among) * _spacing(list(places.values()))
    return [places[point.key.lofi_percent] + shift for point in points]


def marker(canvas: Canvas, colour: str, symbol: str) -> Json:
    """Give the Plotly style of a point's marker."""
    size = 7 if canvas.narrow else 9
    return {
        "symbol": symbol,
        "size": size,
        "color": colour,
        "line": {"color": colour, "width": 1.5},
    }


def series_marks(
    canvas: Canvas, styles: CellStyles, series: Series, points: Sequence[Point], x: Sequence[float]
) -> dict[CellKey, Place]:
    """Draw the points of one algorithm and variant, with a legend entry, and say where they are."""
    look = (canvas.theme.algorithm(series.algorithm), styles.symbol(series))
    group = identity("", series)
    canvas.legend_entry(group, series_label(series), mode="markers", marker=marker(canvas, *look))
    canvas.scatter(group, legendgroup=group, **marks(canvas, styles, points, x, *look))
    return {point.key: point.place(group, at) for point, at in zip(points, x, strict=True)}


def marks(
    canvas: Canvas,
    styles: CellStyles,
    points: Sequence[Point],
    x: Sequence[float],
    colour: str,
    symbol: str,
) -> Json:
    """Give the fields of a Plotly trace that draws the points with error bars and hover text."""
    fills = [colour if p.filled and not p.modelled else canvas.theme.surface for p in points]
    dash = styles.dash(points[0].key.variant) if points else "solid"
    return {
        "x": list(x),
        "y": [point.value for point in points],
        "mode": "markers+text",
        "text": [WEAK_MARK * point.weak for point in points],
        "textposition": "middle right",
        "textfont": canvas.font(13, canvas.theme.text),
        "marker": marker(canvas, colour, symbol) | {"color": fills},
        "line": {"color": translucent(colour, 0.45), "width": 1, "dash": dash},
        "error_y": {
            "array": [None if p.high is None else p.high - p.value for p in points],
            "arrayminus": [None if p.low is None else p.value - p.low for p in points],
            "color": translucent(colour, 0.75),
            "thickness": 1.3,
            "width": 0,
        },
        "customdata": [styles.link(point.key) for point in points],
        "hovertext": list(map(_describe, points)),
        "hovertemplate": "%{hovertext}<extra></extra>",
    }


def _spacing(splits: Sequence[float]) -> float:
    return min((high - low for low, high in pairwise(splits)), default=20)


def _describe(point: Point) -> str:
    reach = None if point.high is None else point.high - point.value
    decimals = decimals_for(size_of(point.value, reach), scale=0)
    text = f"<b>{cell_label(point.key)}</b><br>{number(point.value, decimals)}"
    if point.low is not None and point.high is not None:
        text += f" ({number(point.low, decimals)} to {number(point.high, decimals)})"
    return f"{text}, {'modelled' if point.modelled else count(point.n, 'seed')}"
