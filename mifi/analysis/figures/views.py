"""Which episodes a figure of curves shows, and where on its x axis."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from mifi.analysis.course import WINDOW_EPISODES, Course, Curve
from mifi.analysis.figures import series
from mifi.analysis.figures.canvas import Canvas, Json, filtered, plain
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.series import Line, Side
from mifi.analysis.inputs import Buckets, CellKey, Floats, RunResult, StudyResults
from mifi.analysis.metrics import METRICS
from mifi.core.errors import refuse

X_UNITS = {"episodes": "episodes", "steps": "steps", "time": "minutes"}
Curves = Mapping[int, Buckets]
"""By run id."""


@dataclass(frozen=True)
class Scale:
    """Where episodes lie on the x axis: at these milestones, and evenly between them."""

    episodes: Floats
    x: Floats
    at_ends: bool = False
    """A log has each episode at its end, and so its points lie there and not in its middle."""

    def place(self, episode: Floats) -> Floats:
        return np.interp(episode + self.at_ends / 2, self.episodes, self.x)

    def through(self, buckets: Buckets) -> "Scale":
        """With a milestone at the end of each bucket, if those are known."""
        if buckets.end_step is None:
            return self
        ends = (buckets.first_episode + buckets.count).astype(np.float64)
        return replace(self, episodes=ends, x=buckets.end_step)

    def at(self, episode: int) -> float:
        return float(np.interp(episode, self.episodes, self.x))

    def visible(self, low: float | None, high: float | None) -> tuple[float, float]:
        """The episodes between two places on the axis."""
        limits = [-math.inf if low is None else low, math.inf if high is None else high]
        start, stop = sorted(np.interp(limits, self.x, self.episodes).tolist())
        return start, stop


@dataclass(frozen=True)
class Track:
    """Runs that take the same course: a whole cell, or one run where episodes differ in length."""

    runs: Sequence[RunResult]
    scale: Scale
    start: float
    stop: float

    @cached_property
    def course(self) -> Course:
        return _furthest(self.runs)

    @property
    def switch(self) -> list[int]:
        """The episode of its switch, if one of its runs has come that far or still may."""
        return next(([episode] for run in self.runs if (episode := run.switch)), [])

    @property
    def handover(self) -> list[int]:
        """Likewise the ends of its hand-over, as planned."""
        planned = self.course.handover
        return [planned.start, planned.stop] if any(run.handover for run in self.runs) else []

    @property
    def span(self) -> float:
        """The visible episodes, without those that were forecast for runs that have stopped."""
        is_whole = self.course.is_counted or any(run.active for run in self.runs)
        last = math.inf if is_whole else self.course.record.episodes
        return max(min(self.stop, last) - self.start, 0)

    def episodes(self, smoothing: int) -> range:
        """The episodes to load: the visible ones, and as far beyond as their averages reach."""
        margin = smoothing / 2 + 1
        last = min(self.stop + margin, self.course.episodes)
        return range(max(0, math.floor(self.start - margin)), math.ceil(last))

    def loaded(self, curves: Curves) -> list[RunResult]:
        return [run for run in self.runs if run.run_id in curves and len(curves[run.run_id].mean)]

    def sides(self, curves: Curves, smoothing: int) -> list[Side]:
        buckets = [curves[run.run_id] for run in self.loaded(curves)]
        return self._placed(series.smooth(buckets, self.course.hifi_start, smoothing), buckets)

    def worst_line(self, curves: Curves, lowest: bool, points: int) -> Line:
        buckets = [curves[run.run_id] for run in self.loaded(curves)]
        return series.mean_line(
            self._placed(series.worst(buckets, self.course.hifi_start, lowest), buckets), points
        )

    def _placed(self, sides: Sequence[Side], buckets: Sequence[Buckets]) -> list[Side]:
        scale = self.scale.through(buckets[0]) if buckets else self.scale
        return [(scale.place(episodes), values) for episodes, values in sides]


@dataclass(frozen=True)
class CellView:
    """What is shown of one cell."""

    tracks: Sequence[Track]
    smoothing: int = 0
    abreast: bool = False
    """Runs that have flown equally far end at one place on the axis, but for open episodes."""
    apart: bool = False
    """Each run chose when to change simulator, and so does that at its own place on the axis."""

    @property
    def runs(self) -> list[RunResult]:
        return [run for track in self.tracks for run in track.runs]

    @property
    def end(self) -> float:
        return max(float(track.scale.x[-1]) for track in self.tracks)

    @property
    def changes(self) -> list[float]:
        """Where its runs go on to another simulator: on average, unless each chose for itself."""
        if self.apart:
            return [
                track.scale.at(episode)
                for track in self.tracks
                for course in [track.course]
                for episode in course.climbs + [course.hifi_start] * course.has_left_lofi
            ]
        climbs = self._mean_places(lambda track: track.course.climbs)
        return climbs + self._mean_places(lambda track: track.switch)

    @property
    def handover(self) -> tuple[float, float] | None:
        ends = self._mean_places(lambda track: track.handover)
        if not ends:
            return None
        # Where every run has stopped short of the planned end, the furthest one ends it.
        reached = [
            (run.handover.stop, track)
            for track in self.tracks
            for run in track.runs
            if run.handover
        ]
        if all(stop < track.course.handover.stop for stop, track in reached):
            return ends[0], max(track.scale.at(stop) for stop, track in reached)
        return ends[0], ends[1]

    def _mean_places(self, marks: Callable[[Track], list[int]]) -> list[float]:
        """Of each such episode, over the runs that have reached it, or else as forecast."""
        flown, forecast = defaultdict[int, list[float]](list), defaultdict[int, list[float]](list)
        for track in self.tracks:
            course = track.course
            for mark, episode in enumerate(marks(track)):
                places = flown if episode <= course.record.episodes else forecast
                places[mark] += [track.scale.at(episode)] * len(track.runs)
        return [fmean(places) for _, places in sorted((forecast | flown).items())]

    def mean_line(self, curves: Curves, points: int) -> Line:
        """Runs that are abreast count together or not at all: one alone would seem a dip."""
        if self.apart:  # their HiFi phases lie apart, and have no common mean
            own = [track.sides(curves, self.smoothing) for track in self.tracks]
            in_lofi = series.on_one_grid([both[:1] for both in own])
            return series.mean_line([*in_lofi, *(both[1] for both in own if both)], points)
        groups = defaultdict(list)
        for track in self.tracks:
            flown = track.course.record.steps if self.abreast else None
            groups[flown].append(track.sides(curves, self.smoothing))
        sides = [series.on_one_grid(group, self.abreast) for group in groups.values()]
        return series.mean_line(series.on_one_grid(sides), points)

    def run_lines(self, curves: Curves, points: int) -> list[tuple[RunResult, Line]]:
        return [
            pair
            for track in self.tracks
            for pair in zip(
                track.loaded(curves),
                series.single_lines(track.sides(curves, self.smoothing), points),
                strict=True,
            )
        ]

    def worst_line(self, curves: Curves, lowest: bool, points: int) -> Line:
        share = max(points // len(self.tracks), 20)
        return series.chain([track.worst_line(curves, lowest, share) for track in self.tracks])


def by_course(runs: Iterable[RunResult], by_time: bool = False) -> list[list[RunResult]]:
    """Group the runs whose episodes lie at the same steps or times, and so can share an axis."""
    alike = defaultdict(list)
    for run in runs:
        record = run.course.record  # which is no part of a course's equality
        flown: object = run.course.even or record.milestones
        if by_time:
            flown = record.milestones, record.extra_steps, record.handed_steps
        alike[run.course, flown].append(run)
    return list(alike.values())


def _furthest(runs: Sequence[RunResult]) -> Course:
    return max(runs, key=lambda run: run.episodes).course


def curves_of(study: StudyResults) -> list[Curve]:
    """List the curves that any of the study's runs has, with the reward first."""
    kinds = dict.fromkeys(run.course.curves for run in study.runs)
    return list({curve.name: curve for curves in kinds for curve in curves}.values())


def chosen_curve(study: StudyResults, options: FigureOptions) -> Curve:
    """Raises `SpecError` for one that the task lacks. Logs may lack any, and then show nothing."""
    curves = curves_of(study)
    for curve in curves:
        if options.metric in (curve.name, curve.option):
            return curve
    if any(run.course.planned for run in study.runs):
        raise refuse("metric", f"should be one of {', '.join(curve.option for curve in curves)}")
    return Curve(options.metric, options.metric, options.metric)


def x_of(study: StudyResults, options: FigureOptions) -> str:
    """Where lengths vary, equal numbers of episodes are no equal amounts of training."""
    varies = any(run.course.planned and not run.course.even for run in study.runs)
    return options.x or ("steps" if varies else "episodes")


def curve_views(study: StudyResults, options: FigureOptions) -> dict[CellKey, CellView]:
    """Work out which runs and episodes each cell's curve shows, and how it is smoothed."""
    views, name, x = {}, chosen_curve(study, options).name, x_of(study, options)
    for key, runs in filtered(study, options).by_cell.items():
        tracks = [
            Track(alike, scale, *scale.visible(options.x_min, options.x_max))
            for alike in by_course(runs, x == "time")
            if any(curve.name == name for curve in alike[0].course.curves)
            and (scale := _scale(alike, x))
        ]
        if tracks:
            handed = (run.course.record.handed_steps for run in runs)
            abreast = x == "steps" or (x == "time" and not any(handed))
            plan = runs[0].course.plan
            views[key] = CellView(tracks, 0, abreast, plan.adapts) if plan else CellView(tracks)
    # At the switch, two windows of smoothing narrow to the very windows of the transfer penalty.
    span = max((track.span for view in views.values() for track in view.tracks), default=0)
    automatic = min(2 * WINDOW_EPISODES, int(span / 20))
    smoothing = automatic if options.smoothing is None else options.smoothing
    return {key: replace(view, smoothing=smoothing) for key, view in views.items()}


def _scale(runs: Sequence[RunResult], x: str) -> Scale | None:
    """None on a time axis for runs that have not been timed."""
    course = _furthest(runs)
    if x == "episodes":
        ends = np.array([0.0, course.episodes])
        return Scale(ends, ends)
    if x == "steps":
        return Scale(*course.step_milestones(), at_ends=not course.planned)
    timed = [run.step_seconds for run in runs if run.step_seconds]
    costs = {name: sum(own[name] for own in timed) / len(timed) for t in timed[:1] for name in t}
    known = course.time_milestones(costs)
    return Scale(known[0], known[1] / 60, not course.planned) if known else None


def x_title(study: StudyResults, x: str) -> str:
    """Give the title of an axis of training episodes, steps or time."""
    if x == "time":
        return f"{METRICS[study.time_metric].label} (min)"
    return f"Training ({x})"


def y_title(curve: Curve) -> str:
    """Give the title of the axis on which a curve's values are drawn."""
    label = plain(curve.label)
    return f"{label} ({plain(curve.unit)})" if curve.unit else f"{label} per episode"


def x_axis(canvas: Canvas, title: str, options: FigureOptions, whole: Sequence[float]) -> Json:
    """It spans the whole of training from the start, so that live curves grow in place."""
    axis = canvas.axis(title, autorangeoptions={"include": list(whole)})
    if options.x_min is not None or options.x_max is not None:
        low = whole[0] if options.x_min is None else options.x_min
        axis["range"] = sorted([low, whole[1] if options.x_max is None else options.x_max])
    return axis
