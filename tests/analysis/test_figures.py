import html
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from scipy import stats

from mifi.analysis import Buckets, Diagnostics, analyse, figures
from mifi.analysis.figures import FigureOptions
from mifi.analysis.paper.figures import laid_out
from mifi.spec import StudySpec
from tests.analysis.figures import HOSTILE, SMALL, VARIANTS, build, check, points, table, trace
from tests.analysis.studies import (
    load,
    results_of,
    run_of,
    study_of,
    trained_study,
)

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
