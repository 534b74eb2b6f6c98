"""Final results as points: reward against cost, and studies side by side."""

from collections.abc import Sequence
from itertools import cycle

from mifi.analysis.differences import between_studies, variant_cautions
from mifi.analysis.figures.canvas import NO_EVALUATION, Canvas, Figure, Table, filtered, plain, uid
from mifi.analysis.figures.catalogue import FIGURES
from mifi.analysis.figures.cell_styles import CellStyles
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.options import COMPARED, FigureOptions
from mifi.analysis.figures.overlay import OVERLAY
from mifi.analysis.figures.points import (
    PARTIAL_NOTE,
    Y_TITLES,
    around,
    marker,
    marks,
    points_of,
    series_marks,
    side_by_side,
    split_axis,
    value_axis,
    weak_notes,
)
from mifi.analysis.figures.style import SYMBOLS, translucent
from mifi.analysis.inputs import CellKey, StudyResults, algorithm_order, key_of, known
from mifi.analysis.metrics import METRICS, PAIRED, Measure, averaged
from mifi.analysis.remarks import measured_time_remark, other_tasks_remark, pairing_remark
from mifi.analysis.summary import awaits_evaluation, summarise
from mifi.analysis.tables import spread_values
from mifi.analysis.wording import listed, time_unit
from mifi.core.errors import refuse
from mifi.core.metrics import Metric
from mifi.spec import BASE_VARIANT

_LABEL_PX = 44
"""Of a figure's width, with its margins, that a label such as `100%` takes."""
_LABEL_ROWS = 12
"""The labels that fit above each other in the lowest plot."""


def pareto_front(costs: Sequence[float], rewards: Sequence[float]) -> list[int]:
    """Indices, by rising cost, of the points that no other equals in one and beats in the other."""
    front: list[int] = []
    for index in sorted(range(len(costs)), key=lambda index: (costs[index], -rewards[index])):
        last = front[-1] if front else index
        twin = (costs[index], rewards[index]) == (costs[last], rewards[last])
        if twin or rewards[index] > rewards[last]:
            front.append(index)
    return front


def _starting_alike(study: StudyResults, cells: Sequence[CellKey]) -> list[int]:
    """A cost leaves out a head start, so only these compete: from scratch, or else as the first."""
    starts = [study.head_starts.get(key.variant) for key in cells]
    usual = starts[0] if all(starts) else None
    return [index for index, start in enumerate(starts) if start == usual]


def _labelled(front: Sequence[int], x: Sequence[float], y: Sequence[float]) -> list[int]:
    """From the best reward down, those whose labels, one unit wide and high, have room."""
    kept: list[int] = []
    for index in reversed(front):
        if all(abs(x[index] - x[other]) >= 1 or abs(y[index] - y[other]) >= 1 for other in kept):
            kept.append(index)
    return kept


def _in_units(values: Sequence[float], span: Sequence[float], units: float) -> list[float]:
    return [units * value / (max(span) - min(span) or 1) for value in values]


def pareto(study: StudyResults, options: FigureOptions) -> Figure:
    """Draw each cell's evaluation reward against its cost, with the Pareto front."""
    canvas, by_time, styles = (
        Canvas("pareto", options),
        options.cost == "train_seconds",
        CellStyles(study),
    )
    columns = [*styles.columns, options.cost, "eval_reward", "std", "n", "on_front"]
    chosen = filtered(study, options)
    rivals = chosen.of_first_task()
    shown = [
        (cell, cell.eval_reward, cost)
        for cell in summarise(rivals)
        for cost in known([spread_values(cell.train_seconds)[0] if by_time else cell.hifi_steps])
        if cell.eval_reward
    ]
    if not shown:
        return canvas.empty(NO_EVALUATION, columns)
    costs = [cost for *_, cost in shown]
    unit, length = time_unit(max(costs)) if by_time else ("steps", 1)
    x = [cost / length for cost in costs]
    points = [around(key_of(cell), reward, 1, cell.lofi_percent != 0) for cell, reward, _ in shown]
    y = [point.value for point in points]
    alike = _starting_alike(study, [point.key for point in points])
    front = [alike[at] for at in pareto_front([costs[i] for i in alike], [y[i] for i in alike])]

    title = Y_TITLES["train_seconds"].format(unit=unit) if by_time else "HiFi training (steps)"
    label_room = min(x) - (max(x) - min(x)) * 60 / options.width
    canvas.layout["xaxis"] = canvas.axis(title, autorangeoptions={"include": label_room})
    canvas.layout["yaxis"] = canvas.axis(Y_TITLES["eval_reward"])
    baselines = study.baselines_of(rivals.variants[0])
    levels = {name: baseline.eval_reward.mean for name, baseline in baselines.items()}
    canvas.baselines(levels)
    zoom = options.ranges
    labelled = _labelled(
        front,
        _in_units(x, zoom.get("x", x), options.width / _LABEL_PX),
        _in_units(y, zoom.get("y", [*y, *levels.values()]), _LABEL_ROWS),
    )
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
    places: dict[CellKey, Place] = {}
    for series in rivals.series:
        own = [index for index, point in enumerate(points) if point.key.series == series]
        labels = [
            f"{points[index].key.lofi_percent:g}%" if index in labelled else "" for index in own
        ]
        places |= series_marks(
            canvas, styles, series, [points[i] for i in own], [x[i] for i in own]
        )
        canvas.data[-1] |= {
            "mode": "lines+markers+text",
            "text": labels,
            "textposition": "top left",
            "cliponaxis": False,
            "textfont": canvas.font(11, canvas.theme.text),
            "hovertemplate": f"%{{hovertext}}<br>%{{x:,.3~r}} {unit}<extra></extra>",
        }
    canvas.notes.append(
        "Points on the front are labelled with their LoFi share: of close ones, only the best."
    )
    if len(alike) < len(points):
        apart = dict.fromkeys(p.key.variant for i, p in enumerate(points) if i not in alike)
        canvas.notes.append(f"Kept off the front for their initial weights: {listed(list(apart))}.")
    if by_time:
        canvas.notes.append(f"The times are modelled. {measured_time_remark(study)}")
    if other_tasks := other_tasks_remark(chosen):
        canvas.notes.append(other_tasks)
    if any(cell.partial for cell, *_ in shown):
        canvas.notes.append(PARTIAL_NOTE)
    rows = [
        Row([*styles.values(key), cost, r.mean, r.std, r.n, int(index in front)], [places[key]])
        for index, (cell, r, cost) in enumerate(shown)
        for key in [key_of(cell)]
    ]
    return canvas.figure(Table(columns, lambda: rows))


def _metrics_of(studies: Sequence[StudyResults]) -> dict[str, Metric]:
    return averaged(metric for study in studies for metric in study.metrics.values())


def compared_measures(studies: Sequence[StudyResults]) -> dict[str, Measure]:
    """What these studies can be compared by."""
    own = {name: Measure.of(metric) for name, metric in _metrics_of(studies).items()}
    return {name: METRICS[name] for name in COMPARED} | own


def _comparison_caption(studies: Sequence[StudyResults], measure: str) -> list[str]:
    if measure == "gain":
        return [METRICS[measure].explanation, FIGURES["gains"].explanation]
    bars = "Bars are standard deviations across seeds."
    if measure != "train_seconds":
        return [compared_measures(studies)[measure].explanation, bars]
    styles = {
        "train_seconds": "Hollow marks are modelled times, which have no spread.",
        "logged_seconds": f"Filled marks are times as logged. {bars}",
    }
    return list(dict.fromkeys(styles[study.time_metric] for study in studies))


def comparison(studies: Sequence[StudyResults], options: FigureOptions) -> Figure:
    """A colour for each study, and a line for each of its variants."""
    canvas, measure = Canvas("comparison", options), options.measure
    fields = 3 if any(study.has_variants for study in studies) else 2
    columns = ["study_id", "study", "quantity", *("algorithm", "lofi_percent", "variant")[:fields]]
    columns += ["value", "low", "high", "n"]
    if measure not in (known_measures := compared_measures(studies)):
        raise refuse("measure", f"should be one of {', '.join([*known_measures, OVERLAY])}")
    if metric := _metrics_of(studies).get(measure):
        title, factor = metric.heading, metric.factor
    else:
        title, factor = Y_TITLES[measure], 100 if measure == "gain" else 1
    if measure == "train_seconds":
        seconds = [p.value for study in studies for p in points_of(study, options, measure, 1)]
        unit, length = time_unit(max(seconds, default=0))
        title = title if all(study.spec for study in studies) else "Training time ({unit})"
        title, factor = title.format(unit=unit), 1 / length
    points = [points_of(study, options, measure, factor) for study in studies]
    keys = [point.key for own in points for point in own]
    canvas.explain(*_comparison_caption(studies, measure))
    if not keys:
        return canvas.empty("These studies have no such result yet.", columns)

    algorithms = sorted({key.algorithm for key in keys}, key=algorithm_order)
    splits = sorted({key.lofi_percent for key in keys})
    y_axis = value_axis(canvas, plain(title, 44), from_zero=measure != "eval_reward")
    panels = canvas.panels(list(map(plain, algorithms)), split_axis(canvas, splits), y_axis)
    of_studies, colours = list(map(CellStyles, studies)), cycle(canvas.theme.studies)
    lines = [
        (study, variant, styles, colour, [point for point in own if point.key.variant == variant])
        for study, styles, colour, own in zip(studies, of_studies, colours, points, strict=False)
        for variant in study.variants
        if any(point.key.variant == variant for point in own)
    ]
    placed = {}
    for index, (study, variant, styles, colour, drawn) in enumerate(lines):
        group, name = uid("study", study.id), f"{plain(study.name)} (#{study.id})"
        if variant != BASE_VARIANT:
            group, name = uid(group, variant), f"{name}, {plain(variant)}"
        symbol = SYMBOLS[index % len(SYMBOLS)]
        canvas.legend_entry(group, name, mode="markers", marker=marker(canvas, colour, symbol))
        for algorithm, panel in zip(algorithms, panels, strict=True):
            own = [point for point in drawn if point.key.algorithm == algorithm]
            x = side_by_side(own, splits, index, len(lines))
            for point, at in zip(own, x, strict=True):
                placed[study.id, point.key] = [point.place(group, at, panel)]
            settings = marks(canvas, styles, own, x, colour, symbol)
            settings["mode"] = "lines+markers+text"
            settings["hovertemplate"] = f"{name}<br>%{{hovertext}}<extra></extra>"
            canvas.scatter(uid(group, algorithm), panel, legendgroup=group, **settings)
    cautions = [difference.caution for difference in between_studies(studies)]
    cautions += [caution for study in studies for caution in variant_cautions(study)]
    cautions += [note for pair in zip(studies, points, strict=True) for note in weak_notes(*pair)]
    if measure in PAIRED:
        cautions += [f"Study {study.id}: {pairing_remark(study)}" for study in studies]
    canvas.notes += dict.fromkeys(filter(None, cautions))
    if any(awaits_evaluation(run) for study in studies for run in study.runs):
        canvas.notes.append(PARTIAL_NOTE)
    rows = [
        Row(
            [study.id, study.name, title, *point.key.stated()[:fields], *point.numbers()],
            placed[study.id, point.key],
        )
        for study, own in zip(studies, points, strict=True)
        for point in own
    ]
    return canvas.figure(Table(columns, lambda: rows))
