"""Each run is drawn by its own record, however like the other seeds' its plan is."""

from dataclasses import replace

import numpy as np
import pytest

from mifi.analysis import CellKey, RunResult
from mifi.analysis.course import Plan, Record, course_of
from mifi.analysis.figures import FigureOptions
from mifi.analysis.figures.views import curve_views
from mifi.analysis.milestones import extend_milestones
from mifi.core.on_conflict import HANDED_OVER
from mifi.learning.interface import SimulatorUse
from mifi.spec import parse_spec
from tests.analysis.studies import buckets_of, results_of

LENGTH = 10
ONE_CELL = {
    "algorithms": ["SAC"],
    "lofi_percent": [50],
    "total_steps": 100_000,
    "n_envs": 1,
    "task": {"episode_steps": LENGTH},
}


def flown(spec, seed, episodes, chosen=None, extra=None):
    """A run with so many `episodes` at each level. A step takes 1 s in LoFi, and 10 s in HiFi."""
    plan = Plan.of(spec, 50)
    levels = zip(plan.simulators, episodes, chosen or [None] * len(episodes), strict=True)
    *lower, high = (SimulatorUse(name, n * LENGTH, n, None, {}, steps) for name, n, steps in levels)
    switch, stored = sum(episodes[:-1]), sum(episodes)
    milestones = extend_milestones(b"", [LENGTH] * stored, np.arange(stored) < switch, switch)
    record = Record((*lower, replace(high, extra_steps=extra or {})), milestones, plan.metrics)
    costs = dict.fromkeys(plan.simulators, 1) | {high.simulator: 10}
    course = course_of(plan, record)
    return RunResult(seed, CellKey("SAC", 50), seed, course, episodes=stored, step_seconds=costs)


def view_of(spec, runs, **options):
    (view,) = curve_views(results_of(runs, spec), FigureOptions(**options)).values()
    return view


def test_each_seed_pays_for_its_own_hand_overs_on_an_axis_of_time():
    spec = parse_spec(ONE_CELL | {"schedule": "on_conflict"})
    runs = [
        flown(spec, seed, (5000, 5000), extra={HANDED_OVER: handed})
        for seed, handed in enumerate([1000, 30_000])
    ]
    curves = {run.run_id: buckets_of(np.zeros(run.episodes)) for run in runs}
    view = view_of(spec, runs, x="time")
    lines = [*(line for _, line in view.run_lines(curves, 100)), view.mean_line(curves, 100)]
    first, last = (run.train_seconds / 60 for run in runs)
    assert [np.nanmax(line.x) for line in lines] == pytest.approx([first, last, last], rel=1e-3)
    assert len(view_of(spec, runs, x="steps").tracks) == 1


def test_a_ladder_is_marked_though_its_first_seed_stopped_early():
    rungs = ["lofi", {"name": "lofi", "randomise": {"delay_seconds": [0, 9]}}]
    spec = parse_spec(ONE_CELL | {"low_fidelity": rungs})
    runs = [flown(spec, 0, (100, 0, 0)), flown(spec, 1, (2500, 2500, 5000))]
    assert view_of(spec, runs).changes == [2500, 5000]


def test_an_adaptive_run_is_forecast_from_the_switch_that_it_chose():
    spec = parse_spec(ONE_CELL | {"schedule": "adaptive"})
    chosen, watched = (10_000, 20_000), {"validation": 3000}
    going, ended = (flown(spec, 0, (1000, n), chosen, watched) for n in (500, 2000))
    for x in "steps", "time":
        scales = [view_of(spec, [run], x=x).tracks[0].scale for run in (going, ended)]
        now, later = ([*map(scale.at, (1000, 1500)), scale.x[-1]] for scale in scales)
        assert now == pytest.approx(later)
