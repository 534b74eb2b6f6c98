"""A search's trials, and its figures: scores in order, and against each hyperparameter."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from pydantic import ConfigDict

from mifi.analysis.figures.canvas import Awaited, Canvas, Figure, Json, Table, plain
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.metrics import averaged
from mifi.analysis.models import Measured
from mifi.analysis.tables import Value
from mifi.analysis.wording import count, listed
from mifi.studies.search.space import Dimension, Range, split_tag
from mifi.studies.search.spec import SearchSpec

NO_SCORE = Awaited("No trial has a score yet.<br>This fills in as trials end.")
_Y_TITLE = "Validation reward in LoFi"


class TrialResult(Measured):
    """One trial of a search: its state, its values and how it scored."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    number: int
    state: str
    run_ids: list[int]
    hyperparameters: dict[str, Any] | None
    """The values of the searched hyperparameters. Null until a worker takes the trial."""
    validation_reward: float | None
    """Mean over its seeds, in the low-fidelity simulator."""
    metrics: dict[str, float | None]
    """The task's metrics, averaged in the same way. Null where not measured."""
    failure: str | None

    @property
    def ended(self) -> bool:
        return self.state in ("finished", "failed", "cancelled")


def best_trial(trials: Sequence[TrialResult]) -> TrialResult | None:
    """The earliest, among equals."""
    scored = _scored(trials)
    return max(scored, key=lambda pair: pair[1])[0] if scored else None


def left_out(trials: Sequence[TrialResult]) -> str:
    """A sentence on the trials that have ended without a score, if there are any."""
    reasons = Counter(
        "cancelled trial" if trial.state == "cancelled" else "failed trial"
        for trial in trials
        if trial.ended and trial.validation_reward is None
    )
    amounts = [count(amount, noun) for noun, amount in sorted(reasons.items())]
    return f"Left out for having no score: {listed(amounts)}." if amounts else ""


def scores_in_order(spec: SearchSpec, trials: Sequence[TrialResult], view: FigureOptions) -> Figure:
    """Draw each trial's score by its number, with a line for the best so far."""
    canvas, (columns, rows) = Canvas("scores", view), trial_table(spec, trials)
    if not (scored := _scored(trials)):
        return canvas.empty(NO_SCORE, columns)
    numbers = [trial.number for trial, _ in scored]
    canvas.scatter(
        "best",
        name="Best so far",
        showlegend=True,
        x=numbers,
        y=list(accumulate((score for _, score in scored), max)),
        mode="lines",
        line={"color": canvas.theme.axis, "width": 1.5, "shape": "hv"},
        hoverinfo="skip",
    )
    marks = _marks(canvas, spec, trials)
    canvas.scatter("trials", legendgroup="trials", x=numbers, **marks)
    canvas.legend_entry(
        "trials", "Trial", mode="markers", marker={"color": marks["marker"]["color"]}
    )
    whole = {"dtick": 1} if spec.trials <= 10 else {}
    x_axis = canvas.axis("Trial", range=[0.5, spec.trials + 0.5], **whole)
    canvas.layout |= {"xaxis": x_axis, "yaxis": canvas.axis(_Y_TITLE)}
    canvas.notes.append(left_out(trials))
    placed = [
        Row(row, [Place("trials", [trial.number], [trial.validation_reward])])
        for trial, row in zip(trials, rows, strict=True)
    ]
    return canvas.figure(Table(columns, lambda: placed))


def scores_by_value(spec: SearchSpec, trials: Sequence[TrialResult], view: FigureOptions) -> Figure:
    """Draw the trials' scores against each searched hyperparameter."""
    canvas, (columns, rows) = Canvas("hyperparameters", view), trial_table(spec, trials)
    if not (scored := _scored(trials)):
        return canvas.empty(NO_SCORE, columns)
    # Blank titles make room between the rows, as each has an x axis of its own.
    panels = canvas.panels([" "] * len(spec.space), canvas.axis(""), canvas.axis(_Y_TITLE))
    marks = _marks(canvas, spec, trials)
    places: dict[int, list[Place]] = {trial.number: [] for trial in trials}
    for panel, (path, dimension) in zip(panels, spec.space.items(), strict=True):
        x_axis = canvas.layout[f"xaxis{panel}"]
        x_axis.pop("matches", None)
        x_axis |= _axis(canvas, path, dimension)
        x = [_place(dimension, (trial.hyperparameters or {})[path]) for trial, _ in scored]
        canvas.scatter(f"trials{panel}", panel, x=x, **marks)
        for at, (trial, score) in zip(x, scored, strict=True):
            places[trial.number].append(Place("", [at], [score], panel))
    return canvas.figure(Table(columns, lambda: map(Row, rows, places.values())))


def trial_table(
    spec: SearchSpec, trials: Sequence[TrialResult]
) -> tuple[Sequence[str], Sequence[Sequence[Value]]]:
    """Give the columns and rows of a table with each trial's state, values, score and metrics."""

    def cell(value: Any) -> Any:
        return str(value) if isinstance(value, list | bool) else value

    metrics = averaged(spec.unsearched.description.metrics)
    first = [name for name, metric in metrics.items() if metric.shown == "with_reward"]
    others = [name for name in metrics if name not in first]
    rows = [
        (
            trial.number,
            trial.state,
            *(cell((trial.hyperparameters or {}).get(path)) for path in spec.space),
            trial.validation_reward,
            *map(trial.metrics.get, first),
            trial.failure,
            *map(trial.metrics.get, others),
        )
        for trial in trials
    ]
    outcomes = ("validation_reward", *first, "failure", *others)
    return ("trial", "state", *spec.space, *outcomes), rows


def _scored(trials: Sequence[TrialResult]) -> list[tuple[TrialResult, float]]:
    return [(t, t.validation_reward) for t in trials if t.validation_reward is not None]


def _marks(canvas: Canvas, spec: SearchSpec, trials: Sequence[TrialResult]) -> Json:
    scored, best = _scored(trials), best_trial(trials)
    return {
        "y": [score for _, score in scored],
        "customdata": [trial.number for trial, _ in scored],
        "hovertemplate": "Trial %{customdata}: %{y:.6~g}<extra></extra>",
        "mode": "markers",
        "marker": {
            "color": canvas.theme.algorithm(spec.algorithm),
            "symbol": ["star" if trial is best else "circle" for trial, _ in scored],
            "size": [15 if trial is best else 7 for trial, _ in scored],
            "opacity": [1 if trial is best else 0.7 for trial, _ in scored],
            "line": {"width": 0},
        },
    }


def _axis(canvas: Canvas, path: str, dimension: Dimension) -> Json:
    if isinstance(dimension, Range):
        scale = {"type": "log", "dtick": "D2", "tickformat": "~g"} if dimension.log else {}
        return canvas.axis(path, **scale)
    ticks = {"tickvals": list(range(len(dimension))), "range": [-0.5, len(dimension) - 0.5]}
    return canvas.axis(path, ticktext=[plain(str(choice)) for choice in dimension], **ticks)


def _place(dimension: Dimension, value: Any) -> float:
    return split_tag(value)[1] if isinstance(dimension, Range) else dimension.index(value)
