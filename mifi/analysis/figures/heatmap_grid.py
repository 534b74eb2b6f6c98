"""A grid of algorithms and splits, each cell coloured by its mean and printed with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from mifi.analysis.figures.canvas import Canvas, plain
from mifi.analysis.figures.cell_styles import CellStyles, cell_label
from mifi.analysis.figures.style import ink_on, on_scale
from mifi.analysis.inputs import UNKNOWN_SPLIT, CellKey, Series, StudyResults, known
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.models import Recovery, Spread
from mifi.analysis.remarks import WEAK_MARK
from mifi.analysis.wording import metric_decimals, number, size_of
from mifi.spec import BASE_VARIANT

CLASS_GAP = 0.25
MIN_CELL_PX = 46
LABEL_CHARACTERS = 14
SIGNED = ("paired_penalty", "transfer_penalty", "fidelity_gap")
CLASSES = {False: "On-policy", True: "Off-policy", None: "Other"}


@dataclass(frozen=True)
class HeatmapCell:
    """What one square of a heatmap shows."""

    value: Spread | None
    runs: int
    recovery: Recovery | None
    weak: bool
    """The cell does no better than its task's first baseline."""

    @property
    def partial(self) -> bool:
        return self.value is not None and self.value.n < self.runs

    @property
    def never_recovered(self) -> bool:
        return self.recovery is not None and not (self.recovery.recovered or self.recovery.pending)

    @property
    def shade(self) -> float | None:
        """What gives it its colour. A late switch that never recovers must not look quick."""
        return self.value.mean if self.value and not self.never_recovered else None


def draw_cells(
    canvas: Canvas,
    styles: CellStyles,
    study: StudyResults,
    grid: Mapping[CellKey, HeatmapCell],
    title: str,
    relative: bool,
    better: Literal["higher", "lower"] | None,
) -> None:
    """The stronger colour is the better; where neither way is, it is the higher value."""
    name, theme, splits = canvas.name, canvas.theme, study.splits
    modelled = study.measures[name].modelled
    means = known(entry.shade for entry in grid.values())
    low, high = min(means, default=0), max(means, default=0)
    scale = theme.modelled if modelled else theme.sequential
    signed = name in SIGNED or (relative and name not in RECOVERIES)
    stds = known(entry.value.std for entry in grid.values() if entry.value)
    size = size_of(max(-low, high), max(stds, default=None))
    usual = metric_decimals(study.metrics.get(name), size)
    decimals = 0 if name in RECOVERIES and not relative else usual
    if signed and better:
        high = max(-low, high) or 1
        low, scale = -high, theme.diverging
    elif low == high:
        room = max(1, abs(low) * 1e-6)  # adding 1 would not change a stand-in for infinity
        low, high = low - room, high + room
    scale = scale[::-1] if better == "lower" else scale

    # With more splits than fit across, they run down the page instead.
    longest = max(len(name) for series in study.series for name in series if name != BASE_VARIANT)
    label_px = 8 * max(min(longest, LABEL_CHARACTERS) - 5, 0)
    room_px = canvas.width - (76 if canvas.narrow else 170)
    cell_px = (room_px - label_px) / len(splits)
    turned = cell_px < MIN_CELL_PX and len(splits) > len(study.series)
    if turned:
        cell_px, label_px = room_px / len(study.series), 0
    split_axis, algorithm_axis = "yx" if turned else "xy"

    def text(key: CellKey, wide: bool) -> str:
        reference = relative and key.lofi_percent == 0
        return _text(grid.get(key), decimals, signed, reference, wide, modelled)

    def hover(key: CellKey) -> str:
        entry, basis = grid.get(key), ""
        if entry and entry.value:
            counted = f"{entry.value.n} of {entry.runs} {'seeds' if study.spec else 'runs'}"
            basis = "<br>" + ("Modelled, not measured" if modelled else counted)
        return f"<b>{cell_label(key)}</b><br>{text(key, True)}{basis}"

    places: dict[Series, float] = {}
    classes = groupby(study.series, key=lambda each: CLASSES[study.is_off_policy(each.algorithm)])
    for index, (label, group) in enumerate(classes):
        rows, first = list(group), len(places) + CLASS_GAP * index
        places |= {series: first + row for row, series in enumerate(rows)}
        keys = [[CellKey(name, split, variant) for split in splits] for name, variant in rows]
        if turned:
            keys = [list(row) for row in zip(*keys, strict=True)]
        canvas.data.append(
            {"type": "heatmap", "uid": label, "coloraxis": "coloraxis", "xgap": 2, "ygap": 2}
            | {f"{algorithm_axis}0": first, f"d{algorithm_axis}": 1}
            | {
                "z": [[grid[key].shade if key in grid else None for key in row] for row in keys],
                "customdata": [[styles.link(key) for key in row] for row in keys],
                "text": [[hover(key) for key in row] for row in keys],
                "hovertemplate": "%{text}<extra></extra>",
            }
        )
        if not canvas.narrow and not turned:
            place = {
                "x": 0,
                "xshift": -58 - label_px,
                "y": first + (len(rows) - 1) / 2,
                "yref": "y",
            }
            canvas.label(label, textangle=-90, xanchor="center", font=canvas.font(11), **place)

    canvas.scatter(
        "values",
        mode="text",
        hoverinfo="skip",
        text=[text(key, cell_px > 112) for key in grid],
        textfont={
            "size": 13 if cell_px > 70 else 11,
            "color": [
                theme.muted
                if t.shade is None
                else ink_on(on_scale(scale, (t.shade - low) / (high - low)))
                for t in grid.values()
            ],
        },
    )
    canvas.data[-1] |= {
        split_axis: [splits.index(key.lofi_percent) for key in grid],
        algorithm_axis: [places[key.series] for key in grid],
    }
    _lay_out(canvas, splits, places, turned)
    canvas.layout["margin"]["l"] += label_px
    bar = {"thickness": 10, "outlinewidth": 0, "tickfont": canvas.font(11)}
    bar |= {
        "title": {
            "text": plain(title, 44),
            "side": "top" if canvas.narrow else "right",
            "font": {"size": 12},
        }
    }
    canvas.layout["coloraxis"] = {
        "showscale": len(means) > 1 or signed,
        "cmin": low,
        "cmax": high,
        "colorscale": [[index / (len(scale) - 1), colour] for index, colour in enumerate(scale)],
        "colorbar": bar
        | ({"orientation": "h", "y": 1.03, "ypad": 4} if canvas.narrow else {"x": 1, "ypad": 0}),
    }


def _lay_out(
    canvas: Canvas, splits: Sequence[float], places: Mapping[Series, float], turned: bool
) -> None:
    shares = ["unknown" if split == UNKNOWN_SPLIT else f"{split:g}" for split in splits]
    ticks: list[tuple[str, Mapping[float, str]]] = [
        ("LoFi share of training (%)", dict(enumerate(shares))),
        ("", {place: _row_label(canvas, series) for series, place in places.items()}),
    ]
    for name, (title, positions) in zip("yx" if turned else "xy", ticks, strict=True):
        values = list(positions)
        ends = [-0.5, values[-1] + 0.5]
        canvas.layout[f"{name}axis"] = canvas.axis(
            title,
            tickvals=values,
            ticktext=list(positions.values()),
            tickfont=canvas.font(12, canvas.theme.text),
            range=ends[::-1] if name == "y" else ends,
            fixedrange=True,
            showgrid=False,
            showline=False,
            tickcolor="rgba(0,0,0,0)",
        )
    rows = len(splits if turned else places)
    canvas.layout["height"] = max(50 * rows, 100 if canvas.narrow else 210) + (
        146 if canvas.narrow else 70
    )
    margin = {"l": 68, "r": 8, "t": 86} if canvas.narrow else {"l": 70, "r": 90}
    canvas.layout["margin"] |= margin
    canvas.layout["showlegend"] = False


def _row_label(canvas: Canvas, series: Series) -> str:
    """Paper has no hover text to give the whole of a name."""
    names = series[:1] if series.variant == BASE_VARIANT else series
    return "<br>".join(
        plain(name, 200 if canvas.options.columns else LABEL_CHARACTERS) for name in names
    )


def _text(
    entry: HeatmapCell | None,
    decimals: int,
    signed: bool,
    reference: bool,
    wide: bool,
    modelled: bool,
) -> str:
    space = " " if wide else "<br>"
    if entry is None or entry.value is None:
        return "–"
    weak = f" {WEAK_MARK}" * entry.weak
    marks = "*" * entry.partial + weak
    if reference:
        return f"pure{space}HiFi{weak}"
    mean = number(entry.value.mean, decimals, signed)
    if modelled:
        return f"<i>≈ {mean}</i>{marks}"
    if entry.never_recovered:
        return f"not{space}recovered{marks}"
    if entry.recovery and entry.recovery.lower_bound:
        return f"<b>≥ {mean}</b>{marks}<br>{entry.recovery.recovered}/{entry.value.n} back"
    std = "" if entry.value.std is None else f"{space}± {number(entry.value.std, decimals)}"
    return f"<b>{mean}</b>{std}{marks}"
