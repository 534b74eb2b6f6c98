"""Curves against the whole of training: a study's, one run's, and a run's diagnostics."""

from collections.abc import Iterator, Sequence

import numpy as np

from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import (
    NO_MATCH,
    Awaited,
    Canvas,
    Figure,
    Table,
    filtered,
    plain,
    typed,
    uid,
)
from mifi.analysis.figures.framing import Place, Row
from mifi.analysis.figures.heatmaps import NOT_LOGGED
from mifi.analysis.figures.lines import WORST_NOTE, CurvePlot
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import translucent
from mifi.analysis.figures.views import X_UNITS, Curves, Scale, curve_views, x_axis, x_of, x_title
from mifi.analysis.inputs import Buckets, CellKey, Diagnostics, RunResult, StudyResults
from mifi.analysis.wording import count

HANDOVER_NOTE = "Shading marks the hand-over, in which a gradual schedule uses both simulators."
LADDER_NOTE = "A ladder has a dotted line at each change of simulator."
ADAPTIVE_NOTE = "Adaptive runs switch and end apart, so a mean is over those that are still there."
STRIP_HEIGHT = 0.016
NO_EPISODES = Awaited("No episodes yet.<br>Curves appear as soon as a worker reports some.")
SIMULATOR_NAMES = {"lofi": "LoFi", "bluesky": "BlueSky", "twin": "Twin"}
DIAGNOSTICS = {
    "actor_loss": ("Actor loss", "Loss"),
    "critic_loss": ("Critic loss", "Loss"),
    "ent_coef": ("Entropy coefficient", "Weight of entropy"),
    "action_std": ("Exploration", "Action std (of full scale)"),
    "steps_per_second": ("Speed", "Steps per second"),
}


def learning_curves(study: StudyResults, options: FigureOptions, curves: Curves) -> Figure:
    """Draw each cell's training curve, and mark where it changes simulator."""
    canvas, views, x = Canvas("curves", options), curve_views(study, options), x_of(study, options)
    plot = CurvePlot(canvas, study, options, views, X_UNITS[x])
    chosen = filtered(study, options)
    if not plot.has_something(curves):
        return canvas.empty(_why_empty(chosen), plot.columns)
    end = max(view.end for view in views.values())
    plot.draw(curves, x_axis(canvas, x_title(study, x), options, [0, end]))
    switches: dict[tuple[float, str], str] = {}
    handovers: dict[str, dict[tuple[float, float], CellKey]] = {}
    for key in filter(plot.shows, views):
        view = views[key]
        for change in view.changes:
            place = change, plot.panel(key)
            switches[place] = canvas.theme.muted if place in switches else plot.colour(key)
        if window := view.handover:
            handovers.setdefault(plot.panel(key), {})[window] = key
    for place, colour in switches.items():
        canvas.upright(*place, colour)
    # Windows overlap, so each also has a strip in its line's colour at the foot of the panel.
    for panel, windows in handovers.items():
        for index, (window, key) in enumerate(windows.items()):
            canvas.shade(*window, panel, translucent(canvas.theme.axis, 0.14 / len(windows)))
            foot = {"y0": index * STRIP_HEIGHT, "y1": (index + 0.8) * STRIP_HEIGHT}
            canvas.shade(*window, panel, plot.colour(key), **foot)
    if handovers:
        canvas.notes.append(HANDOVER_NOTE)
    if any(run.course.climbs for run in chosen.runs):
        canvas.notes.append(LADDER_NOTE)
    if any(view.apart for view in views.values()):
        canvas.notes.append(ADAPTIVE_NOTE)
    left_out = len(chosen.runs) - sum(len(view.runs) for view in views.values())
    if left_out and study.spec is None:
        canvas.notes.append(f"Left out, as this was not logged: {count(left_out, 'run')}.")
    return canvas.figure(Table(plot.columns, plot.rows))


def run_curve(study: StudyResults, options: FigureOptions, curves: Curves) -> Figure:
    """The curve of the one run in `study`, over its unsmoothed episodes."""
    options = options.model_copy(update={"panels": "split", "seeds": "single"})
    canvas, views = Canvas("run_curve", options), curve_views(study, options)
    x = x_of(study, options)
    plot = CurvePlot(canvas, study, options, views, X_UNITS[x])
    if not plot.has_something(curves):
        return canvas.empty(_why_empty(study), plot.columns)
    ((key, view),) = views.items()
    (track,) = view.tracks
    plot.draw(curves, x_axis(canvas, x_title(study, x), options, [0, view.end]))
    canvas.data[-1] |= {"opacity": 1, "line": {"color": plot.colour(key), "width": 2}}
    canvas.layout |= {"showlegend": False, "annotations": []}
    if view.smoothing and (loaded := track.loaded(curves)):
        episodes = track.worst_line(curves, plot.curve.higher_is_better, options.width)
        plot.faint_line(key, episodes)
        canvas.notes = [f"Averaged over {count(view.smoothing, 'episode')}."]
        if curves[loaded[0].run_id].count.max() > 1:
            canvas.notes.append(WORST_NOTE)
    else:
        del canvas.notes[0]
    _mark_phases(canvas, track.runs[0], track.scale, [""])
    return canvas.figure(Table(plot.columns, plot.rows))


def diagnostics(study: StudyResults, options: FigureOptions, recorded: Diagnostics) -> Figure:
    """A panel for each quantity that the one run in `study` has recorded."""
    (run,) = study.runs
    canvas, columns = Canvas("diagnostics", options), ["quantity", "step", "value", "average"]
    quantities = {}
    for name in dict.fromkeys([*DIAGNOSTICS, *recorded.values]):
        values = np.asarray(recorded.values.get(name, ()), dtype=np.float64)
        if (known := np.flatnonzero(np.isfinite(values))).size:
            quantities[name] = np.asarray(recorded.step)[known], values[known]
    if not quantities:
        pending = Awaited("Nothing is recorded yet.<br>This starts with training.")
        return canvas.empty(_why_empty(study, pending), columns)

    titles = [DIAGNOSTICS.get(name, (plain(name), "Value")) for name in quantities]
    x = x_axis(canvas, x_title(study, "steps"), options, [0, run.course.steps])
    y_axes = [canvas.axis(unit, exponentformat="power") for _, unit in titles]
    panels = canvas.panels([title for title, _ in titles], x, y_axes)
    scale = Scale(*run.course.step_milestones())
    averages = {}
    for panel, (name, (steps, values)) in zip(panels, quantities.items(), strict=True):
        index = np.arange(len(steps))
        records = Buckets(index, np.ones_like(index), values)
        hifi_start = int(np.searchsorted(steps, scale.at(run.course.hifi_start), "right"))
        recorded_sides, averaged = (
            series.smooth([records], hifi_start, window) for window in (0, len(steps) // 40)
        )
        averages[name] = np.concatenate([own for _, (own,) in averaged])
        for part, sides, opacity in ("recorded", recorded_sides, 0.25), ("average", averaged, 1):
            line = series.mean_line(sides, 400)
            canvas.scatter(
                uid(name, part),
                panel,
                x=typed(np.interp(line.x, index + 0.5, steps), "f8"),
                y=typed(line.value),
                mode="lines" if len(steps) > 10 else "lines+markers",
                opacity=opacity,
                line={"color": canvas.theme.algorithm(run.key.algorithm), "width": 1.5},
                hovertemplate=f"%{{y:.4~g}} ({part})<br>%{{x:,.0f}} steps<extra></extra>",
            )
    canvas.layout["showlegend"] = False
    _mark_phases(canvas, run, scale, panels)

    def rows() -> Iterator[Row]:
        for panel, (name, own) in zip(panels, quantities.items(), strict=True):
            for step, *y in zip(*(each.tolist() for each in (*own, averages[name])), strict=True):
                yield Row((name, step, *y), [Place("", [step], y, panel)])

    return canvas.figure(Table(columns, rows))


def _why_empty(chosen: StudyResults, pending: str = NO_EPISODES) -> str:
    if not chosen.runs:
        return NO_MATCH
    return pending if chosen.spec else NOT_LOGGED


def _mark_phases(canvas: Canvas, run: RunResult, scale: Scale, panels: Sequence[str]) -> None:
    course = run.course
    if run.handover:
        ends = scale.at(run.handover.start), scale.at(run.handover.stop)
        for panel in panels:
            canvas.shade(*ends, panel, translucent(canvas.theme.axis, 0.14))
        canvas.notes.append(HANDOVER_NOTE)
        return
    labels = course.plan.simulators if course.plan else ("LoFi", "HiFi")
    names = [SIMULATOR_NAMES.get(label) or plain(label, 32) for label in labels]
    changes = list(enumerate(course.climbs))
    if run.switch and (course.is_settled or not (course.plan and course.plan.adapts)):
        changes.append((len(names) - 2, run.switch))
    for row, (level, episode) in enumerate(changes):
        x = scale.at(episode)
        for panel in panels:
            canvas.upright(x, panel, canvas.theme.muted)
        # Rungs can be short, so each change is named on a line of its own.
        for name, anchor in zip(names[level : level + 2], ("right", "left"), strict=True):
            place = {"x": x, "xref": "x", "xanchor": anchor, "y": 1, "yanchor": "top"}
            canvas.label(name, font=canvas.font(11), borderpad=4, yshift=-16 * row, **place)
