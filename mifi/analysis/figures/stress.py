"""Reward and safety along one sweep of a stress test, with and without the shield."""

from collections.abc import Sequence

from mifi.analysis.figures.canvas import Canvas, Figure, Table
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.stress import SWEEPS, Interval, PointResult, Sweep, table
from mifi.analysis.wording import number

Linked = tuple[PointResult, str]
"""A point, and the address that a click on it opens."""

_PANELS = {
    "reward": ("Reward", "Reward per episode", 1),
    "conflict_free_share": ("Conflict-free", "Episodes (%)", 100),
    "losses_per_hour": ("Losses of separation", "Per flight hour", 1),
    "closest_nm": ("Closest approach", "Distance (NM)", 1),
    "extra_distance_nm": ("Extra distance", "Distance (NM)", 1),
    "shield_share": ("The shield acted", "Steps (%)", 100),
}


def stress_curves(sweep: Sweep | None, linked: Sequence[Linked], options: FigureOptions) -> Figure:
    """`sweep` is None if the test does not have the one that was asked for."""
    canvas = Canvas("stress", options)
    columns, rows = table([point for point, _ in linked])
    if sweep is None:
        return canvas.empty("This test has no such sweep.<br>The table has its points.", columns)
    if not linked:
        return canvas.empty("No point is flown yet.<br>This fills in point by point.", columns)
    values = sorted({point.value for point, _ in linked if point.value is not None})
    x_axis = canvas.axis(SWEEPS[sweep], tickvals=values, showgrid=False, uirevision=sweep)
    y_axes = [canvas.axis(unit, uirevision=sweep) for _, unit, _ in _PANELS.values()]
    y_axes[-1]["rangemode"] = "tozero"
    panels = canvas.panels([title for title, *_ in _PANELS.values()], x_axis, y_axes)
    for name, panel in zip(_PANELS, panels, strict=True):
        for shield in (False, True):
            _line(canvas, name, panel, [pair for pair in linked if pair[0].shield == shield])
        for value in {point.value or 0 for point, _ in linked if point.trained}:
            canvas.upright(value, panel, canvas.theme.axis)
    canvas.notes.append("Click a point to watch one of its scenarios.")
    return canvas.figure(Table(columns, lambda: rows))


def _line(canvas: Canvas, name: str, panel: str, linked: Sequence[Linked]) -> None:
    scale = _PANELS[name][2]
    found: list[Interval] = [each for point, _ in linked if (each := getattr(point, name))]
    if not found:
        return
    shield = linked[0][0].shield
    group = "With the shield" if shield else "Policy alone"
    colour = canvas.theme.studies[int(shield)]
    bars = {
        "array": [scale * (it.high - it.mean) if it.high is not None else 0 for it in found],
        "arrayminus": [scale * (it.mean - it.low) if it.low is not None else 0 for it in found],
    }
    canvas.scatter(
        f"{name}-{'shield' if shield else 'alone'}",
        panel,
        name=group,
        legendgroup=group,
        showlegend=not panel,
        x=[point.value for point, _ in linked],
        y=[scale * it.mean for it in found],
        error_y=bars | {"symmetric": False, "color": colour, "thickness": 1, "width": 3},
        customdata=[address for _, address in linked],
        hovertext=[_in_words(it, scale) for it in found],
        hovertemplate="%{x}: %{hovertext}",
        mode="lines+markers",
        line={"color": colour, "width": 2},
        marker={"symbol": "square" if shield else "circle", "size": 7},
    )


def _in_words(found: Interval, scale: float) -> str:
    mean = number(scale * found.mean, 2)
    if found.low is None or found.high is None:
        return mean
    return f"{mean} ({number(scale * found.low, 2)} to {number(scale * found.high, 2)})"
