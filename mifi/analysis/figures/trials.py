"""The learning curves of a search, with a line for each trial."""

from collections.abc import Iterator

from mifi.analysis.figures.canvas import Canvas, Figure, Table, columns_around, plain, typed, uid
from mifi.analysis.figures.curves import NO_EPISODES
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.lines import points_per_line
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import (
    X_UNITS,
    Curves,
    chosen_curve,
    curve_views,
    x_axis,
    x_of,
    x_title,
    y_title,
)
from mifi.analysis.inputs import StudyResults


def trial_curves(
    trials: StudyResults, options: FigureOptions, curves: Curves, best: str | None
) -> Figure:
    """A trial is the runs of one `variant`."""
    canvas, views = Canvas("trials", options), curve_views(trials, options)
    x = x_of(trials, options)
    columns = columns_around(["trial", X_UNITS[x]], options.metric, ["std", "n"])
    if not views or not any(run.episodes for run in trials.runs):
        return canvas.empty(NO_EPISODES, columns)
    whole = [0, max(view.end for view in views.values())]
    canvas.layout["xaxis"] = x_axis(canvas, x_title(trials, x), options, whole)
    canvas.layout["yaxis"] = canvas.axis(y_title(chosen_curve(trials, options)))
    points = points_per_line(options.width, len(views))
    lines = {key: view.mean_line(curves, points) for key, view in views.items()}
    for key in sorted(lines, key=lambda key: key.variant == best):
        leads = key.variant == best
        faint = translucent(canvas.theme.axis, 0.6)
        canvas.scatter(
            uid(key.variant),
            x=typed(lines[key].x, "f8"),
            y=typed(lines[key].value),
            mode="lines",
            name=plain(key.variant) + ", the best" * leads,
            showlegend=leads,
            line={"color": canvas.theme.algorithm(key.algorithm) if leads else faint}
            | {"width": 2.4 if leads else 1},
            hovertemplate="<b>%{fullData.name}</b><br>%{y:.6~g}<br>%{x:,.4~r}<extra></extra>",
        )

    def rows() -> Iterator[Row]:
        for key, line in lines.items():
            for at, value, std, n in line.points():
                yield Row(
                    (key.variant, at, value, std, n), [Place(uid(key.variant), [at], [value])]
                )

    return canvas.figure(Table(columns, rows))
