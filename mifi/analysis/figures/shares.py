"""The share of LoFi in a run's episodes and in its replay buffer, which follow from its spec."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from mifi.analysis.figures.canvas import Canvas, Figure, Table, filtered, typed
from mifi.analysis.figures.lines import Panels
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.views import x_axis, x_title
from mifi.analysis.inputs import CellKey, Floats, Integers, RunResult, StudyResults
from mifi.analysis.tables import Value
from mifi.spec import Algorithm, RunSpec, StudySpec
from mifi.spec.schedules import buffer_lofi_share, lofi_episodes

BUFFER_POINTS = 200
EPISODE_POINTS = 50
"""Fewer, so that each is a mean over enough of interleaving's draws."""
NO_MIX = "No run here uses both simulators.<br>That takes a split between 0% and 100% LoFi."

_Shares = tuple[Integers, Floats]
"""Steps, and the share there in percent."""


def mixes(run: RunResult) -> bool:
    return run.course.planned and 0 < run.course.lofi_episodes < run.course.episodes


def lofi_shares(study: StudyResults, options: FigureOptions) -> Figure:
    options = options.model_copy(update={"panels": "algorithm"})
    canvas, shown = Canvas("lofi_share", options), filtered(study, options).where(mixes)
    panels = Panels(canvas, study, options)
    columns = [*panels.looks.columns, "share_of", "steps", "lofi_share_percent"]
    if study.spec is None or not shown.runs:
        return canvas.empty(NO_MIX if study.spec else "Logs do not record this.", columns)
    lines = _lines(study.spec, shown)
    whole = [0, max(run.course.steps for run in shown.runs)]
    y = canvas.axis("LoFi share (%)", range=[-4, 104])
    panels.lay_out(shown.by_cell, x_axis(canvas, x_title(study, "steps"), options, whole), y)
    for (key, part), (steps, percent) in lines.items():
        look = {"width": 1.3, "dash": "dot"} if part == "episodes" else {"width": 2.2}
        panels.trace(
            part,
            key,
            x=typed(steps, "f8"),
            y=typed(percent),
            mode="lines",
            line={"color": panels.colour(key), **look},
            hovertemplate=f"<b>%{{fullData.name}}</b><br>%{{y:.1f}}% of the {part}<br>"
            "%{x:,.0f} steps<extra></extra>",
        )
    if len(shown.runs) > 1 and "interleave" in {
        study.spec.variant(v).schedule for v in shown.variants
    }:
        canvas.notes.append("Interleaving is drawn for the lowest seed.")

    def rows() -> Iterator[Sequence[Value]]:
        for (key, part), (steps, percent) in lines.items():
            for point in zip(steps.tolist(), percent.tolist(), strict=True):
                yield *panels.looks.values(key), part, *point

    return canvas.figure(Table(columns, rows))


def _lines(study: StudySpec, shown: StudyResults) -> dict[tuple[CellKey, str], _Shares]:
    lines: dict[tuple[CellKey, str], _Shares] = {}
    schedules: dict[RunSpec, _Shares] = {}
    for key, (first, *_) in shown.by_cell.items():
        spec = study.variant(key.variant)
        run = RunSpec(
            cast(Algorithm, key.algorithm), key.lofi_percent, first.seed or 0, key.variant
        )
        any_algorithm = replace(run, algorithm=study.algorithms[0])
        if any_algorithm not in schedules:
            schedules[any_algorithm] = _of_episodes(spec, run)
        lines[key, "episodes"] = schedules[any_algorithm]
        if held := _of_buffer(spec, run):
            lines[key, "buffer"] = held
    return lines


def _of_buffer(spec: StudySpec, run: RunSpec) -> _Shares | None:
    ends = _rounds(spec, run, BUFFER_POINTS)[1:]
    if (held := buffer_lofi_share(spec, run, ends)) is None:
        return None
    percent = 100 * held
    if flush := spec.flush_round(run):  # a drop on the spot, not a slope to the next point
        after = np.searchsorted(ends, flush, "right")
        ends, percent = np.insert(ends, after, flush), np.insert(percent, after, 0)
    return spec.round_steps * ends, percent


def _of_episodes(spec: StudySpec, run: RunSpec) -> _Shares:
    """A staircase of means, whose area is the run's whole LoFi share."""
    edges = _rounds(spec, run, EPISODE_POINTS if spec.handover(run.lofi_percent) else 1)
    means = np.diff(lofi_episodes(spec, run, edges)) / np.diff(edges) / spec.n_envs
    return spec.round_steps * edges.repeat(2)[1:-1], 100 * means.repeat(2)


def _rounds(spec: StudySpec, run: RunSpec, stretches: int) -> Integers:
    """Evenly spaced, and at the switch."""
    spaced = np.linspace(0, spec.rounds, stretches + 1).round().astype(np.int64)
    return np.union1d(spaced, [spec.switch_round(run.lofi_percent) or 0])
