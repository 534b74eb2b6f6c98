"""Algorithm × split heatmaps, absolute or relative to pure HiFi."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mifi.analysis.answer import SHORT_WINDOW_NOTE
from mifi.analysis.figures.canvas import (
    NO_EVALUATION,
    NO_MATCH,
    NO_SWITCH,
    Canvas,
    Figure,
    Table,
    filtered,
)
from mifi.analysis.figures.looks import Looks
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.tiles import Tile, draw_tiles
from mifi.analysis.inputs import RunResult, StudyResults
from mifi.analysis.summary import known, recovery_of, spread, spread_of
from mifi.analysis.tables import baseline_value, spread_values
from mifi.analysis.wording import decimals_for, number, series_name, time_unit

AT_SWITCH = ("transfer_penalty", "recovery")
NOT_STORED = "These runs were evaluated before this was measured.<br>Clone the study to get it."
NOT_LOGGED = "The imported logs do not record this."


@dataclass(frozen=True)
class _Quantity:
    title: str
    relative_title: str
    relative: Literal["ratio", "difference", "of_reward", "of_training"]
    """Pure HiFi has no switch, so what happens at one is set against its reward or length."""
    factor: float = 1


_QUANTITIES = {
    "eval_reward": _Quantity("Evaluation reward", "Gain over pure HiFi (%)", "ratio"),
    "transfer_penalty": _Quantity(
        "Transfer penalty (reward)", "Penalty (% of HiFi reward)", "of_reward"
    ),
    "fidelity_gap": _Quantity("Fidelity gap (reward)", "Gap (% of HiFi reward)", "of_reward"),
    "train_seconds": _Quantity(
        "Time, if run alone ({unit})", "Change in time if run alone (%)", "ratio"
    ),
    "logged_seconds": _Quantity("Time, as logged ({unit})", "Change in logged time (%)", "ratio"),
    "recovery": _Quantity("Episodes to recover", "Recovery (% of training)", "of_training"),
    "conflict_free_share": _Quantity(
        "Conflict-free episodes (%)", "Conflict-free (change, % points)", "difference", 100
    ),
    "losses_per_hour": _Quantity("Losses per hour", "Losses per hour (change)", "difference"),
    "closest_nm": _Quantity("Closest approach (NM)", "Closest approach (change, NM)", "difference"),
    "extra_distance_nm": _Quantity(
        "Extra distance (NM)", "Extra distance (change, NM)", "difference"
    ),
}


def heatmap(metric: str, study: StudyResults, options: FigureOptions) -> Figure:
    name = "logged_seconds" if metric == "train_seconds" and study.spec is None else metric
    canvas, looks, quantity = Canvas(name, options), Looks(study), _QUANTITIES[name]
    shown, relative = filtered(study, options), options.relative
    if metric in AT_SWITCH:
        shown = shown.where(lambda run: run.course.switch)
    elif metric == "fidelity_gap":
        shown = shown.where(lambda run: run.course.seam and study.switches(run.key.variant))
    unit, factor = "", quantity.factor
    if relative and quantity.relative != "difference":
        factor = 100
    elif metric == "train_seconds":
        unit, length = time_unit(max(known(run.train_seconds for run in shown.runs), default=0))
        factor = 1 / length
    tiles = {}
    for key, runs in shown.by_cell.items():
        values = known(getattr(run, metric) for run in runs)
        if relative:
            pure = study.by_cell.get(key._replace(lofi_percent=0), [])
            values = _relative(quantity, metric, runs, pure)
        tiles[key] = Tile(
            spread(factor * value for value in values),
            len(runs),
            recovery_of(runs) if metric == "recovery" else None,
        )

    title = (quantity.relative_title if relative else quantity.title).format(unit=unit)
    outcomes = ["recovered", "not_recovered", "pending"] if metric == "recovery" else []
    columns = [*looks.columns, "quantity", "mean", "std", "n", "runs", *outcomes]
    if not any(tile.value for tile in tiles.values()):
        return canvas.empty(_why_empty(metric, study, shown, relative), columns)
    draw_tiles(canvas, looks, shown, tiles, title, relative)
    if not relative:
        canvas.notes += _baseline_note(shown, metric, factor)
    if any(tile.partial for tile in tiles.values()):
        canvas.notes.append("* Partial: not every seed has a result.")
    if any(tile.recovery and tile.recovery.lower_bound for tile in tiles.values()):
        canvas.notes.append("≥ Some runs have not recovered, and count with all they have trained.")
    if metric in AT_SWITCH and any(run.transfer and run.transfer.short for run in shown.runs):
        canvas.notes.append(SHORT_WINDOW_NOTE)
    rows = [
        [*looks.values(key), title, *spread_values(tile.value), tile.runs]
        + [getattr(tile.recovery, outcome, None) for outcome in outcomes]
        for key, tile in tiles.items()
    ]
    return canvas.figure(Table(columns, lambda: rows))


def why_no_gap(study: StudyResults) -> str:
    runs = [run for run in study.runs if run.course.seam and study.switches(run.key.variant)]
    if not runs:
        return NO_SWITCH
    return _why_unevaluated(study, runs)


def _relative(
    quantity: _Quantity, metric: str, runs: Sequence[RunResult], pure: Sequence[RunResult]
) -> list[float]:
    """Each seed's value against pure HiFi."""
    values = [(run, value) for run in runs for value in known([getattr(run, metric)])]
    if quantity.relative == "of_training":
        return [value / run.course.episodes for run, value in values]
    if quantity.relative == "of_reward":
        reward = spread_of(pure, "eval_reward")
        return [value / abs(reward.mean) for _, value in values] if reward and reward.mean else []
    references: dict[int | None, float | None] = {
        run.seed: getattr(run, metric) for run in pure if run.seed is not None
    }
    pairs = [(value, base) for run, value in values for base in known([references.get(run.seed)])]
    size = abs(sum(reference for _, reference in pairs)) / max(len(pairs), 1)
    size = 1 if quantity.relative == "difference" else size
    return [(value - reference) / size for value, reference in pairs] if size else []


def _baseline_note(study: StudyResults, metric: str, factor: float) -> list[str]:
    readings = [
        f"{series_name(name, owner)} {number(factor * value, decimals_for(factor * value))}"
        for owner in dict.fromkeys(map(study.task_owner, study.variants))
        for name, baseline in study.baselines.get(owner, {}).items()
        for value in known([baseline_value(baseline, metric)])
    ]
    return [f"Baselines: {', '.join(readings)}."] if readings else []


def _why_empty(metric: str, study: StudyResults, shown: StudyResults, relative: bool) -> str:
    if not shown.runs:
        return NO_SWITCH if metric in (*AT_SWITCH, "fidelity_gap") else NO_MATCH
    if relative and known(getattr(run, metric) for run in shown.runs):
        pending = "Pure HiFi has no result of the same seed to compare with."
        lacking = "This study has no 0% LoFi split to compare with."
        return f"{pending if 0 in study.splits else lacking}<br>Choose absolute values."
    if metric in AT_SWITCH:
        return "No run is past its switch yet.<br>This fills in one window of episodes after it."
    if metric == "train_seconds" and study.spec:
        return "No run has finished training yet.<br>This fills in as they do."
    return _why_unevaluated(study, shown.runs)


def _why_unevaluated(study: StudyResults, runs: Sequence[RunResult]) -> str:
    if study.spec is None:
        return NOT_LOGGED
    return NOT_STORED if known(run.eval_reward for run in runs) else NO_EVALUATION
