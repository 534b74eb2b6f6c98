"""The gap and the loss against a simulator's parameter, on made-up studies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mifi.analysis import compare_variants, figures
from mifi.analysis.figures import FigureOptions
from mifi.analysis.mismatch import sweeps_of
from mifi.spec import parse_spec
from tests.analysis.figures import HOSTILE, check, table
from tests.analysis.studies import study_of

DELAY = "high_fidelity.parameters.delay_seconds"


def hifi(**parameters):
    return {"high_fidelity": {"parameters": parameters}}


def spec_with(variants, **settings):
    grid = {"algorithms": ["SAC"], "lofi_percent": [0, 90, 100], "n_envs": 2}
    return parse_spec(grid | settings | {"variants": variants})


def lines_of(variants, **settings):
    return {sweep.field: sweep.lines for sweep in sweeps_of(spec_with(variants, **settings))}


def test_a_line_joins_the_variants_that_differ_in_nothing_but_one_parameter():
    flushed = {"keep_buffer": False}
    assert lines_of(
        {
            "later": hifi(delay_seconds=20),
            "late": hifi(delay_seconds=7.5) | {"lofi_percent": [0, 50]},
            "shallow": hifi(bank_deg=15),
            "flushed": flushed,
            "both": flushed | hifi(delay_seconds=20),
            "lagging": {"low_fidelity": {"parameters": {"lag_seconds": 5}}},
        }
    ) == {
        "high_fidelity.parameters.bank_deg": [{"shallow": 15, "base": 25}],
        DELAY: [{"base": 0, "late": 7.5, "later": 20}, {"flushed": 0, "both": 20}],
        "low_fidelity.parameters.lag_seconds": [{"base": 0, "lagging": 5}],
    }
    assert not lines_of({"flushed": flushed, "twin": {"high_fidelity": "twin"}})


def test_parameters_that_change_together_are_drawn_against_the_first_and_named():
    both = {f"by {n}": hifi(delay_seconds=5 * n, wind_kt=20 * n) for n in (1, 2)}
    (sweep,) = sweeps_of(spec_with(both))
    assert (sweep.title, sweep.along_with) == ("HiFi: Wind (kt)", [DELAY])
    assert sweep.lines == [{"base": 0, "by 1": 20, "by 2": 40}]


def test_of_another_task_only_stated_numbers_count():
    variants = {
        f"v{at}": {"low_fidelity": {"parameters": {"g": g}}}
        for at, g in enumerate([8, 4.5, "heavy", True, 10**30])
    }
    pair = dict.fromkeys(["low_fidelity", "high_fidelity"], "Pendulum-v1")
    found = lines_of(variants, task={"name": "gymnasium"}, **pair)
    assert found == {"low_fidelity.parameters.g": [{"v1": 4.5, "v0": 8}]}


def test_a_variant_names_its_parameters_and_says_once_that_it_is_not_compared():
    spec = spec_with({"late": hifi(delay_seconds=5)}, **hifi(wind_kt=9))
    study = study_of({("SAC", 0, name): [1, 2] for name in spec.variant_names}, spec=spec)
    (answer,) = compare_variants(study).answers
    (change,), (finding,) = answer.changes, answer.findings
    assert change.values == ["bluesky(wind_kt=9)", "bluesky(delay_seconds=5, wind_kt=9)"]
    assert finding.startswith("Rewards are not compared: with another high_fidelity")


def test_the_loss_is_paired_with_the_pure_hifi_of_the_same_simulator():
    spec, random = spec_with({HOSTILE: hifi(delay_seconds=10)}), np.random.default_rng(0)
    base, late = spec.variant_names
    rewards = {
        ("SAC", split, name): random.normal(-5 - 9 * (name == late), 1, 4)
        for name in (base, late)
        for split in (0, 90, 100)
    }
    study = study_of(rewards, spec=spec)
    gaps = [replace(run, fidelity_gap=-run.seed) if run.key[1] else run for run in study.runs]
    assert "by_mismatch" in figures.figures_of(study)
    figure = figures.study_figure("by_mismatch", replace(study, runs=gaps), FigureOptions())
    check(figure)
    rows = {(r["quantity"], r["lofi_percent"], float(r["value"])): r for r in table(figure)}
    assert len(rows) == 8
    for value, name in ((0, base), (10, late)):
        pure, lofi = rewards["SAC", 0, name], rewards["SAC", 100, name]
        expected = [np.mean(pure - lofi), *stats.ttest_rel(pure, lofi).confidence_interval()]
        row = rows["final_loss", "100", value]
        assert [float(row[key]) for key in ("mean", "low", "high")] == pytest.approx(expected)
        assert float(rows["fidelity_gap", "90", value]["mean"]) == -1.5
    assert figure.layout["xaxis2"]["title"]["text"] == "HiFi: Pilot's delay (s)"

    chosen = figures.study_figure("by_mismatch", study, FigureOptions(lofi_percent=[90]))
    assert {(r["quantity"], r["lofi_percent"]) for r in table(chosen)} == {("final_loss", "90")}
