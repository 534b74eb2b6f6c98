"""How two simulators drift apart under the same actions."""

from collections.abc import Iterator

from mifi.analysis.figures.canvas import Canvas, Figure, Table, typed
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.options import FigureOptions
from mifi.sector.comparison import SimulatorErrors, Track

_ERRORS = {
    "position_nm": ("Position", "NM"),
    "heading_deg": ("Heading", "°"),
    "speed_mps": ("Speed", "m/s"),
}
_LINES = {"mean": ("Mean", "solid"), "p95": ("95th percentile", "dash")}


def error_curves(comparison: SimulatorErrors, options: FigureOptions) -> Figure:
    """Draw how far two simulators drift apart over time, beside a typical flight."""
    canvas = Canvas("simulators", options)
    y_axes = [
        canvas.axis(f"Error ({unit})", rangemode="tozero", exponentformat="power")
        for _, unit in _ERRORS.values()
    ]
    titles = [title for title, _ in _ERRORS.values()]
    panels = canvas.panels([*titles, "A typical flight"], canvas.axis("Time (s)"), [*y_axes, {}])
    series = {}
    for (name, (_, unit)), panel in zip(_ERRORS.items(), panels, strict=False):
        canvas.layout[f"xaxis{panel}"]["title"] = canvas.axis("Time (s)")["title"]
        for part, (label, dash) in _LINES.items():
            values = getattr(getattr(comparison, name), part)
            if part not in options.hide:
                series[f"{name}_{part}"] = panel, values
            canvas.scatter(
                f"{name}-{part}",
                panel,
                name=label,
                legendgroup=part,
                showlegend=not panel,
                x=comparison.seconds,
                y=typed(values),
                hovertemplate=f"%{{x}} s: %{{y:.3~g}} {unit}",
                mode="lines",
                line={"color": canvas.theme.studies[0], "width": 2, "dash": dash},
            )
    tracks = _draw_tracks(canvas, comparison, panels[-1])
    canvas.notes.append(
        f"The typical flight is validation scenario {comparison.example.scenario}, which ends with "
        "the median position error. The dot is its start."
    )

    def rows() -> Iterator[Row]:
        for index, seconds in enumerate(comparison.seconds):
            values: list[float] = [seconds]
            places = []
            for panel, own in series.values():
                places.append(Place("", [seconds], [own[index]], panel, [len(values)]))
                values.append(own[index])
            for track in tracks.values():
                east, north, at = track.x_nm[index], track.y_nm[index], len(values)
                places.append(Place("", [east], [north], panels[-1], [at, at + 1]))
                values += [east, north]
            yield Row(values, places)

    positions = [f"{side}_{way}_nm" for side in tracks for way in ("east", "north")]
    return canvas.figure(Table(["seconds", *series, *positions], rows))


def _draw_tracks(canvas: Canvas, comparison: SimulatorErrors, panel: str) -> dict[str, Track]:
    """A map, in a panel that does not share the others' clock. Returns the tracks shown."""
    x_axis, y_axis = canvas.layout[f"xaxis{panel}"], canvas.layout[f"yaxis{panel}"]
    del x_axis["matches"]
    x_axis |= canvas.axis("East (NM)")
    y_axis |= canvas.axis("North (NM)", scaleanchor=f"x{panel}")
    shown = {}
    for index, side in enumerate(("first", "second"), 1):
        track = getattr(comparison.example, side)
        if side not in canvas.options.hide:
            shown[side] = track
        canvas.scatter(
            side,
            panel,
            name=f"{side.capitalize()}: {getattr(comparison.request, side)}",
            showlegend=True,
            x=typed(track.x_nm),
            y=typed(track.y_nm),
            hoverinfo="name",
            mode="lines+markers",
            marker={"size": [7] + [0] * (len(track.x_nm) - 1), "line": {"width": 0}},
            line={"color": canvas.theme.studies[index], "dash": "solid" if index == 1 else "dot"},
        )
    return shown
