"""Curves against the whole of training: a study's, one run's, and a run's diagnostics."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import NO_MATCH, Canvas, Figure, Table, filtered, plain, typed
from mifi.analysis.figures.lines import CurvePlot
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.views import X_TITLES, X_UNITS, curve_views, x_axis
from mifi.analysis.inputs import Buckets, Diagnostics, StudyResults
from mifi.analysis.metrics import switch_episode
from mifi.analysis.tables import Value
from mifi.analysis.wording import count
from mifi.spec import StudySpec

NO_EPISODES = "No episodes yet.<br>Curves appear as soon as a worker reports some."
SIMULATOR_NAMES = {"lofi": "LoFi", "bluesky": "BlueSky", "twin": "Twin"}
DIAGNOSTICS = {
    "actor_loss": ("Actor loss", "Loss"),
    "critic_loss": ("Critic loss", "Loss"),
    "ent_coef": ("Entropy coefficient", "Weight of entropy"),
    "action_std": ("Exploration", "Action std (of full scale)"),
    "steps_per_second": ("Speed", "Steps per second"),
}


def learning_curves(
    study: StudyResults, options: FigureOptions, curves: Mapping[int, Buckets]
) -> Figure:
    canvas, views = Canvas("curves", options), curve_views(study, options)
    plot = CurvePlot(canvas, study, options, views, X_UNITS[options.x])
    if not plot.has_something(curves):
        return canvas.empty(
            NO_EPISODES if filtered(study, options).runs else NO_MATCH, plot.columns
        )
    end = max(view.scale.x[-1] for view in views.values())
    plot.draw(curves, x_axis(canvas, X_TITLES[options.x], options, [0, end]))
    for key, view in views.items():
        if switch_episode(study.spec, key[1]) is not None:
            canvas.upright(view.scale.x[1], plot.panel(key), plot.colour(key))
    return canvas.figure(Table(plot.columns, plot.rows))


def run_curve(study: StudyResults, options: FigureOptions, buckets: Buckets) -> Figure:
    """The curve of the one run in `study`, over its unsmoothed episodes."""
    (run,) = study.runs
    options = options.model_copy(update={"panels": "split", "seeds": "single"})
    canvas, views = Canvas("run_curve", options), curve_views(study, options)
    plot, curves = (
        CurvePlot(canvas, study, options, views, X_UNITS[options.x]),
        {run.run_id: buckets},
    )
    if not plot.has_something(curves):
        return canvas.empty(NO_EPISODES, plot.columns)
    ((key, view),) = views.items()
    plot.draw(curves, x_axis(canvas, X_TITLES[options.x], options, [0, view.scale.x[-1]]))
    switch = switch_episode(study.spec, run.lofi_percent)
    sides = series.smooth([buckets], switch, 0) if len(buckets.mean) else []
    raw = series.mean_line(sides, 2 * options.width)
    canvas.data[-1] |= {"opacity": 1, "line": {"color": plot.colour(key), "width": 2}}
    plot.line("raw", key, raw, 1, opacity=0.25, hoverinfo="skip", zorder=-1)
    canvas.layout |= {"showlegend": False, "annotations": []}
    canvas.notes = [f"Averaged over {count(view.smoothing, 'episode')}."] * (view.smoothing > 1)
    if switch is not None:
        _mark_switch(canvas, study.spec, view.scale.x[1], [""])
    return canvas.figure(Table(plot.columns, plot.rows))


def diagnostics(study: StudyResults, options: FigureOptions, recorded: Diagnostics) -> Figure:
    """A panel for each quantity that the one run in `study` has recorded."""
    (run,) = study.runs
    canvas, columns = Canvas("diagnostics", options), ["quantity", "step", "value"]
    lines = {}
    for name in dict.fromkeys([*DIAGNOSTICS, *recorded.values]):
        values = np.asarray(recorded.values.get(name, ()), dtype=np.float64)
        known = np.flatnonzero(np.isfinite(values))
        if len(known):
            kept = known[series.extremes(values[known], 500)]
            lines[name] = np.asarray(recorded.step)[kept], values[kept]
    if not lines:
        return canvas.empty("Nothing is recorded yet.<br>This starts with training.", columns)

    titles = [DIAGNOSTICS.get(name, (plain(name), "Value")) for name in lines]
    x = x_axis(canvas, X_TITLES["steps"], FigureOptions(), [0, study.spec.budget_steps])
    y_axes = [canvas.axis(unit, exponentformat="power") for _, unit in titles]
    panels = canvas.panels([title for title, _ in titles], x, y_axes)
    for panel, (name, (steps, values)) in zip(panels, lines.items(), strict=True):
        canvas.scatter(
            name,
            panel,
            x=typed(steps, "f8"),
            y=typed(values),
            mode="lines" if len(steps) > 1 else "markers",
            line={"color": canvas.theme.algorithms[run.algorithm], "width": 1.4},
            hovertemplate="%{y:.4~g}<br>%{x:,.0f} steps<extra></extra>",
        )
    canvas.layout["showlegend"] = False
    if (switch := switch_episode(study.spec, run.lofi_percent)) is not None:
        _mark_switch(canvas, study.spec, switch * study.spec.task.episode_steps, panels)

    def rows() -> Iterator[Sequence[Value]]:
        for name, (steps, values) in lines.items():
            yield from (
                (name, *point) for point in zip(steps.tolist(), values.tolist(), strict=True)
            )

    return canvas.figure(Table(columns, rows))


def _mark_switch(canvas: Canvas, spec: StudySpec, x: float, panels: Sequence[str]) -> None:
    for panel in panels:
        canvas.upright(x, panel, canvas.theme.muted)
    for simulator, anchor in (spec.low_fidelity, "right"), (spec.high_fidelity, "left"):
        place = {"x": x, "xref": "x", "xanchor": anchor, "y": 1, "yanchor": "top", "borderpad": 4}
        canvas.label(SIMULATOR_NAMES[simulator], font=canvas.font(11), **place)
