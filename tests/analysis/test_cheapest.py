"""The cheapest cell that is no worse than pure HiFi, on studies whose answer is plain."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mifi.analysis import analyse
from mifi.analysis.cheapest import Terms, find_cheapest
from mifi.analysis.cheapest.noninferiority import step_down
from mifi.analysis.cheapest.tables import ranking_csv, ranking_latex
from mifi.analysis.figures import FigureOptions, study_figure
from mifi.analysis.models import HeadStart
from mifi.spec import StudySpec
from tests.analysis.studies import straight_flight, study_of

PURE = np.array([-10.0, -11, -9, -10.5, -9.5, -10])
NOISE = np.array([1, -1, 0.5, -0.5, 0.2, -0.2])


def near(pure, loss, noise=0.1):
    return pure - loss + noise * NOISE[: len(pure)]


def cheapest_of(by_split, **terms):
    return find_cheapest(study_of({("SAC", p): v for p, v in by_split.items()}), Terms(**terms))


def outcomes(cheapest):
    return [(cell.lofi_percent, cell.outcome) for cell in cheapest.ranking]


def test_the_answer_is_the_cheapest_cell_that_is_no_worse_and_not_the_best():
    cells = {0: PURE, 20: near(PURE, -2), 60: near(PURE, 0.1), 80: near(PURE, 0.2, 1)}
    found = cheapest_of(cells | {100: near(PURE, 3)}, hifi_step_seconds=1)
    assert found.title == "SAC at 60% LoFi is no worse than pure HiFi, with 40% of the HiFi steps"
    assert outcomes(found) == [
        *[(60, "no_worse"), (20, "no_worse"), (0, "reference")],
        *[(80, "cannot_tell"), (100, "worse")],
    ]
    assert (found.cell.hifi_steps, found.cell.gain) == (1_200_000, pytest.approx(-0.01))
    assert found.cell.train_seconds == 1_200_000 + 1_800_000 * 0.001
    assert "333.8 h in place of 833.3 h" in found.sentence
    assert f"{found.more_seeds} more seeds would show that SAC at 80% LoFi is no" in found.sentence
    assert cheapest_of(cells, margin_percent=20).cell.lofi_percent == 80
    assert cheapest_of(cells, margin_percent=0).cell.lofi_percent == 20


@pytest.mark.parametrize("pure", [PURE, -PURE])
def test_one_cell_has_the_paired_t_test_with_each_seeds_own_margin(pure):
    own = near(pure, 0.3, 0.3)
    (cell,) = (c for c in cheapest_of({0: pure, 60: own}).ranking if c.lofi_percent)
    least = pure - 0.05 * np.abs(pure)
    for p, side in (cell.p_no_worse, "greater"), (cell.p_worse, "less"):
        assert p == pytest.approx(stats.ttest_rel(own, least, alternative=side).pvalue)
    interval = stats.ttest_rel(own, pure).confidence_interval(0.9)
    assert (cell.difference_low, cell.difference_high) == pytest.approx(interval)
    at_the_end = cheapest_of({0: pure, 60: own}, margin_percent=-100 * cell.gain_low)
    assert next(c.p_no_worse for c in at_the_end.ranking if c.p_no_worse) == pytest.approx(0.05)


def test_copies_of_a_test_count_once_and_independent_ones_as_in_sidaks_correction():
    rng = np.random.default_rng(0)
    raw = np.array([0.02, 0.3, 0.4, 0.5])
    assert step_down(np.tile(rng.normal(size=8), (4, 1)), raw)[0] == pytest.approx(0.02, abs=0.004)
    independent = step_down(rng.normal(size=(4, 400)), raw)
    assert independent[0] == pytest.approx(1 - 0.98**4, abs=0.008)


def test_near_zero_a_share_is_no_margin_and_one_in_reward_serves():
    cells = {0: PURE + 10.1, 60: near(PURE + 10.1, 0.1)}
    found = cheapest_of(cells)
    assert (found.cell, found.ranking[-1].gain_low) == (None, None)
    assert "Give the margin in units of reward" in found.cautions[0]
    in_reward = cheapest_of(cells, margin_reward=0.5)
    assert (in_reward.outcome, in_reward.cautions) == ("no_worse", [])


@pytest.mark.parametrize(
    ("seeds", "outcome", "more"), [(3, "cannot_tell", 2), (5, "no_worse", None)]
)
def test_seeds_that_all_reach_the_ceiling_need_five_to_tell(seeds, outcome, more):
    found = cheapest_of({0: [500.0] * seeds, 100: [500.0] * seeds})
    assert (found.outcome, found.more_seeds) == (outcome, more)


def test_it_says_when_all_are_worse_when_seeds_are_too_few_and_when_none_would_do():
    assert cheapest_of({0: PURE, 60: near(PURE, 2)}).title.startswith("Every cheaper cell is worse")
    few = cheapest_of({0: PURE[:1], 60: PURE[:1] + 5})
    assert (few.outcome, few.more_seeds) == ("cannot_tell", 2)
    edge = cheapest_of({0: PURE, 60: near(PURE, 0.5, 1)})
    assert (edge.outcome, edge.more_seeds) == ("cannot_tell", None)
    assert "would hardly tell" in edge.sentence
    apart = cheapest_of({0: [-10, None], 60: [None, -10]})
    assert (apart.outcome, apart.ranking[-1].n) == ("cannot_tell", 0)
    assert "2 failed runs" in apart.cautions[0]


def test_there_is_no_answer_without_a_pair_and_no_call_for_seeds_while_runs_go_on():
    assert cheapest_of({0: PURE}) is cheapest_of({20: PURE, 60: PURE}) is None
    assert cheapest_of({0: [None], 60: [-5]}) is None
    study = study_of({("SAC", 0): PURE, ("SAC", 60): [*near(PURE, 0.2, 1)[:5], None]})
    going = find_cheapest(replace(study, runs=[replace(run, active=True) for run in study.runs]))
    assert (going.title.endswith("so far"), going.more_seeds) == (True, None)


def test_matching_a_poor_pure_hifi_is_no_answer():
    good = {("SAC", 0): PURE, ("SAC", 60): near(PURE, 0), ("SAC", 100): near(PURE, 3)}
    poor = {("A2C", 0): 2 * PURE, ("A2C", 100): near(2 * PURE, 0)}
    study = study_of(good | poor)
    found = find_cheapest(study)
    assert [(c.algorithm, c.outcome, c.competes) for c in found.ranking[:2]] == [
        ("SAC", "no_worse", True),
        ("A2C", "no_worse", False),
    ]
    assert (found.cell, found.cautions) == (found.ranking[0], [])
    weak = find_cheapest(replace(study, baselines={"base": {"straight": straight_flight(-5)}}))
    assert "matching pure HiFi says little" in weak.cautions[0]


def test_methods_and_a_shorter_pure_hifi_are_set_against_the_studys_pure_hifi():
    variants = {
        "a_&%": {"low_fidelity": "twin", "lofi_percent": [99]},
        "eager": {"hyperparameters": {"SAC": {"gradient_steps": 2}}, "lofi_percent": [90]},
        "short": {"total_steps": 30_000, "lofi_percent": [0]},
        "rounded": {"n_envs": 7, "lofi_percent": [0]},
    }
    spec = StudySpec(algorithms=["SAC"], lofi_percent=[0], variants=variants)
    losses = {(0, "base"): 0, (99, "a_&%"): 0.1, (90, "eager"): 0, (0, "short"): 4}
    rewards = {("SAC", *cell): near(PURE, loss, 0.1 + loss) for cell, loss in losses.items()}
    study = study_of(rewards | {("SAC", 0, "rounded"): PURE - 1}, spec=spec)
    found = find_cheapest(replace(study, runs=[replace(r, step_seconds=None) for r in study.runs]))
    rows = list(csv.DictReader(io.StringIO(ranking_csv(found))))
    assert [
        (r["variant"], r["outcome"], r["hifi_share"], r["reference_variant"]) for r in rows
    ] == [
        ("a_&%", "no_worse", "0.01", "base"),
        ("eager", "no_worse", "0.1", "base"),
        ("base", "reference", "1", "base"),
        ("rounded", "reference", "1", "rounded"),
        ("short", "worse", "0.01", "base"),
    ]
    latex = ranking_latex("Methods", found)
    assert r"no worse & SAC (a\_\&\%) at 99\% LoFi & 30,000 & 1\% & $-$10.10" in latex
    assert latex.isascii()


def test_a_cell_with_a_larger_budget_than_its_pure_hifi_comes_with_a_caution():
    variants = {"long": {"total_steps": 6e6}, "flushed": {"keep_buffer": False}}
    spec = StudySpec(variants={name: own | {"lofi_percent": 80} for name, own in variants.items()})
    cells = {("SAC", 0): PURE} | {("SAC", 80, name): near(PURE, 0) for name in variants}
    (caution,) = find_cheapest(study_of(cells, spec=spec)).cautions
    assert "No pure HiFi was trained with the budget, learner and HiFi of long. " in caution


def warm_study(hifi_steps, everywhere=False):
    """Its cells match pure HiFi: one with 1,200,000 HiFi steps, and a warm one with 600,000."""
    warm = {"init_from": 1, "lofi_percent": [80]}
    settings = warm if everywhere else {"variants": {"warm": warm}}
    name = "base" if everywhere else "warm"
    cells = {("SAC", 0): PURE, ("SAC", 60): near(PURE, 0.1), ("SAC", 80, name): near(PURE, -0.1)}
    start = HeadStart(run_id=1, name="a run", exists=True, steps=3_000_000, hifi_steps=hifi_steps)
    return replace(study_of(cells, spec=StudySpec(**settings)), head_starts={name: start})


def test_the_hifi_steps_behind_initial_weights_count_towards_the_cheapest_cell():
    assert find_cheapest(warm_study(1_000_000)).cell.variant == "base"
    found = find_cheapest(warm_study(300_000), Terms(hifi_step_seconds=1))
    assert (found.cell.variant, found.cell.hifi_steps) == ("warm", 900_000)
    assert (found.cell.hifi_share, found.cell.train_seconds) == (0.3, 900_000 + 2_400_000 * 0.001)
    assert "include 300,000 for its initial weights" in found.sentence
    common = warm_study(1_000_000, everywhere=True)
    best = analyse(common).headline
    assert (find_cheapest(common).cell.hifi_share, best.hifi_steps_saved_share) == (0.4, 0.6)
    assert "same weights, which had already taken 3,000,000 steps, 1,000,000 of" in best.sentence


def test_weights_of_unknown_cost_compete_only_where_all_cells_start_from_them():
    found = find_cheapest(warm_study(None))
    assert [(c.variant, c.competes) for c in found.ranking[:2]] == [("base", True), ("warm", False)]
    assert "600,000 + ?" in ranking_latex("Warm", found)
    common = warm_study(None, everywhere=True)
    assert find_cheapest(common).title.endswith("20% of the HiFi steps after their common start")
    assert analyse(common).headline.hifi_steps_saved_share is None


def test_the_pareto_front_is_of_cells_with_one_start_and_figures_name_the_start():
    def drawn(study):
        figure = study_figure("pareto", study, FigureOptions(cost="hifi_steps"))
        assert "which took 3,000,000 steps" in figure.layout["meta"]["note"]
        return [row["on_front"] for row in csv.DictReader(io.StringIO(figure.csv()))]

    assert drawn(warm_study(1_000_000)) == ["1", "1", "0"]
    assert drawn(warm_study(1_000_000, everywhere=True)) == ["0", "0", "1"]
