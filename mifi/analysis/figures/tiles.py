"""A grid of algorithms and splits, each cell coloured by its mean and printed with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mifi.analysis.figures.canvas import (
    Canvas,
)
from mifi.analysis.figures.style import ink_on, on_scale
from mifi.analysis.inputs import CellKey, StudyResults
from mifi.analysis.models import Recovery, Spread
from mifi.analysis.wording import decimals_for, number, split_name
from mifi.spec import OFF_POLICY, ON_POLICY, Algorithm

CLASS_GAP = 0.25
MIN_CELL_PX = 46
LOWER_IS_BETTER = ("train_seconds", "recovery")


@dataclass(frozen=True)
class Tile:
    value: Spread | None
    runs: int
    recovery: Recovery | None

    @property
    def partial(self) -> bool:
        return self.value is not None and self.value.n < self.runs


def draw_tiles(
    canvas: Canvas, study: StudyResults, tiles: Mapping[CellKey, Tile], title: str, relative: bool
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
        return _text(tiles.get(key), decimals, signed, reference, wide)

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
        | ({"orientation": "h", "y": 1.03, "ypad": 4} if canvas.narrow else {"x": 1, "ypad": 0}),
    }


def _lay_out(
    canvas: Canvas, splits: Sequence[float], places: Mapping[Algorithm, float], turned: bool
) -> None:
    ticks: list[tuple[str, Mapping[Any, float]]] = [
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
    canvas.layout["height"] = max(50 * rows, 100 if canvas.narrow else 210) + (
        130 if canvas.narrow else 70
    )
    margin = {"l": 56, "r": 8, "t": 70} if canvas.narrow else {"l": 70, "r": 90}
    canvas.layout["margin"] |= margin
    canvas.layout["showlegend"] = False


def _mean(tile: Tile | None) -> float | None:
    return tile.value.mean if tile and tile.value else None


def _text(tile: Tile | None, decimals: int, signed: bool, reference: bool, wide: bool) -> str:
    space = " " if wide else "<br>"
    if tile is None or tile.value is None:
        return "–"
    if reference:
        return f"pure{space}HiFi"
    star = "*" if tile.partial else ""
    mean = number(tile.value.mean, decimals, signed)
    if tile.recovery and not tile.recovery.recovered:
        return ("not yet" if tile.recovery.pending else f"not{space}recovered") + star
    if tile.recovery and tile.recovery.lower_bound:
        return f"<b>≥ {mean}</b>{star}<br>{tile.recovery.recovered}/{tile.value.n} back"
    std = "" if tile.value.std is None else f"{space}± {number(tile.value.std, decimals)}"
    return f"<b>{mean}</b>{std}{star}"


def _hover(key: CellKey, tile: Tile | None, text: str) -> str:
    seeds = f"<br>{tile.value.n} of {tile.runs} seeds" if tile and tile.value else ""
    return f"<b>{key[0]}, {split_name(key[1])}</b><br>{text}{seeds}"
