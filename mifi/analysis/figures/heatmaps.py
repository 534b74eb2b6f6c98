"""Algorithm × split heatmaps, absolute or relative to pure HiFi."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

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
from mifi.analysis.figures.style import ink_on, on_scale
from mifi.analysis.inputs import CellKey, RunResult, StudyResults
from mifi.analysis.metrics import switch_episode
from mifi.analysis.models import Recovery, Spread
from mifi.analysis.summary import known, recovery_of, run_metric, spread
from mifi.analysis.tables import spread_values
from mifi.analysis.wording import decimals_for, number, split_name, time_unit
from mifi.spec import OFF_POLICY, ON_POLICY, Algorithm

CLASS_GAP = 0.25
MIN_CELL_PX = 46
AT_SWITCH = ("transfer_penalty", "recovery")
LOWER_IS_BETTER = ("train_seconds", "recovery")
UNITS = {
    "eval_reward": ("Reward per episode", "Gain over pure HiFi (%)"),
    "transfer_penalty": ("Change in reward per episode", "Penalty (% of pure HiFi's reward)"),
    "train_seconds": ("Time, if run alone ({unit})", "Change in time, if run alone (%)"),
    "recovery": ("Episodes to recover", "Recovery (% of pure HiFi's episodes)"),
    "conflict_free_share": ("Conflict-free episodes (%)", "Change from pure HiFi (% points)"),
}
"""Absolute, and relative to pure HiFi."""


@dataclass(frozen=True)
class _Tile:
    value: Spread | None
    runs: int
    switches: bool
    recovery: Recovery | None


def heatmap(name: str, study: StudyResults, options: FigureOptions) -> Figure:
    canvas, shown = Canvas(name, options), filtered(study, options)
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
        tiles[key] = _Tile(
            spread(factor * value for value in values),
            len(runs),
            switch_episode(study.spec, key[1]) is not None,
            recovery_of(runs) if name == "recovery" else None,
        )

    title = UNITS[name][relative].format(unit=unit)
    outcomes = ["recovered", "not_recovered", "pending"] if name == "recovery" else []
    columns = ["algorithm", "lofi_percent", "quantity", "mean", "std", "n", "runs", *outcomes]
    if not any(tile.value for tile in tiles.values()):
        return canvas.empty(_why_empty(name, study, tiles, relative), columns)
    _draw(canvas, shown, tiles, title, relative)
    if any(_partial(tile) for tile in tiles.values()):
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
    name: str, study: StudyResults, tiles: Mapping[CellKey, _Tile], relative: bool
) -> str:
    if not tiles:
        return NO_MATCH
    if name in AT_SWITCH and not any(tile.switches for tile in tiles.values()):
        return NO_SWITCH
    if relative and name != "recovery":
        pending = "Pure HiFi has no result to compare with yet."
        lacking = "This study has no 0% LoFi split to compare with."
        return f"{pending if 0 in study.splits else lacking}<br>Choose absolute values."
    if name in AT_SWITCH:
        return "No run is past its switch yet.<br>This fills in one window of episodes after it."
    if name == "train_seconds":
        return "No run has finished training yet.<br>This fills in as they do."
    return NO_EVALUATION


def _partial(tile: _Tile) -> bool:
    return tile.value is not None and tile.value.n < tile.runs


def _draw(
    canvas: Canvas, study: StudyResults, tiles: Mapping[CellKey, _Tile], title: str, relative: bool
) -> None:
    name, theme, splits = canvas.name, canvas.theme, study.splits
    means = [tile.value.mean for tile in tiles.values() if tile.value]
    low, high, scale = min(means), max(means), theme.sequential
    signed = name == "transfer_penalty" or (relative and name != "recovery")
    decimals = 0 if name == "recovery" and not relative else decimals_for(max(-low, high))
    if signed:
        high = max(-low, high) or 1
        low, scale = -high, theme.diverging[:: -1 if name in LOWER_IS_BETTER else 1]
    elif low == high:
        low, high = low - 1, high + 1

    # With more splits than fit across, they run down the page instead.
    room_px = canvas.width - (70 if canvas.narrow else 170)
    turned = room_px / len(splits) < MIN_CELL_PX
    cell_px = room_px / len(study.algorithms if turned else splits)
    split_axis, algorithm_axis = "yx" if turned else "xy"

    def text(key: CellKey, wide: bool) -> str:
        reference = relative and key[1] == 0
        return _text(name, tiles.get(key), decimals, signed, reference, wide)

    places: dict[Algorithm, float] = {}
    for label, members in ("On-policy", ON_POLICY), ("Off-policy", OFF_POLICY):
        algorithms = [algorithm for algorithm in study.algorithms if algorithm in members]
        if not algorithms:
            continue
        first = len(places) + CLASS_GAP * bool(places)
        places |= {algorithm: first + row for row, algorithm in enumerate(algorithms)}
        keys = [[(algorithm, split) for split in splits] for algorithm in algorithms]
        if turned:
            keys = [list(row) for row in zip(*keys, strict=True)]
        canvas.data.append(
            {"type": "heatmap", "uid": label, "coloraxis": "coloraxis", "xgap": 2, "ygap": 2}
            | {f"{algorithm_axis}0": first, f"d{algorithm_axis}": 1}
            | {
                "z": [[_mean(tiles.get(key)) for key in row] for row in keys],
                "customdata": [[list(key) for key in row] for row in keys],
                "text": [[_hover(k, tiles.get(k), text(k, True)) for k in row] for row in keys],
                "hovertemplate": "%{text}<extra></extra>",
            }
        )
        if not canvas.narrow and not turned:
            place = {"x": 0, "xshift": -58, "y": first + (len(algorithms) - 1) / 2, "yref": "y"}
            canvas.label(label, textangle=-90, xanchor="center", font=canvas.font(11), **place)

    canvas.scatter(
        "values",
        mode="text",
        hoverinfo="skip",
        text=[text(key, cell_px > 112) for key in tiles],
        textfont={
            "size": 13 if cell_px > 70 else 11,
            "color": [
                ink_on(on_scale(scale, (t.value.mean - low) / (high - low)))
                if t.value
                else theme.muted
                for t in tiles.values()
            ],
        },
    )
    canvas.data[-1] |= {
        split_axis: [splits.index(split) for _, split in tiles],
        algorithm_axis: [places[algorithm] for algorithm, _ in tiles],
    }
    _lay_out(canvas, splits, places, turned)
    bar = {"thickness": 10, "outlinewidth": 0, "tickfont": canvas.font(11)}
    bar |= {
        "title": {"text": title, "side": "top" if canvas.narrow else "right", "font": {"size": 12}}
    }
    canvas.layout["coloraxis"] = {
        "cmin": low,
        "cmax": high,
        "colorscale": [[index / (len(scale) - 1), colour] for index, colour in enumerate(scale)],
        "colorbar": bar
        | ({"orientation": "h", "y": 1, "ypad": 4} if canvas.narrow else {"x": 1, "ypad": 0}),
    }


def _lay_out(
    canvas: Canvas, splits: Sequence[float], places: Mapping[Algorithm, float], turned: bool
) -> None:
    ticks = [
        ("LoFi share of training (%)", {f"{split:g}": i for i, split in enumerate(splits)}),
        ("", places),
    ]
    for name, (title, positions) in zip("yx" if turned else "xy", ticks, strict=True):
        values = list(positions.values())
        ends = [-0.5, values[-1] + 0.5]
        canvas.layout[f"{name}axis"] = canvas.axis(
            title,
            tickvals=values,
            ticktext=list(positions),
            tickfont=canvas.font(12, canvas.theme.text),
            range=ends[::-1] if name == "y" else ends,
            fixedrange=True,
            showgrid=False,
            showline=False,
            tickcolor="rgba(0,0,0,0)",
        )
    rows = len(splits if turned else places)
    canvas.layout["height"] = max(50 * rows, 190) + (120 if canvas.narrow else 70)
    canvas.layout["margin"]["l"] = 8 if canvas.narrow else 70
    canvas.layout["showlegend"] = False


def _mean(tile: _Tile | None) -> float | None:
    return tile.value.mean if tile and tile.value else None


def _text(
    name: str, tile: _Tile | None, decimals: int, signed: bool, reference: bool, wide: bool
) -> str:
    space = " " if wide else "<br>"
    if tile is None or tile.value is None:
        return f"no{space}switch" if tile and name in AT_SWITCH and not tile.switches else "–"
    if reference:
        return f"pure{space}HiFi"
    star = "*" if _partial(tile) else ""
    mean = number(tile.value.mean, decimals, signed)
    if tile.recovery and not tile.recovery.recovered:
        return ("not yet" if tile.recovery.pending else f"not{space}recovered") + star
    if tile.recovery and tile.recovery.lower_bound:
        return f"<b>≥ {mean}</b>{star}<br>{tile.recovery.recovered}/{tile.value.n} back"
    std = "" if tile.value.std is None else f"{space}± {number(tile.value.std, decimals)}"
    return f"<b>{mean}</b>{std}{star}"


def _hover(key: CellKey, tile: _Tile | None, text: str) -> str:
    seeds = f"<br>{tile.value.n} of {tile.runs} seeds" if tile and tile.value else ""
    return f"<b>{key[0]}, {split_name(key[1])}</b><br>{text}{seeds}"
