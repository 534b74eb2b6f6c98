"""Validation results against HiFi steps, or against all steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mifi.analysis.figures.canvas import (
    NO_MATCH,
    Awaited,
    Canvas,
    Figure,
    Table,
    columns_around,
    filtered,
    plain,
    typed,
)
from mifi.analysis.figures.framing import Row
from mifi.analysis.figures.lines import Panels
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import x_axis
from mifi.analysis.inference import t_critical
from mifi.analysis.inputs import CellKey, Floats, RunResult, StudyResults
from mifi.analysis.validation import ValidationCurve, Validations, default_threshold
from mifi.analysis.wording import count, reward
from mifi.core.errors import refuse
from mifi.spec.validation import validation_episodes

VALIDATION_FIGURES = ("validation", "validation_steps")
NO_VALIDATION = Awaited("No run is validated yet.<br>This fills in as runs train.")
NEVER_VALIDATED = "This study has no validation.<br>It would need an eval_every other than 0."
PURE_LOFI_NOTE = "A dotted level is pure LoFi, which takes no HiFi step."


class _Line(NamedTuple):
    """Of one run, or of a cell's mean. The interval is NaN where there is only one seed."""

    step: Floats
    hifi_steps: Floats
    value: Floats
    low: Floats
    high: Floats
    n: Floats


def validation_curves(
    name: str, study: StudyResults, options: FigureOptions, curves: Validations
) -> Figure:
    """Draw each cell's validations. `curves` holds `options.metric`."""
    is_one_run = len(study.runs) == 1
    if is_one_run:
        options = options.model_copy(update={"panels": "split", "seeds": "single"})
    canvas, chosen = Canvas(name, options), filtered(study, options)
    plot, by_hifi, y = Panels(canvas, study, options), name == "validation", _y(study, options)
    before = [*plot.styles.columns, "seed", "step", "hifi_steps"]
    columns = columns_around(before, options.metric, ["low", "high", "n"])
    single, cells = options.seeds == "single", chosen.by_cell
    lines = [
        (key, group[0].seed if apart else None, line)
        for key, runs in cells.items()
        for apart in [single or _lie_apart(runs, curves)]
        for group in ([[run] for run in runs] if apart else [runs])
        if (line := _mean_line(group, curves, y.factor, by_hifi))
    ]
    if not lines:
        return canvas.empty(_why_empty(chosen), columns)

    plans = [run.course.plan for run in chosen.runs if run.course.plan]
    in_hifi = [p.steps - p.lofi_steps for p in plans] + [line.hifi_steps[-1] for *_, line in lines]
    steps = [run.course.steps for run in chosen.runs] + [line.step[-1] for *_, line in lines]
    end = round(max(in_hifi) if by_hifi else 0) or round(max(steps))
    x_title = "HiFi steps of training" if by_hifi else "Training (steps)"
    # The interval of two or three seeds can be many times as wide as all that is of interest.
    values = y.factor * np.concatenate(
        [curves[r.run_id].value for r in chosen.runs if r.run_id in curves]
    )
    margin = 0.25 * (np.nanmax(values) - np.nanmin(values)) or 1
    limits = {"clipmin": np.nanmin(values) - margin, "clipmax": np.nanmax(values) + margin}
    y_axis = canvas.axis(y.title, autorangeoptions=limits)
    plot.lay_out(cells, x_axis(canvas, x_title, options, [0, end]), y_axis)
    for key, _, line in lines if not single else ():
        _draw_interval(plot, key, line, by_hifi)
    drawn = Counter[tuple[CellKey, int | None]]()  # logs without seeds need traces of their own
    for key, seed, line in lines:
        _draw_line(plot, key, seed, line, by_hifi, drawn[key, seed])
        drawn[key, seed] += 1

    episodes = "the episodes that were logged"
    if study.spec:
        episodes = f"the same {count(validation_episodes(study.spec), 'validation episode')}"
    shown = "Each point is the mean over" if single else "Mean and 95% interval across seeds, on"
    canvas.notes.append(f"{shown} {episodes}.")
    if not single and any(seed is not None for _, seed, _ in lines):
        why = "Adaptive runs end apart" if study.spec else "Some logs’ steps differ"
        canvas.notes.append(f"{why}, so each of their seeds has its own line.")
    if by_hifi:
        _mark_pure_lofi(plot, lines, end)
    else:
        _mark_switches(plot, chosen.where(lambda run: plot.shows(run.key)))
    if is_one_run:
        canvas.layout |= {"showlegend": False, "annotations": []}
    elif options.metric == "reward":
        level = default_threshold(study, curves) if options.threshold is None else options.threshold
        _mark_threshold(plot, list(cells), level)

    def rows() -> Iterator[Row]:
        for key, seed, line in lines:
            for step, hifi_steps, *y, n in np.transpose(line).tolist():
                values = [*plot.styles.values(key), seed, int(step), hifi_steps, *y, int(n)]
                x = [0, end] if _is_level(key, line) else [hifi_steps]
                yield Row(values, [plot.place(key, x if by_hifi else [step], y)])

    return canvas.figure(Table(columns, rows))


def _lie_apart(runs: Sequence[RunResult], curves: Validations) -> bool:
    """Whether their points are at different steps, where each would be a mean of one."""
    if plans := [run.course.plan for run in runs if run.course.plan]:
        return any(plan.adapts for plan in plans)
    steps = [set(curves[run.run_id].step.tolist()) for run in runs if run.run_id in curves]
    return len(set().union(*steps)) > max(map(len, steps), default=0)


class _Y(NamedTuple):
    title: str
    factor: float


def _y(study: StudyResults, options: FigureOptions) -> _Y:
    if options.metric == "reward":
        return _Y("Validation reward per episode", 1)
    if (metric := study.metrics.get(options.metric)) is None:
        raise refuse("metric", f"should be one of {', '.join(['reward', *study.metrics])}")
    return _Y(plain(metric.heading, 48), metric.factor)


def _why_empty(chosen: StudyResults) -> str:
    if not chosen.runs:
        return NO_MATCH
    return NO_VALIDATION if chosen.is_validated else NEVER_VALIDATED


def _mean_line(
    runs: Sequence[RunResult], curves: Validations, factor: float, by_hifi: bool
) -> _Line | None:
    """At each step, over the runs that have come so far. None if none has a value."""
    own = [curves[run.run_id] for run in runs if run.run_id in curves]
    own = [curve for curve in own if not by_hifi or np.isfinite(curve.hifi_steps).all()]
    if not own or not (known := np.isfinite((joined := _joined(own)).value)).any():
        return None
    steps, at, n = np.unique(joined.step[known], return_inverse=True, return_counts=True)
    values = factor * joined.value[known]
    hifi_steps, mean = (np.bincount(at, each) / n for each in (joined.hifi_steps[known], values))
    error = np.sqrt(np.bincount(at, (values - mean[at]) ** 2) / n / np.maximum(n - 1, 1))
    reach = error * [t_critical(seeds, 1) if seeds > 1 else np.nan for seeds in n.tolist()]
    # Of all that lie at the fewest HiFi steps, the last is the policy that HiFi training takes up.
    first = np.count_nonzero(hifi_steps == hifi_steps[0]) - 1 if by_hifi else 0
    return _Line(*np.array([steps, hifi_steps, mean, mean - reach, mean + reach, n])[:, first:])


def _joined(curves: Sequence[ValidationCurve]) -> ValidationCurve:
    return ValidationCurve(
        *map(np.concatenate, zip(*(vars(c).values() for c in curves), strict=True))
    )


def _draw_interval(plot: Panels, key: CellKey, line: _Line, by_hifi: bool) -> None:
    """A band, or a bar where there is a single point."""
    known = np.isfinite(line.low)
    x, is_bar = (line.hifi_steps if by_hifi else line.step)[known], known.sum() == 1
    plot.trace(
        "band",
        key,
        x=typed(np.append(x, x[::-1]), "f8"),
        y=typed(np.append(line.high[known], line.low[known][::-1])),
        mode="lines",
        line={"width": 6 if is_bar else 0, "color": translucent(plot.colour(key), 0.3)},
        fill="toself",
        fillcolor=translucent(plot.colour(key), 0.13),
        hoverinfo="skip",
    )


def _draw_line(
    plot: Panels, key: CellKey, seed: int | None, line: _Line, by_hifi: bool, repeat: int
) -> None:
    in_hifi = ", %{customdata[1]:,.0f} of them in HiFi" * bool(np.isfinite(line.hifi_steps).all())
    which = "n = %{customdata[2]}" if seed is None else f"seed {seed}"
    plot.trace(
        f"mean{repeat or ''}" if seed is None else f"seed{seed}",
        key,
        x=typed(line.hifi_steps if by_hifi else line.step, "f8"),
        y=typed(line.value),
        mode="lines+markers" if len(line.step) <= 50 else "lines",
        line=plot.stroke(key, 1.8 if seed is None else 1.2),
        marker={"size": 9 if len(line.step) == 1 else 5},
        cliponaxis=False,
        customdata=typed(np.transpose([line.step, line.hifi_steps, line.n]), "f8"),
        hovertemplate=f"<b>%{{fullData.name}}</b><br>%{{y:.6~g}} ({which})<br>"
        f"%{{customdata[0]:,.0f}} steps{in_hifi}<extra></extra>",
    )


def _is_level(key: CellKey, line: _Line) -> bool:
    return key.lofi_percent == 100 and not line.hifi_steps.any()


def _mark_pure_lofi(
    plot: Panels, lines: Sequence[tuple[CellKey, int | None, _Line]], end: int
) -> None:
    """Its one point would be lost at the axis, and it is the level that HiFi has to beat."""
    pure = [(key, seed, line) for key, seed, line in lines if _is_level(key, line)]
    for key, seed, line in pure:
        look = {"mode": "lines", "line": plot.stroke(key, 1.4) | {"dash": "dot"}}
        level = {"x": [0, end], "y": 2 * [line.value[-1]], "hoverinfo": "skip"}
        plot.trace(f"level{'' if seed is None else seed}", key, **level, **look)
    if pure:
        plot.canvas.notes.append(PURE_LOFI_NOTE)


def _mark_switches(plot: Panels, study: StudyResults) -> None:
    switches: dict[tuple[int, str], str] = {}
    for key, runs in study.by_cell.items():
        plans = [plan for run in runs if (plan := run.course.plan) and not plan.handover]
        changes = {at for p in plans for at in accumulate(p.level_steps) if 0 < at < p.steps}
        for place in ((step, plot.panel(key)) for step in sorted(changes)):
            switches[place] = plot.canvas.theme.muted if place in switches else plot.colour(key)
    for place, colour in switches.items():
        plot.canvas.upright(*place, colour)
    if switches:
        plot.canvas.notes.append("A dotted line marks a switch.")


def _mark_threshold(plot: Panels, keys: Sequence[CellKey], level: float | None) -> None:
    if level is not None:
        for panel in dict.fromkeys(map(plot.panel, keys)):
            plot.canvas.level(level, panel)
        plot.canvas.notes.append(f"The dashed line is the threshold, {reward(level)}.")
