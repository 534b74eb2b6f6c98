"""Curves against the whole of training: a study's, one run's, and a run's diagnostics."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import (
    NO_MATCH,
    Canvas,
    Figure,
    Table,
    filtered,
    plain,
    typed,
    uid,
)
from mifi.analysis.figures.lines import WORST_NOTE, CurvePlot
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.views import X_TITLES, X_UNITS, curve_views, x_axis
from mifi.analysis.inputs import Buckets, Diagnostics, StudyResults
from mifi.analysis.metrics import hifi_steps, switch_episode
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
    switches: dict[tuple[float, str], str] = {}
    for key, view in views.items():
        if switch_episode(study.spec, key[1]) is not None:
            place = view.scale.x[1], plot.panel(key)
            switches[place] = canvas.theme.muted if place in switches else plot.colour(key)
    for place, colour in switches.items():
        canvas.upright(*place, colour)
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
    canvas.data[-1] |= {"opacity": 1, "line": {"color": plot.colour(key), "width": 2}}
    canvas.layout |= {"showlegend": False, "annotations": []}
    switch = switch_episode(study.spec, run.lofi_percent)
    if view.smoothing and len(buckets.mean):
        episodes = series.worst_line([buckets], switch, options.metric == "reward", options.width)
        plot.line("episodes", key, episodes, 1, opacity=0.22, hoverinfo="skip")
        canvas.notes = [f"Averaged over {count(view.smoothing, 'episode')}."]
        if buckets.count.max() > 1:
            canvas.notes.append(WORST_NOTE)
    else:
        del canvas.notes[0]
    if switch is not None:
        _mark_switch(canvas, study.spec, view.scale.x[1], [""])
    return canvas.figure(Table(plot.columns, plot.rows))


def diagnostics(study: StudyResults, options: FigureOptions, recorded: Diagnostics) -> Figure:
    """A panel for each quantity that the one run in `study` has recorded."""
    (run,) = study.runs
    canvas, columns = Canvas("diagnostics", options), ["quantity", "step", "value"]
    quantities = {}
    for name in dict.fromkeys([*DIAGNOSTICS, *recorded.values]):
        values = np.asarray(recorded.values.get(name, ()), dtype=np.float64)
        if (known := np.flatnonzero(np.isfinite(values))).size:
            quantities[name] = np.asarray(recorded.step)[known], values[known]
    if not quantities:
        return canvas.empty("Nothing is recorded yet.<br>This starts with training.", columns)

    titles = [DIAGNOSTICS.get(name, (plain(name), "Value")) for name in quantities]
    x = x_axis(canvas, X_TITLES["steps"], FigureOptions(), [0, study.spec.budget_steps])
    y_axes = [canvas.axis(unit, exponentformat="power") for _, unit in titles]
    panels = canvas.panels([title for title, _ in titles], x, y_axes)
    switch_step = study.spec.budget_steps - hifi_steps(study.spec, run.lofi_percent)
    for panel, (name, (steps, values)) in zip(panels, quantities.items(), strict=True):
        index = np.arange(len(steps))
        records = Buckets(index, np.ones_like(index), values)
        switch = int(np.searchsorted(steps, switch_step, "right"))
        for part, window, opacity in ("recorded", 0, 0.25), ("average", len(steps) // 40, 1):
            line = series.mean_line(series.smooth([records], switch, window), 400)
            canvas.scatter(
                uid(name, part),
                panel,
                x=typed(np.interp(line.episode, index + 0.5, steps), "f8"),
                y=typed(line.value),
                mode="lines" if len(steps) > 10 else "lines+markers",
                opacity=opacity,
                line={"color": canvas.theme.algorithms[run.algorithm], "width": 1.5},
                hovertemplate=f"%{{y:.4~g}} ({part})<br>%{{x:,.0f}} steps<extra></extra>",
            )
    canvas.layout["showlegend"] = False
    if switch_episode(study.spec, run.lofi_percent) is not None:
        _mark_switch(canvas, study.spec, switch_step, panels)

    def rows() -> Iterator[Sequence[Value]]:
        for name, (steps, values) in quantities.items():
            for step, value in zip(steps.tolist(), values.tolist(), strict=True):
                yield name, step, value

    return canvas.figure(Table(columns, rows))


def _mark_switch(canvas: Canvas, spec: StudySpec, x: float, panels: Sequence[str]) -> None:
    for panel in panels:
        canvas.upright(x, panel, canvas.theme.muted)
    for simulator, anchor in (spec.low_fidelity, "right"), (spec.high_fidelity, "left"):
        place = {"x": x, "xref": "x", "xanchor": anchor, "y": 1, "yanchor": "top", "borderpad": 4}
        canvas.label(SIMULATOR_NAMES[simulator], font=canvas.font(11), **place)
