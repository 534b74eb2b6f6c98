"""The learning curves of several studies in one panel. Logs have no evaluation to compare."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from mifi.analysis.figures.canvas import Canvas, Figure, Table, plain, typed, uid
from mifi.analysis.figures.cell_styles import cell_label, identity
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.lines import points_per_line
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import DASHES
from mifi.analysis.figures.views import Curves, chosen_curve, curve_views, x_axis, x_title, y_title
from mifi.analysis.inputs import StudyResults
from mifi.analysis.wording import count

OVERLAY = "curves"
"""The value of `measure` that asks for it."""


def overlay_options(studies: Sequence[StudyResults], options: FigureOptions) -> FigureOptions:
    """The reward against steps, which mean the same in all, under one smoothing."""
    shared = options.model_copy(update={"metric": "reward", "x": "steps"})
    own = (view.smoothing for study in studies for view in curve_views(study, shared).values())
    return shared.model_copy(update={"smoothing": min(own, default=0)})


def overlay(studies: Sequence[StudyResults], options: FigureOptions, curves: Curves) -> Figure:
    """A colour for each study and a dash for each cell. `options` are `overlay_options`."""
    canvas = Canvas("overlay", options)
    columns = ["study_id", "study", "algorithm", "lofi_percent", "variant"]
    columns += ["steps", "reward", "std", "n"]
    views = [
        (study, colour, key, view)
        for study, colour in zip(studies, cycle(canvas.theme.studies))
        for key, view in curve_views(study, options).items()
        if any(run.episodes for run in view.runs)
    ]
    if not views:
        return canvas.empty("No chosen cell of these studies has episodes.", columns)
    whole = [0, max(view.end for *_, view in views)]
    canvas.layout["xaxis"] = x_axis(canvas, x_title(studies[0], "steps"), options, whole)
    canvas.layout["yaxis"] = canvas.axis(y_title(chosen_curve(studies[0], options)))
    canvas.layout["legend"]["itemwidth"] = 40
    points, lines = points_per_line(options.width, len(views)), {}
    dashes = dict(zip(dict.fromkeys(key for *_, key, _ in views), cycle(DASHES)))
    for study, colour, key, view in views:
        line, group = view.mean_line(curves, points), identity(uid("study", study.id), key)
        lines[group] = [study.id, study.name, *key.stated()], line
        canvas.scatter(
            group,
            x=typed(line.x, "f8"),
            y=typed(line.value),
            mode="lines",
            name=f"{plain(study.name, 20)} (#{study.id}): {cell_label(key)}",
            showlegend=True,
            line={"color": colour, "width": 1.6, "dash": dashes[key]},
            hovertemplate="<b>%{fullData.name}</b><br>%{y:.6~g}<br>%{x:,.0f} steps<extra></extra>",
        )
    if options.smoothing and options.smoothing > 1:
        canvas.notes.append(f"Averaged over {count(options.smoothing, 'episode')}.")
    if len(dashes) > len(DASHES):
        canvas.notes.append(f"Dashes repeat where there are more than {len(DASHES)} cells.")

    def rows() -> Iterator[Row]:
        for group, (labels, line) in lines.items():
            for x, value, std, n in line.points():
                yield Row([*labels, x, value, std, n], [Place(group, [x], [value])])

    return canvas.figure(Table(columns, rows))
