import base64
import csv
import html
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from scipy import stats

from mifi.analysis import Buckets, Diagnostics, analyse, figures
from mifi.analysis.figures import FigureOptions, style
from mifi.analysis.figures.outcomes import pareto_front
from mifi.analysis.paper.figures import laid_out
from mifi.analysis.validation import ValidationCurve
from mifi.spec import StudySpec
from tests.analysis.studies import (
    buckets_of,
    load,
    results_of,
    run_of,
    straight_flight,
    study_of,
    trained_study,
)

SMALL = {
    "algorithms": ("PPO", "SAC"),
    "lofi_percent": (0, 12.5, 50, 100),
    "seeds": (1, 2, 3),
    "total_steps": 150_000,
    "n_envs": 4,
}


HOSTILE = "=<b>%{y}</b> $a$ é."
VARIANTS = {
    HOSTILE: {"keep_buffer": False, "algorithms": ["SAC"]},
    "blend": {"schedule": "blend", "algorithms": ["PPO"]},
    "wide": {"n_envs": 8, "total_steps": 96_000, "task": {"spawn": "inside"}},
}


def build(name, progress=1.0, variants=None, **options):
    study, rewards = trained_study(progress, **SMALL, variants=variants)
    options = FigureOptions(**options)
    curves = load(study, rewards, figures.wanted_episodes(name, study, options))
    return figures.study_figure(name, study, options, curves, validations_of(study))


def validations_of(study):
    """At every third of the steps that a run has flown, and none before it has flown."""
    curves = {}
    for run in (run for run in study.runs if run.episodes):
        steps = np.arange(1, 4) * run.course.record.steps // 3
        hifi_steps = np.maximum(steps - run.course.plan.lofi_steps, 0)
        curves[run.run_id] = ValidationCurve(steps, hifi_steps, np.log(steps) - run.seed)
    return curves


def trace(figure, uid):
    return next(trace for trace in figure.data if trace["uid"] == uid)


def points(figure, uid):
    x, y = (trace(figure, uid)[axis] for axis in "xy")
    return (np.frombuffer(base64.b64decode(a["bdata"]), a["dtype"]) for a in (x, y))


def table(figure):
    return list(csv.DictReader(io.StringIO(figure.csv())))


def check(figure):
    go.Figure(json.loads(json.dumps(figure.plotly(), allow_nan=False)))
    assert json.loads(figure.json()) == figure.plotly()
    uids = [trace["uid"] for trace in figure.data]
    assert len(set(uids)) == len(uids)
    assert all(re.fullmatch(r"[\w-]+", uid) for uid in uids)
    header, *rows = csv.reader(io.StringIO(figure.csv()))
    assert all(len(row) == len(header) for row in rows)
    assert bool(rows) != figure.layout["meta"]["empty"]


def curves_of(histories, bucket=1, **options):
    """A figure of SAC at 60% LoFi, which switches at episode 12,000."""
    runs = [
        run_of(seed, "SAC", 60, seed, step_seconds={"lofi": 0.01, "bluesky": 0.04})
        for seed in range(len(histories))
    ]
    curves = {seed: buckets_of(np.array(h), 12_000, bucket) for seed, h in enumerate(histories)}
    return figures.study_figure("curves", results_of(runs), FigureOptions(**options), curves)


OTHER_OPTIONS = {
    "theme": "dark",
    "width": 200,
    "relative": True,
    "seeds": "single",
    "panels": "split",
    "x": "time",
    "smoothing": 0,
    "cost": "hifi_steps",
}


@pytest.mark.parametrize("name", figures.figure_names(trained_study(**SMALL)[0]))
@pytest.mark.parametrize(
    ("progress", "options"), [(1, {}), (0.8, OTHER_OPTIONS), (0, {}), (1, {"algorithm": ["A2C"]})]
)
def test_figures_are_valid_plotly(name, progress, options):
    figure = build(name, progress, VARIANTS, **options)
    check(figure)
    needs_results = name != "lofi_share"
    assert figure.layout["meta"]["empty"] == (
        (progress == 0 and needs_results) or "algorithm" in options
    )
    assert "<b>%{y}" not in json.dumps([{**trace, "customdata": None} for trace in figure.data])
    assert "$a$" not in json.dumps(figure.layout | {"meta": None})


@pytest.mark.parametrize("name", figures.figures_of(trained_study(**SMALL)[0]))
def test_only_a_study_with_variants_has_their_column_and_cautions(name):
    plain, varied = build(name), build(name, variants=VARIANTS)
    assert "variant" not in table(plain)[0]
    assert "differs between" not in plain.layout["meta"]["note"]
    assert {"base", "'" + HOSTILE} <= {row["variant"] for row in table(varied)}
    assert "n_envs differs between base and wide" in varied.layout["meta"]["note"]
    chosen = build(name, variants=VARIANTS, variant=["wide"])
    assert {row["variant"] for row in table(chosen)} == {"wide"}
    assert "differs between" not in chosen.layout["meta"]["note"]


@pytest.mark.parametrize(
    "name",
    [
        "curves",
        "validation",
        "validation_steps",
        "transfer",
        "lofi_share",
        "fidelity",
        "pareto",
        "gains",
    ],
)
def test_a_table_holds_what_is_in_view(name):
    def rows(**options):
        return [
            str(row) for row in table(build(name, **options)) if row.get("part", "curve") == "curve"
        ]

    whole = build(name)
    first, *others = (each["legendgroup"] for each in whole.data if each["uid"].startswith("key-"))
    assert rows(hide=[first])
    assert sorted(rows(hide=[first]) + rows(hide=others)) == sorted(rows())
    for each in build(name, hide=[first]).data:
        assert ("visible" in each) == (each.get("legendgroup") == first)
    assert rows(zoom=["y:-1000000:1000000"]) == rows()
    assert not rows(zoom=["y:1000:2000"])
    assert not rows(x_min=1e9, x_max=2e9)
    assert build(name, zoom=["y:-2:3.5"]).layout["yaxis"]["range"] == [-2, 3.5]


def test_on_paper_a_figure_has_its_notes_and_no_hidden_entry():
    figure = build("curves", variants=VARIANTS, hide=["lofi-50p0"], columns=2, width=684)
    for saved in laid_out(figure):
        go.Figure(saved)
        assert "lofi-50p0" not in {each.get("legendgroup") for each in saved["data"]}
        note = html.unescape(saved["layout"]["title"]["text"].replace("<br>", " "))
        assert note.endswith(figure.layout["meta"]["note"])


@pytest.mark.parametrize("field", ["algorithm", "lofi_percent", "variant"])
def test_a_choice_of_none_draws_none(field):
    for name in "curves", "paired_penalty", "fidelity":
        assert build(name, **{field: [""]}).layout["meta"]["note"].startswith("No run matches")


def test_variants_share_a_colour_and_differ_in_dash_and_shape():
    curves = build("curves", variants=VARIANTS, panels="split")
    base, blend = (trace(curves, f"mean-PPO-50p0{end}")["line"] for end in ("", "-blend"))
    assert base["color"] == blend["color"]
    assert base["dash"] != blend["dash"]
    gains = build("gains", variants=VARIANTS)
    assert (
        len({trace(gains, f"PPO{end}")["marker"]["symbol"] for end in ("", "-blend", "-wide")}) == 3
    )
    assert trace(gains, "PPO-blend")["customdata"][0] == ["PPO", 12.5, "blend"]


def test_a_gradual_schedule_is_shaded_and_smoothed_as_one():
    figure = build("curves", variants=VARIANTS, variant=["blend"], lofi_percent=[12.5])
    x, y = points(figure, "mean-PPO-12p5-blend")
    assert np.isfinite(y[:-1]).all()
    assert x[0] < 4 < 996 < x[-2]
    assert {(s["type"], s["x0"], s["x1"]) for s in figure.layout["shapes"]} == {("rect", 0, 248)}
    assert not build("transfer", variants=VARIANTS, variant=["blend"]).data


def test_the_share_of_lofi_in_the_buffer_and_the_episodes():
    variants = {"flushed": {"keep_buffer": False}, "mixed": {"schedule": "interleave"}}
    spec = StudySpec(algorithms=["SAC"], variants=variants)
    runs = [run_of(0, "SAC", 60, 0, name, spec) for name in spec.variant_names]
    figure = figures.study_figure("lofi_share", results_of(runs, spec), FigureOptions())
    # The buffer holds 1M steps, and the switch comes at 1.8M.
    steps, kept = points(figure, "buffer-SAC-60p0")
    assert kept == pytest.approx(np.interp(steps, [1.8e6, 2.8e6], [100, 0]), abs=1e-3)
    steps, flushed = points(figure, "buffer-SAC-60p0-flushed")
    assert set(flushed) == {0, 100}
    assert steps[flushed == 100].max() == steps[flushed == 0].min() == 1.8e6
    for variant in "", "-mixed":
        steps, share = points(figure, f"episodes-SAC-60p0{variant}")
        assert np.trapezoid(share, steps) == pytest.approx(60 * 3e6)


def test_the_gap_and_the_penalty_have_t_intervals_across_seeds():
    gaps, dips = [-3.0, -3.5, -2.8, -3.1], [1, 9, 4, 2]
    study = study_of({("SAC", 60): [-5] * 4}, {("SAC", 60): dips})
    absent = figures.study_figure("fidelity", study, FigureOptions())
    assert "did not measure this" in absent.layout["meta"]["note"]
    runs = [replace(run, fidelity_gap=gap) for run, gap in zip(study.runs, gaps, strict=True)]
    rows = table(figures.study_figure("fidelity", replace(study, runs=runs), FigureOptions()))
    for row, values in zip(rows, (-np.array(dips), gaps), strict=True):
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        assert (float(row["low"]), float(row["high"])) == pytest.approx(expected)


def test_trials_are_lines_with_the_best_on_top():
    study, rewards = trained_study(**SMALL)
    runs = [
        replace(run, key=run.key._replace(variant=f"trial-{run.seed}"))
        for run in study.by_cell["SAC", 100, "base"]
    ]
    trials, options = replace(study, spec=None, runs=runs), FigureOptions()
    curves = load(trials, rewards, figures.wanted_episodes("curves", trials, options))
    figure = figures.trial_curves(trials, options, curves, "trial-2")
    check(figure)
    assert [line["name"] for line in figure.data] == ["trial-1", "trial-3", "trial-2, the best"]


@pytest.mark.parametrize("measure", figures.outcomes.compared_measures([trained_study(**SMALL)[0]]))
def test_comparisons_are_valid_and_keep_names_as_text(measure):
    name = "=<a href='x'>%{y}</a> $a$ &lt;"
    other = trained_study(seed=1, **SMALL | {"n_envs": 2, "name": name}, variants=VARIANTS)[0]
    figure = figures.comparison([trained_study(**SMALL)[0], other], FigureOptions(measure=measure))
    check(figure)
    shown = "=&lt;a href='x'&gt;&#37;{y}&lt;/a&gt; &#36;a&#36; &amp;lt; (#2)"
    assert trace(figure, "key-study-2p0")["name"] == shown
    assert "<a href" not in figure.json()
    assert table(figure)[-1]["study"] == "'" + name
    assert "n_envs" in figure.layout["meta"]["note"]


@pytest.mark.parametrize("name", ["curves", "transfer"])
def test_live_updates_keep_every_trace(name):
    early, late = build(name, progress=0.1), build(name)
    assert [trace["uid"] for trace in early.data] == [trace["uid"] for trace in late.data]


@pytest.mark.parametrize("width", [1, 64])
@pytest.mark.parametrize("smoothing", [None, 0, 5000])
def test_smoothing_never_blurs_across_the_switch(width, smoothing):
    figure = curves_of([[-5.0] * 12_000 + [-30.0] * 8000], width, smoothing=smoothing)
    x, y = points(figure, "mean-SAC-60p0")
    assert set(y[x < 12_000]) == {-5}
    assert set(y[x > 12_000]) == {-30}
    assert np.isnan(y[np.flatnonzero(x < 12_000)[-1] + 1]), "the line breaks at the switch"
    assert [shape["x0"] for shape in figure.layout["shapes"]] == [12_000]


def test_smoothing_is_a_centred_moving_average():
    values = np.random.default_rng(0).normal(size=400)
    _, y = points(curves_of([values], smoothing=21), "mean-SAC-60p0")
    expected = [values[max(0, i - 10) : i + 11].mean() for i in range(400)]
    assert y[:-1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("seeds", "uid"), [("band", "mean-SAC-60p0"), ("single", "seeds-SAC-60p0")]
)
def test_thinning_keeps_a_dip_of_one_episode(seeds, uid):
    values = np.full(20_000, -5.0)
    values[7777] = -90
    x, y = points(curves_of([values], smoothing=0, seeds=seeds, width=400), uid)
    assert len(x) < 420
    assert (x[np.nanargmin(y)], np.nanmin(y)) == (7777.5, -90)


def test_wide_buckets_keep_their_worst_episode():
    study = results_of([run_of(0, "SAC", 0, 0), run_of(1, "SAC", 0, 1)])
    edges, means = np.array([0, 100]), np.array([-5.0, -5.0])
    worst = {0: np.array([-6.0, -90]), 1: np.array([-70.0, -8])}
    curves = {run: Buckets(edges, np.array([100, 100]), means, worst[run]) for run in worst}
    figure = figures.study_figure("curves", study, FigureOptions(smoothing=0), curves)
    assert list(points(figure, "worst-SAC-0p0"))[1][:2].tolist() == [-70, -90]
    assert [row["worst_episode"] for row in table(figure)] == ["", "", "-70", "-90"]


def test_seeds_count_only_as_far_as_they_have_come():
    rows = table(curves_of([[-2.0] * 30, [-4.0] * 15], bucket=10, smoothing=0))
    assert [(row["episodes"], row["reward"], row["std"][:5], row["n"]) for row in rows] == [
        ("5", "-3", "1.414", "2"),
        ("15", "-3", "1.414", "2"),
        ("25", "-2", "", "1"),
        *((middle, "", "", "") for middle in ("5", "15", "25")),  # the faint line
    ]


@pytest.mark.parametrize(
    ("x", "switch", "per_episode"), [("steps", 1_800_000, 150), ("time", 300, 0.1)]
)
def test_a_zoom_on_any_axis_asks_for_its_episodes(x, switch, per_episode):
    options = {"x": x, "x_min": switch, "x_max": switch + 500 * per_episode, "smoothing": 20}
    figure = curves_of([np.zeros(20_000)], **options)
    assert figure.layout["shapes"][0]["x0"] == pytest.approx(switch)
    assert figure.layout["xaxis"]["range"] == [options["x_min"], options["x_max"]]
    run = run_of(7, "SAC", 60, 0, step_seconds={"lofi": 0.01, "bluesky": 0.04})
    wanted = figures.wanted_episodes("curves", results_of([run]), FigureOptions(**options))
    assert (wanted[7].start, wanted[7].stop) == pytest.approx((11_989, 12_511), abs=1)


def test_a_zoom_beyond_the_episodes_keeps_its_axes():
    assert "range" in build("curves", progress=0.1, x_min=900, x_max=950).layout["xaxis"]


def test_the_transfer_view_marks_windows_penalty_and_recovery():
    dips = {("SAC", 60): [4, 8]}
    study = study_of({("SAC", 60): [-5, -5]}, dips)
    curves = {0: buckets_of(np.zeros(600), 12_000, first=11_800)}
    figure = figures.study_figure("transfer", study, FigureOptions(), curves)
    assert [(shape["x0"], shape["x1"]) for shape in figure.layout["shapes"]] == [
        (0, -100),
        (0, 100),
    ]
    step, recovery = trace(figure, "penalty-SAC-60p0"), trace(figure, "recovery-SAC-60p0")
    assert (step["x"], step["y"]) == ([-100, 0, 0, 100], [-10, -10, -16, -16])
    assert (recovery["x"], recovery["y"]) == ([300], [-10])
    assert next(points(figure, "mean-SAC-60p0"))[0] == -199.5


def test_a_heatmap_prints_mean_and_deviation_and_parts_the_classes():
    rewards = {("PPO", 0): [-20, -22], ("SAC", 0): [-10, -14], ("SAC", 60): [-8, None]}
    figure = figures.study_figure("eval_reward", study_of(rewards), FigureOptions())
    assert trace(figure, "values")["text"] == [
        "<b>−21.0</b> ± 1.4",
        "<b>−12.0</b> ± 2.8",
        "<b>−8.0</b>*",
    ]
    off_policy = trace(figure, "Off-policy")
    assert off_policy["z"] == [[-12, -8]]
    assert off_policy["customdata"] == [[["SAC", 0], ["SAC", 60]]]
    assert off_policy["y0"] > trace(figure, "On-policy")["y0"] + 1
    assert "Partial" in figure.layout["meta"]["note"]


@pytest.mark.parametrize("value", [0, 5, 1e30, -1e30])
def test_a_heatmap_of_equal_values_has_a_scale_around_them(value):
    study = study_of({("SAC", 0): [value], ("SAC", 60): [value]})
    scale = figures.study_figure("eval_reward", study, FigureOptions()).layout["coloraxis"]
    assert scale["cmin"] < value < scale["cmax"]


@pytest.mark.parametrize(
    ("name", "percent"),
    [("eval_reward", 25), ("train_seconds", -30), ("transfer_penalty", -50), ("recovery", 1.5)],
)
def test_heatmaps_relative_to_pure_hifi(name, percent):
    study = study_of({("SAC", 0): [-10, -14], ("SAC", 60): [-8, -10]}, {("SAC", 60): [5, 7]})
    figure = figures.study_figure(name, study, FigureOptions(relative=True, lofi_percent=[60]))
    assert trace(figure, "Off-policy")["z"] == [[pytest.approx(percent)]]


def test_the_recovery_heatmap_shows_runs_that_did_not_recover():
    cells = {("SAC", 20): [1, 1], ("SAC", 60): [1, 1]}
    study = study_of(cells, cells)
    never = {"recovery": "not_recovered", "recovery_episodes": None, "observed_episodes": 8000}
    runs = [replace(run, transfer=run.transfer.model_copy(update=never)) for run in study.runs[1:]]
    study = replace(study, runs=[study.runs[0], *runs])
    figure = figures.study_figure("recovery", study, FigureOptions())
    assert trace(figure, "values")["text"] == ["<b>≥ 4,150</b><br>1/2 back", "not recovered"]
    assert trace(figure, "Off-policy")["z"] == [[4150, None]]
    check(figures.study_figure("recovery", study, FigureOptions(lofi_percent=[60])))


def luminance(colour):
    channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("theme", style.THEMES.values(), ids=style.THEMES)
def test_cell_text_is_legible_and_the_lofi_scale_is_ordered(theme):
    for scale in theme.sequential, theme.diverging:
        for position in np.linspace(0, 1, 101):
            colour = style.on_scale(scale, position)
            dark, light = sorted(map(luminance, (colour, style.ink_on(colour))))
            assert (light + 0.05) / (dark + 0.05) >= 4.5
    assert all(np.diff([luminance(theme.lofi(percent)) for percent in range(0, 101, 10)]) > 0)


def test_the_pareto_front_is_what_nothing_dominates():
    costs, rewards = np.random.default_rng(0).integers(0, 6, (2, 200, 8))
    for cost, reward in zip(costs, rewards, strict=True):
        no_worse = (cost[:, None] <= cost) & (reward[:, None] >= reward)
        dominated = (no_worse & ~no_worse.T).any(axis=0)
        assert sorted(pareto_front(cost, reward)) == np.flatnonzero(~dominated).tolist()


def test_close_points_of_the_front_share_the_label_of_the_best():
    rewards = {0: -8, 1: -8.01, 2: -8.02, 50: -9, 100: -20}
    study = study_of({("SAC", split): [reward] for split, reward in rewards.items()})

    def labels(**zoom):
        figure = figures.study_figure("pareto", study, FigureOptions(cost="hifi_steps", **zoom))
        return [text for each in figure.data for text in each.get("text", ()) if text]

    assert labels() == ["0%", "50%", "100%"]
    assert labels(zoom=["y:-8.03:-7.99"]) == ["0%", "1%", "2%", "50%", "100%"]


def test_baselines_are_named_in_the_legend_where_they_cover_no_point():
    levels = {"straight": straight_flight(-26.7), "mvp": straight_flight(-8.1)}
    study = replace(study_of({("SAC", 0): [-26.5], ("SAC", 100): [-8]}), baselines={"base": levels})

    def drawn(**options):
        figure = figures.study_figure("pareto", study, FigureOptions(**options))
        assert figure.layout["annotations"] == []
        keys = [trace for trace in figure.data if "baseline" in trace.get("name", "")]
        names = {key["line"]["dash"]: key["name"] for key in keys}
        return {names[line["line"]["dash"]]: line["y0"] for line in figure.layout["shapes"]}

    assert drawn() == {"straight baseline, −26.70": -26.7, "mvp baseline, −8.10": -8.1}
    assert list(drawn(hide=["baseline-mvp"]).values()) == [-26.7]


def test_hiding_splits_does_not_narrow_an_interval():
    (row,) = table(build("gains", algorithm=["SAC"], lofi_percent=[50]))
    gains = analyse(trained_study(**SMALL)[0]).gains
    gain = next(gain for gain in gains if (gain.algorithm, gain.lofi_percent) == ("SAC", 50))
    assert (float(row["low"]), float(row["high"])) == pytest.approx(
        (100 * gain.low, 100 * gain.high)
    )


@pytest.mark.parametrize("records", [0, 1, 300])
def test_a_runs_own_figures(records):
    spec = StudySpec(algorithms=["SAC"], total_steps=45_000)
    study, options = results_of([run_of(0, "SAC", 40, 0, spec=spec)], spec), FigureOptions()
    index = np.arange(records)
    curve = figures.run_curve(study, options, {0: Buckets(index, index * 0 + 1, -1.0 * index)})
    values = {"critic_loss": 1.0 * index, "ent_coef": index * np.nan}
    diagnostics = figures.diagnostics(study, options, Diagnostics(150 * (index + 1), values))
    for figure, switch in (curve, 120), (diagnostics, 18_000):
        check(figure)
        assert [shape["x0"] for shape in figure.layout["shapes"]] == [switch] * bool(records)
    smoothed, faint = table(curve)[:records], table(curve)[records:]
    assert all(row["reward"] and not row["worst_episode"] for row in smoothed)
    assert [float(row["worst_episode"]) for row in faint] == (-index).tolist()
    assert [float(row["value"]) for row in table(diagnostics)] == index.tolist()
    if records > 1:  # a window of seven records, which narrows at the start
        averages = [float(row["average"]) for row in table(diagnostics)]
        assert (averages[0], averages[50]) == pytest.approx((1.5, 50))


def test_importing_is_light():
    heavy = "{'scipy.stats', 'plotly', 'pandas', 'torch', 'numba'}"
    code = f"import sys, mifi.analysis.figures; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
