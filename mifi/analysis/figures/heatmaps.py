"""Algorithm × split heatmaps, absolute or relative to pure HiFi."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mifi.analysis.figures.canvas import (
    NO_EVALUATION,
    NO_MATCH,
    NO_SWITCH,
    Awaited,
    Canvas,
    Figure,
    Table,
    filtered,
)
from mifi.analysis.figures.catalogue import FigureInfo
from mifi.analysis.figures.cell_styles import CellStyles
from mifi.analysis.figures.framing import Row
from mifi.analysis.figures.heatmap_grid import HeatmapCell, draw_cells
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.inputs import RunResult, StudyResults, known
from mifi.analysis.metrics import METRICS, PAIRED, RAW, RECOVERIES
from mifi.analysis.remarks import (
    SHORT_WINDOW_NOTE,
    measured_time_remark,
    pairing_remark,
    weak_note,
    window_remark,
)
from mifi.analysis.summary import has_short_window, recovery_of, spread, spread_of, values_of
from mifi.analysis.tables import RECOVERY_OUTCOMES, baseline_value, spread_values
from mifi.analysis.wording import metric_decimals, number, series_name, time_unit
from mifi.core.metrics import Metric

AT_SWITCH = (*PAIRED, *RAW)
NOT_MEASURED = "The evaluation of these runs did not measure this."
NOT_LOGGED = "The imported logs do not record this."


@dataclass(frozen=True)
class _Quantity:
    title: str
    relative_title: str
    relative: Literal["ratio", "difference", "of_reward", "of_training"]
    """Pure HiFi has no switch, so what happens at one is set against its reward or length."""
    better: Literal["higher", "lower"] | None = "higher"
    factor: float = 1

    @classmethod
    def of(cls, metric: Metric) -> "_Quantity":
        unit = "% points" if metric.form == "share" else metric.unit
        change = f"{metric.title} (change{', ' * bool(unit)}{unit})"
        return cls(metric.heading, change, "difference", metric.better, metric.factor)


_QUANTITIES = {
    "eval_reward": _Quantity("Evaluation reward", "Gain over pure HiFi (%)", "ratio"),
    "paired_penalty": _Quantity(
        "Paired penalty (reward)", "Paired penalty (% of HiFi reward)", "of_reward"
    ),
    "transfer_penalty": _Quantity(
        "Raw penalty (reward)", "Raw penalty (% of HiFi reward)", "of_reward"
    ),
    "fidelity_gap": _Quantity("Fidelity gap (reward)", "Gap (% of HiFi reward)", "of_reward"),
    "train_seconds": _Quantity(
        "Modelled time ({unit})", "Change in modelled time (%)", "ratio", None
    ),
    "logged_seconds": _Quantity(
        "Time, as logged ({unit})", "Change in logged time (%)", "ratio", "lower"
    ),
    **dict.fromkeys(
        RECOVERIES,
        _Quantity("Episodes to recover", "Recovery (% of training)", "of_training", "lower"),
    ),
}
_RELATIVE = {
    "ratio": "It is shown as the change from the same algorithm at 0% LoFi, in percent.",
    "difference": "It is shown as the difference from the same algorithm and seed at 0% LoFi.",
    "of_reward": "It is shown as a percentage of the size of pure HiFi's evaluation reward.",
    "of_training": "It is shown as a percentage of a run's training episodes.",
}


def heatmap(metric: str, study: StudyResults, options: FigureOptions) -> Figure:
    """Draw a metric by algorithm and split, as it is or relative to pure HiFi."""
    name = study.time_metric if metric == "train_seconds" else metric
    canvas, styles = Canvas(name, options, study), CellStyles(study)
    quantity = _QUANTITIES.get(name) or _Quantity.of(study.metrics[name])
    shown, relative = filtered(study, options), options.relative
    if metric in AT_SWITCH:
        shown = shown.where(lambda run: run.course.switch)
    elif metric == "fidelity_gap":
        shown = shown.where(lambda run: run.course.hifi_start and study.switches(run.key.variant))
    _caption(canvas, study, shown, quantity, relative)
    title, factor = quantity.relative_title if relative else quantity.title, quantity.factor
    if relative and quantity.relative != "difference":
        factor = 100
    elif metric == "train_seconds":
        unit, length = time_unit(max(known(run.train_seconds for run in shown.runs), default=0))
        title, factor = title.format(unit=unit), 1 / length
    grid = {}
    for key, runs in shown.by_cell.items():
        values, counted = known(run.value(metric) for run in runs), runs
        if relative:
            if quantity.relative == "of_training":  # a forecast of the episodes is no result
                counted = [run for run in runs if run.course.is_counted]
            pure = study.by_cell.get(
                study.pure_hifi_of(key.series) or key._replace(lofi_percent=0), []
            )
            values = _relative(quantity, metric, counted, pure)
        grid[key] = HeatmapCell(
            spread((factor * value for value in values), study.measures[name].modelled),
            len(runs),
            recovery_of(counted, metric) if metric in RECOVERIES else None,
            study.beats_baseline.get(key) is False,
        )

    outcomes = RECOVERY_OUTCOMES if metric in RECOVERIES else ()
    columns = [*styles.columns, "quantity", "mean", "std", "n", "runs", *outcomes]
    if not any(entry.value for entry in grid.values()):
        return canvas.empty(_why_empty(metric, study, shown, relative), columns)
    draw_cells(canvas, styles, shown, grid, title, relative, quantity.better)
    if not relative:
        canvas.notes += _baseline_note(shown, metric, factor)
    if study.measures[name].modelled:
        canvas.notes.append(measured_time_remark(study))
    if any(entry.value and entry.weak for entry in grid.values()):
        canvas.notes.append(weak_note(study))
    if any(entry.partial for entry in grid.values()):
        canvas.notes.append("* Partial: not every seed has a result.")
    if any(entry.recovery and entry.recovery.lower_bound for entry in grid.values()):
        canvas.notes.append("≥ Some runs have not recovered, and count with all they have trained.")
    if metric in AT_SWITCH and any(map(has_short_window, shown.runs)):
        canvas.notes.append(SHORT_WINDOW_NOTE)
    rows = [
        [*styles.values(key), title, *spread_values(entry.value), entry.runs]
        + [getattr(entry.recovery, outcome, None) for outcome in outcomes]
        for key, entry in grid.items()
    ]
    return canvas.figure(Table(columns, lambda: map(Row, rows)))


def _caption(
    canvas: Canvas, study: StudyResults, shown: StudyResults, quantity: _Quantity, relative: bool
) -> None:
    name = canvas.name
    if relative and name == "eval_reward":
        gain = METRICS["gain"]
        canvas.info = FigureInfo(gain.label, f"{gain.explanation} Above zero is better.")
    elif relative:
        canvas.info = replace(canvas.info, title=f"{canvas.info.title} (relative)")
        canvas.explain(_RELATIVE[quantity.relative])
    if name in AT_SWITCH:
        canvas.explain(window_remark(shown), pairing_remark(study) * (name in PAIRED))


def why_no_gap(study: StudyResults) -> str:
    """Say why a study has no fidelity gap to show."""
    runs = [run for run in study.runs if run.course.hifi_start and study.switches(run.key.variant)]
    if not runs:
        return NO_SWITCH
    return _why_unevaluated(study, runs)


def _relative(
    quantity: _Quantity, metric: str, runs: Sequence[RunResult], pure: Sequence[RunResult]
) -> list[float]:
    """Each seed's value against pure HiFi."""
    values = [(run, value) for run in runs for value in known([run.value(metric)])]
    if quantity.relative == "of_training":
        return [value / run.course.episodes for run, value in values]
    if quantity.relative == "of_reward":
        reward = spread_of(pure, "eval_reward")
        return [value / abs(reward.mean) for _, value in values] if reward and reward.mean else []
    references: dict[int | None, float | None] = {
        run.seed: run.value(metric) for run in pure if run.seed is not None
    }
    pairs = [(value, base) for run, value in values for base in known([references.get(run.seed)])]
    size = abs(sum(reference for _, reference in pairs)) / max(len(pairs), 1)
    size = 1 if quantity.relative == "difference" else size
    return [(value - reference) / size for value, reference in pairs] if size else []


def _baseline_note(study: StudyResults, metric: str, factor: float) -> list[str]:
    # A baseline that is next to nothing beside the runs is shown as zero.
    largest = (
        max(map(abs, known(values_of(study.runs, metric))), default=1)
        if metric in (*study.metrics, "eval_reward")
        else 1
    )
    most = max(4, metric_decimals(study.metrics.get(metric), factor * largest))
    readings = [
        f"{series_name(name, owner)} {number(factor * value, decimals)}"
        for owner in dict.fromkeys(map(study.task_owner, study.variants))
        for name, baseline in study.baselines.get(owner, {}).items()
        for value in known([baseline_value(baseline, metric)])
        for decimals in [min(most, metric_decimals(study.metrics.get(metric), factor * value))]
    ]
    return [f"Baselines: {', '.join(readings)}."] if readings else []


def _why_empty(metric: str, study: StudyResults, shown: StudyResults, relative: bool) -> str:
    if not shown.runs:
        return NO_SWITCH if metric in (*AT_SWITCH, "fidelity_gap") else NO_MATCH
    if relative and known(run.value(metric) for run in shown.runs):
        if metric in RECOVERIES:
            return "A run's number of episodes is known only at its end.<br>Choose absolute values."
        pending = "Pure HiFi has no result of the same seed to compare with."
        lacking = "This study has no 0% LoFi split to compare with."
        return f"{pending if 0 in study.splits else lacking}<br>Choose absolute values."
    if metric in PAIRED and not study.is_paired:
        return pairing_remark(study)
    if metric in PAIRED and any(run.transfer for run in shown.runs):
        if 0 not in study.splits:
            return NO_EVALUATION
        return "No pure HiFi run has come as far as a switch.<br>The raw figure does without one."
    if metric in AT_SWITCH:
        return Awaited(
            "No run is past its switch yet.<br>This fills in one window of episodes after it."
        )
    if metric == "train_seconds" and study.spec:
        return Awaited("No run has finished training yet.<br>This fills in as they do.")
    return _why_unevaluated(study, shown.runs)


def _why_unevaluated(study: StudyResults, runs: Sequence[RunResult]) -> str:
    if study.spec is None:
        return NOT_LOGGED
    return NOT_MEASURED if known(run.eval_reward for run in runs) else NO_EVALUATION
