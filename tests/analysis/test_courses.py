"""Each run is drawn by its own record, however like the other seeds' its plan is."""

from dataclasses import replace

import numpy as np
import pytest

from mifi.analysis import CellKey, RunResult
from mifi.analysis.course import Plan, Record, course_of
from mifi.analysis.figures import FigureOptions, study_figure
from mifi.analysis.figures.curves import run_curve
from mifi.analysis.figures.transfer import aligned_views
from mifi.analysis.figures.views import curve_views
from mifi.analysis.milestones import extend_milestones
from mifi.analysis.remarks import window_remark
from mifi.analysis.validation import ValidationCurve, to_threshold
from mifi.core.on_conflict import HANDED_OVER
from mifi.learning.interface import SimulatorUse
from mifi.spec import parse_spec
from tests.analysis.figures import table
from tests.analysis.studies import buckets_of, dip_of, results_of
from tests.learning.walk import Walk

LENGTH = 10
ONE_CELL = {
    "algorithms": ["SAC"],
    "lofi_percent": [50],
    "total_steps": 100_000,
    "n_envs": 1,
    "task": {"episode_steps": LENGTH},
}
UNEVEN_CELL = ONE_CELL | {"task": {"name": Walk().name}}


def flown(spec, seed, episodes, chosen=None, extra=None, length=LENGTH):
    """A run with so many `episodes` at each level. A step takes 1 s in LoFi, and 10 s in HiFi."""
    plan = Plan.of(spec, 50)
    levels = zip(plan.simulators, episodes, chosen or [None] * len(episodes), strict=True)
    *lower, high = (SimulatorUse(name, n * length, n, None, {}, steps) for name, n, steps in levels)
    switch, stored = sum(episodes[:-1]), sum(episodes)
    milestones = extend_milestones(b"", [length] * stored, np.arange(stored) < switch, switch)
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


@pytest.mark.parametrize("x", ["steps", "time"])
def test_a_ladder_is_marked_though_its_first_seed_stopped_early(x):
    rungs = ["lofi", {"name": "lofi", "randomise": {"delay_seconds": [0, 9]}}]
    spec = parse_spec(ONE_CELL | {"low_fidelity": rungs})
    runs = [flown(spec, 0, (100, 0, 0)), flown(spec, 1, (2500, 2500, 5000))]
    expected = [25_000, 50_000] if x == "steps" else [25_000 / 60, 50_000 / 60]
    assert view_of(spec, runs, x=x).changes == pytest.approx(expected)


def test_a_seed_that_stopped_early_does_not_move_the_switch_or_the_shading():
    def view(schedule):
        spec = parse_spec(UNEVEN_CELL | {"schedule": schedule})
        ended = [
            flown(spec, seed, (n, n), length=50_000 // n) for seed, n in enumerate([500, 1000])
        ]
        return view_of(spec, [flown(spec, 2, (100, 0), length=2), *ended], x="episodes")

    assert view("switch").changes == [750]
    assert view("interleave").handover == (0, 1500)


@pytest.mark.parametrize("purpose", [HANDED_OVER, "calibration"])
def test_an_unfinished_run_has_paid_for_all_its_extra_steps_where_its_curve_ends(purpose):
    spec = parse_spec(ONE_CELL | {"schedule": "on_conflict"})
    run = flown(spec, 0, (1000, 0), extra={purpose: 5000})
    in_lofi = 5000 if purpose == HANDED_OVER else 10_000
    (track,) = view_of(spec, [run], x="time").tracks
    assert track.scale.at(1000) == pytest.approx((in_lofi + 10 * 5000) / 60)


@pytest.mark.parametrize("calibration", [0, 700])
def test_the_time_to_a_threshold_counts_only_the_hand_overs_before_it(calibration):
    spec = parse_spec(ONE_CELL | {"schedule": "on_conflict"})
    run = flown(spec, 0, (5000, 5000), extra={HANDED_OVER: 10_000, "calibration": calibration})
    in_hifi = np.array([6000, 20_000, 60_000]) + calibration
    curve = ValidationCurve(np.array([10_000, 60_000, 100_000]), in_hifi, np.arange(3.0))
    seconds = [
        to_threshold(results_of([run], spec), {0: curve}, level).cells[0].train_seconds
        for level in range(3)
    ]
    assert seconds == pytest.approx(np.array([4000, 40_000, 40_000]) + 10 * in_hifi)
    assert seconds[-1] == pytest.approx(run.train_seconds)


def test_adaptive_runs_have_one_mean_where_they_are_aligned_on_their_switches():
    spec = parse_spec(ONE_CELL | {"schedule": "adaptive"})
    runs = [flown(spec, i, (n, 2000), (n * LENGTH, 20_000)) for i, n in enumerate([1000, 3000])]
    curves = {run.run_id: buckets_of(np.full(run.episodes, 2.0 * run.seed)) for run in runs}
    (view,) = aligned_views(results_of(runs, spec), FigureOptions()).values()
    after = {(value, n) for x, value, _, n in view.mean_line(curves, 100).points() if x > 0}
    assert after == {(1, 2)}


def test_an_adaptive_run_is_forecast_from_the_switch_that_it_chose():
    spec = parse_spec(ONE_CELL | {"schedule": "adaptive"})
    chosen, watched = (10_000, 20_000), {"validation": 3000}
    going, ended = (flown(spec, 0, (1000, n), chosen, watched) for n in (500, 2000))
    for x in "steps", "time":
        scales = [view_of(spec, [run], x=x).tracks[0].scale for run in (going, ended)]
        now, later = ([*map(scale.at, (1000, 1500)), scale.x[-1]] for scale in scales)
        assert now == pytest.approx(later)


def test_episodes_that_a_cancelled_run_will_never_fly_do_not_widen_the_smoothing():
    spec = parse_spec(UNEVEN_CELL)
    ended, begun = flown(spec, 0, (500, 500), length=100), flown(spec, 1, (100, 0), length=2)
    assert view_of(spec, [ended, replace(begun, cancelled=True)]).smoothing == 1000 / 20
    assert view_of(spec, [ended, replace(begun, active=True)]).smoothing == 200


@pytest.mark.parametrize("cell", [ONE_CELL, UNEVEN_CELL])
@pytest.mark.parametrize("schedule", ["switch", "interleave"])
def test_a_run_that_ended_in_lofi_is_not_marked_with_the_change_that_it_planned(cell, schedule):
    spec = parse_spec(cell | {"schedule": schedule, "lofi_percent": [50]})
    plan = Plan.of(spec, 50)
    if plan.handover:  # one that begins later than the run got
        plan = plan._replace(handover=range(25_000, 75_000))
    run = flown(spec, 0, (100, 0))
    run = replace(run, course=course_of(plan, run.course.record))

    def marks(run):
        study, view = results_of([run], spec), view_of(spec, [run])
        alone = run_curve(study, FigureOptions(), {0: buckets_of(np.zeros(100))})
        found = [view.changes or view.handover, alone.layout.get("shapes")]
        return found + [window_remark(study)] * (schedule == "switch")

    assert all(marks(replace(run, active=True)))
    assert not any(marks(replace(run, cancelled=True)))


def test_a_run_that_ended_in_lofi_is_not_aligned_on_a_switch():
    spec = parse_spec(ONE_CELL)
    ended, stopped = flown(spec, 0, (5000, 5000)), flown(spec, 1, (4950, 0))
    (view,) = aligned_views(results_of([ended, stopped], spec), FigureOptions()).values()
    assert view.runs == [ended]


def test_a_recovery_is_a_share_only_of_episodes_that_have_been_counted():
    spec, recovered = parse_spec(UNEVEN_CELL), dip_of(1)
    ended = replace(flown(spec, 0, (500, 500), length=100), transfer=recovered)
    going = replace(flown(spec, 1, (5000, 400)), transfer=recovered, active=True)

    def drawn(runs, relative=True):
        options = FigureOptions(relative=relative)
        return study_figure("recovery", results_of(runs, spec), options, {}, {})

    (row,) = table(drawn([ended, going]))
    assert [row[name] for name in ("mean", "n", "runs", "recovered")] == ["30", "1", "2", "1"]
    assert table(drawn([ended, going], relative=False))[0]["n"] == "2"
    assert "number of episodes" in drawn([going]).layout["meta"]["note"]


@pytest.mark.parametrize("cell", [ONE_CELL, UNEVEN_CELL])
def test_a_hand_over_is_shaded_only_as_far_as_a_cancelled_run_came(cell):
    spec = parse_spec(cell | {"schedule": "interleave"})
    stopped = replace(flown(spec, 0, (3500, 500)), cancelled=True)
    assert 4000 in stopped.course.handover
    assert view_of(spec, [stopped], x="steps").handover[1] == 40_000
    curves = {0: buckets_of(np.zeros(4000))}
    alone = run_curve(results_of([stopped], spec), FigureOptions(x="steps"), curves)
    assert [shape["x1"] for shape in alone.layout["shapes"]] == [40_000]

    going = replace(flown(spec, 1, (3000, 200)), active=True)
    planned = going.course.plan.handover.stop
    assert view_of(spec, [stopped, going], x="steps").handover[1] == pytest.approx(planned)
