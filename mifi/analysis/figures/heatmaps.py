"""Algorithm × split heatmaps, absolute or relative to pure HiFi."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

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
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.tiles import Tile, draw_tiles
from mifi.analysis.inputs import CellKey, RunResult, StudyResults
from mifi.analysis.metrics import switch_episode
from mifi.analysis.summary import known, recovery_of, run_metric, spread
from mifi.analysis.tables import spread_values
from mifi.analysis.wording import time_unit

AT_SWITCH = ("transfer_penalty", "recovery")
UNITS = {
    "eval_reward": ("Evaluation reward", "Gain over pure HiFi (%)"),
    "transfer_penalty": ("Transfer penalty (reward)", "Penalty (% of HiFi reward)"),
    "train_seconds": ("Time, if run alone ({unit})", "Change in time if run alone (%)"),
    "recovery": ("Episodes to recover", "Recovery (% of training)"),
    "conflict_free_share": ("Conflict-free episodes (%)", "Conflict-free (change, % points)"),
}
"""Absolute, and relative to pure HiFi."""


def heatmap(name: str, study: StudyResults, options: FigureOptions) -> Figure:
    canvas, shown = Canvas(name, options), filtered(study, options)
    if name in AT_SWITCH:
        switching = [run for run in shown.runs if switch_episode(study.spec, run.lofi_percent)]
        shown = replace(shown, runs=switching)
    cells, relative = study.by_cell(), options.relative
    metric, unit, factor = run_metric(study.spec, name), "", 1.0
    if relative or name == "conflict_free_share":
        factor = 100
    elif name == "train_seconds":
        unit, length = time_unit(max(known(map(metric, shown.runs)), default=0))
        factor = 1 / length
    tiles = {}
    for key, runs in shown.by_cell().items():
        values = known(map(metric, runs))
        if relative:
            values = _relative(name, metric, runs, cells.get((key[0], 0), []), study.spec.episodes)
        tiles[key] = Tile(
            spread(factor * value for value in values),
            len(runs),
            recovery_of(runs) if name == "recovery" else None,
        )

    title = UNITS[name][relative].format(unit=unit)
    outcomes = ["recovered", "not_recovered", "pending"] if name == "recovery" else []
    columns = ["algorithm", "lofi_percent", "quantity", "mean", "std", "n", "runs", *outcomes]
    if not any(tile.value for tile in tiles.values()):
        return canvas.empty(_why_empty(name, study, tiles, relative), columns)
    draw_tiles(canvas, shown, tiles, title, relative)
    if any(tile.partial for tile in tiles.values()):
        canvas.notes.append("* Partial: not every seed has a result.")
    if any(tile.recovery and tile.recovery.lower_bound for tile in tiles.values()):
        canvas.notes.append("≥ Some runs have not recovered, and count with all they have trained.")
    if name in AT_SWITCH and any(run.transfer and run.transfer.short for run in shown.runs):
        canvas.notes.append(SHORT_WINDOW_NOTE)
    rows = [
        [*key, title, *spread_values(tile.value), tile.runs]
        + [getattr(tile.recovery, outcome, None) for outcome in outcomes]
        for key, tile in tiles.items()
    ]
    return canvas.figure(Table(columns, lambda: rows))


def _relative(
    name: str,
    metric: Callable[[RunResult], float | None],
    runs: Sequence[RunResult],
    pure: Sequence[RunResult],
    episodes: int,
) -> list[float]:
    """Each seed's value against pure HiFi, which has no penalty or recovery of its own."""
    if name == "recovery":
        return [value / episodes for value in known(map(metric, runs))]
    if name == "transfer_penalty":
        reward = spread(run.eval_reward for run in pure)
        size = abs(reward.mean) if reward else 0
        return [value / size for value in known(map(metric, runs))] if size else []
    references = {run.seed: metric(run) for run in pure}
    pairs = [known([metric(run), references.get(run.seed)]) for run in runs]
    pairs = [pair for pair in pairs if len(pair) == 2]
    size = abs(sum(reference for _, reference in pairs)) / max(len(pairs), 1)
    size = 1 if name == "conflict_free_share" else size
    return [(value - reference) / size for value, reference in pairs] if size else []


def _why_empty(
    name: str, study: StudyResults, tiles: Mapping[CellKey, Tile], relative: bool
) -> str:
    if not tiles:
        return NO_SWITCH if name in AT_SWITCH else NO_MATCH
    if relative and name != "recovery":
        pending = "Pure HiFi has no result to compare with yet."
        lacking = "This study has no 0% LoFi split to compare with."
        return f"{pending if 0 in study.splits else lacking}<br>Choose absolute values."
    if name in AT_SWITCH:
        return "No run is past its switch yet.<br>This fills in one window of episodes after it."
    if name == "train_seconds":
        return "No run has finished training yet.<br>This fills in as they do."
    return NO_EVALUATION
