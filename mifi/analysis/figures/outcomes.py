"""Final results as points: reward against cost, gains, and studies side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise

from mifi.analysis.comparison import differences
from mifi.analysis.figures.canvas import (
    NO_EVALUATION,
    Canvas,
    Figure,
    Json,
    Table,
    filtered,
    plain,
    uid,
)
from mifi.analysis.figures.options import FigureOptions, Measure
from mifi.analysis.figures.style import ALGORITHM_SYMBOLS, translucent
from mifi.analysis.gains import gains
from mifi.analysis.inputs import StudyResults
from mifi.analysis.models import Spread
from mifi.analysis.summary import known, summarise
from mifi.analysis.tables import Value, spread_values
from mifi.analysis.wording import count, decimals_for, number, split_name, time_unit
from mifi.spec import ALGORITHMS, Algorithm

PARTIAL_NOTE = "Partial: some points lack seeds."
Y_TITLES = {
    "eval_reward": "Evaluation reward per episode",
    "gain": "Gain over pure HiFi (%)",
    "transfer_penalty": "Penalty (reward per episode)",
    "train_seconds": "Training time, if run alone ({unit})",
    "conflict_free_share": "Conflict-free episodes (%)",
}


@dataclass(frozen=True)
class _Point:
    algorithm: Algorithm
    lofi_percent: float
    value: float
    low: float | None
    high: float | None
    n: int
    filled: bool = True


def pareto_front(costs: Sequence[float], rewards: Sequence[float]) -> list[int]:
    """Indices, by rising cost, of the points that no other equals in one and beats in the other."""
    front: list[int] = []
    for index in sorted(range(len(costs)), key=lambda index: (costs[index], -rewards[index])):
        last = front[-1] if front else index
        twin = (costs[index], rewards[index]) == (costs[last], rewards[last])
        if twin or rewards[index] > rewards[last]:
            front.append(index)
    return front


def pareto(study: StudyResults, options: FigureOptions) -> Figure:
    canvas, by_time = Canvas("pareto", options), options.cost == "train_seconds"
    columns = ["algorithm", "lofi_percent", options.cost, "eval_reward", "std", "n", "on_front"]
    shown = [
        (cell, cell.eval_reward, cost)
        for cell in summarise(filtered(study, options))
        for cost in known([spread_values(cell.train_seconds)[0] if by_time else cell.hifi_steps])
        if cell.eval_reward
    ]
    if not shown:
        return canvas.empty(NO_EVALUATION, columns)
    costs = [cost for *_, cost in shown]
    unit, length = time_unit(max(costs)) if by_time else ("steps", 1)
    x = [cost / length for cost in costs]
    points = [_around(c.algorithm, c.lofi_percent, r, 1, c.lofi_percent > 0) for c, r, _ in shown]
    front = pareto_front(costs, [point.value for point in points])

    title = Y_TITLES["train_seconds"].format(unit=unit) if by_time else "HiFi training (steps)"
    label_room = min(x) - (max(x) - min(x)) * 60 / options.width
    canvas.layout["xaxis"] = canvas.axis(
        title, uirevision=title, autorangeoptions={"include": label_room}
    )
    canvas.layout["yaxis"] = canvas.axis(Y_TITLES["eval_reward"])
    canvas.baselines(study.baselines)
    canvas.scatter(
        "front",
        x=[x[index] for index in front] + [max(x)],
        y=[points[index].value for index in [*front, front[-1]]],
        mode="lines",
        line={"shape": "hv", "color": translucent(canvas.theme.axis, 0.4), "width": 5},
        name="Pareto front",
        showlegend=True,
        legendrank=2000,
        hoverinfo="skip",
    )
    for algorithm in filtered(study, options).algorithms:
        own = [index for index, point in enumerate(points) if point.algorithm == algorithm]
        labels = [f"{points[index].lofi_percent:g}%" if index in front else "" for index in own]
        _algorithm_marks(canvas, algorithm, [points[i] for i in own], [x[i] for i in own])
        canvas.data[-1] |= {
            "mode": "lines+markers+text",
            "text": labels,
            "textposition": "top left",
            "textfont": canvas.font(11, canvas.theme.text),
            "hovertemplate": f"%{{hovertext}}<br>%{{x:,.3~r}} {unit}<extra></extra>",
        }
    canvas.notes.append("Points on the front are labelled with their LoFi share.")
    if any(cell.partial for cell, *_ in shown):
        canvas.notes.append(PARTIAL_NOTE)
    rows = [
        [cell.algorithm, cell.lofi_percent, cost, r.mean, r.std, r.n, int(index in front)]
        for index, (cell, r, cost) in enumerate(shown)
    ]
    return canvas.figure(Table(columns, lambda: rows))


def gain_intervals(study: StudyResults, options: FigureOptions) -> Figure:
    canvas, shown = Canvas("gains", options), filtered(study, options)
    columns = ["algorithm", "lofi_percent", "gain_percent", "low", "high", "n", "significant"]
    points = _points(study, options, "gain", 100)
    if not points:
        lacking = "A gain needs the 0% LoFi split and one other.<br>Launch a study that has both."
        pending = "No gain yet.<br>It needs a seed evaluated at 0% LoFi and at another split."
        return canvas.empty(pending if 0 in study.splits[:-1] else lacking, columns)
    splits = [split for split in shown.splits if split]
    canvas.layout["xaxis"] = _split_axis(canvas, splits)
    canvas.layout["yaxis"] = _value_axis(canvas, "gain", "")
    for index, algorithm in enumerate(shown.algorithms):
        own = [point for point in points if point.algorithm == algorithm]
        x = _side_by_side(own, splits, index, len(shown.algorithms))
        _algorithm_marks(canvas, algorithm, own, x)
    if any(point.low is None for point in points):
        canvas.notes.append("A mark without a bar has too few seeds to bound its gain.")
    if any(run.eval_reward is None for run in study.runs):
        canvas.notes.append(PARTIAL_NOTE)
    return canvas.figure(Table(columns, lambda: [[*_row(p), int(p.filled)] for p in points]))


def comparison(studies: Sequence[StudyResults], options: FigureOptions) -> Figure:
    canvas, measure = Canvas("comparison", options), options.measure
    columns = ["study_id", "study", "quantity", "algorithm", "lofi_percent", "value"]
    columns += ["low", "high", "n"]
    unit, factor = "", 100.0 if measure in ("gain", "conflict_free_share") else 1.0
    if measure == "train_seconds":
        seconds = [
            point.value for study in studies for point in _points(study, options, measure, 1)
        ]
        unit, length = time_unit(max(seconds, default=0))
        factor = 1 / length
    points = [_points(study, options, measure, factor) for study in studies]
    everything = [point for own in points for point in own]
    if not everything:
        return canvas.empty("These studies have no such result yet.", columns)

    algorithms = [a for a in ALGORITHMS if any(point.algorithm == a for point in everything)]
    splits = sorted({point.lofi_percent for point in everything})
    y_axis = _value_axis(canvas, measure, unit)
    panels = canvas.panels(algorithms, _split_axis(canvas, splits), y_axis)
    looks = zip(cycle(canvas.theme.studies), cycle(ALGORITHM_SYMBOLS.values()))
    for index, (study, (colour, symbol)) in enumerate(zip(studies, looks, strict=False)):
        group, name = uid("study", study.id), f"{plain(study.spec.name)} (#{study.id})"
        canvas.legend_entry(group, name, mode="markers", marker=_marker(canvas, colour, symbol))
        for algorithm, panel in zip(algorithms, panels, strict=True):
            own = [point for point in points[index] if point.algorithm == algorithm]
            x = _side_by_side(own, splits, index, len(studies))
            marks = _marks(canvas, own, x, colour, symbol) | {"mode": "lines+markers"}
            marks["hovertemplate"] = f"{name}<br>%{{hovertext}}<extra></extra>"
            canvas.scatter(uid(group, algorithm), panel, legendgroup=group, **marks)
    canvas.notes += dict.fromkeys(d.caution for d in differences(studies) if d.caution)
    if any(run.eval_reward is None for study in studies for run in study.runs):
        canvas.notes.append(PARTIAL_NOTE)
    rows = [
        [study.id, study.spec.name, y_axis["title"]["text"], *_row(point)]
        for study, own in zip(studies, points, strict=True)
        for point in own
    ]
    return canvas.figure(Table(columns, lambda: rows))


def _points(
    study: StudyResults, options: FigureOptions, measure: Measure, factor: float
) -> list[_Point]:
    shown = filtered(study, options)
    if measure != "gain":
        cells = [cell for cell in summarise(shown) if getattr(cell, measure)]
        return [_around(c.algorithm, c.lofi_percent, getattr(c, measure), factor) for c in cells]
    # Intervals are those of the whole study: hiding a split does not undo having tried it.
    keys = shown.by_cell()
    return [
        _Point(
            gain.algorithm,
            gain.lofi_percent,
            factor * gain.gain,
            None if gain.low is None else factor * gain.low,
            None if gain.high is None else factor * gain.high,
            gain.n,
            gain.significant,
        )
        for gain in gains(study)
        if (gain.algorithm, gain.lofi_percent) in keys
    ]


def _around(
    algorithm: Algorithm, lofi_percent: float, spread: Spread, factor: float, filled: bool = True
) -> _Point:
    low = high = None
    if spread.std is not None:
        low, high = factor * (spread.mean - spread.std), factor * (spread.mean + spread.std)
    return _Point(algorithm, lofi_percent, factor * spread.mean, low, high, spread.n, filled)


def _row(point: _Point) -> list[Value]:
    return [point.algorithm, point.lofi_percent, point.value, point.low, point.high, point.n]


def _spacing(splits: Sequence[float]) -> float:
    return min((high - low for low, high in pairwise(splits)), default=20)


def _split_axis(canvas: Canvas, splits: Sequence[float]) -> Json:
    room = _spacing(splits) / 2
    return canvas.axis(
        "LoFi share of training (%)",
        range=[splits[0] - room, splits[-1] + room],
        showgrid=False,
        tickvals=list(splits[:: len(splits) // 12 + 1]),
    )


def _value_axis(canvas: Canvas, measure: Measure, unit: str) -> Json:
    title = Y_TITLES[measure].format(unit=unit)
    zero = {"zeroline": True, "zerolinecolor": canvas.theme.muted, "rangemode": "tozero"}
    return canvas.axis(title, uirevision=title, **(zero if measure != "eval_reward" else {}))


def _side_by_side(
    points: Sequence[_Point], splits: Sequence[float], index: int, among: int
) -> list[float]:
    shift = (index - (among - 1) / 2) * min(0.14, 0.7 / among) * _spacing(splits)
    return [point.lofi_percent + shift for point in points]


def _marker(canvas: Canvas, colour: str, symbol: str) -> Json:
    size = 7 if canvas.narrow else 9
    return {
        "symbol": symbol,
        "size": size,
        "color": colour,
        "line": {"color": colour, "width": 1.5},
    }


def _algorithm_marks(
    canvas: Canvas, algorithm: Algorithm, points: Sequence[_Point], x: Sequence[float]
) -> None:
    look = canvas.theme.algorithms[algorithm], ALGORITHM_SYMBOLS[algorithm]
    canvas.legend_entry(algorithm, algorithm, mode="markers", marker=_marker(canvas, *look))
    canvas.scatter(algorithm, legendgroup=algorithm, **_marks(canvas, points, x, *look))


def _marks(
    canvas: Canvas, points: Sequence[_Point], x: Sequence[float], colour: str, symbol: str
) -> Json:
    fills = [colour if point.filled else canvas.theme.surface for point in points]
    return {
        "x": list(x),
        "y": [point.value for point in points],
        "mode": "markers",
        "marker": _marker(canvas, colour, symbol) | {"color": fills},
        "line": {"color": translucent(colour, 0.45), "width": 1},
        "error_y": {
            "array": [None if p.high is None else p.high - p.value for p in points],
            "arrayminus": [None if p.low is None else p.value - p.low for p in points],
            "color": translucent(colour, 0.75),
            "thickness": 1.3,
            "width": 0,
        },
        "customdata": [[point.algorithm, point.lofi_percent] for point in points],
        "hovertext": list(map(_describe, points)),
        "hovertemplate": "%{hovertext}<extra></extra>",
    }


def _describe(point: _Point) -> str:
    decimals = decimals_for(point.value)
    text = f"<b>{point.algorithm}, {split_name(point.lofi_percent)}</b><br>"
    text += number(point.value, decimals)
    if point.low is not None and point.high is not None:
        text += f" ({number(point.low, decimals)} to {number(point.high, decimals)})"
    return f"{text}, {count(point.n, 'seed')}"
