"""Gains and verdicts against values worked out by hand or by `scipy.stats`."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from mifi.analysis import analyse, compare_studies, inference, results_csv, results_latex
from mifi.analysis.summary import interquartile_mean
from mifi.spec import ALGORITHMS, StudySpec
from tests.analysis.studies import straight_flight, study_of

PURE = [-10.0, -12.0, -9.0, -11.0, -13.0]
BETTER = [-7.5, -9.0, -7.0, -8.0, -10.5]
NO_BETTER = [-10.5, -11.0, -9.0, -12.0, -12.0]


def verdict(study, name):
    return next(v for v in analyse(study).verdicts if v.hypothesis == name)


def test_gain_and_its_interval_invert_the_paired_t_test():
    study = study_of({("SAC", 0): PURE, ("SAC", 40): NO_BETTER, ("SAC", 60): BETTER})
    unclear, gain = analyse(study).gains
    assert gain.gain == pytest.approx((-8.4 + 11) / 11)
    assert (gain.n, gain.method, gain.comparisons, gain.significant) == (5, "t", 2, True)

    def excess_p(g):  # A gain of g means that the split's reward is (1 − g) × pure HiFi's.
        return stats.ttest_rel(BETTER, (1 - g) * np.array(PURE)).pvalue - 0.05 / 2

    assert gain.low == pytest.approx(optimize.brentq(excess_p, -1, gain.gain))
    assert gain.high == pytest.approx(optimize.brentq(excess_p, gain.gain, 1))
    assert not unclear.significant
    assert (gain.probability_of_improvement, unclear.probability_of_improvement) == (1, 2.5 / 5)


def test_a_gain_uses_only_seeds_that_have_both_results():
    (gain,) = analyse(study_of({("SAC", 0): [-10, -50, None], ("SAC", 60): [-8, None, -1]})).gains
    assert (gain.gain, gain.n, gain.low, gain.significant) == (0.2, 1, None, False)


def test_a_gain_has_no_interval_when_pure_hifi_could_be_zero():
    (gain,) = analyse(study_of({("SAC", 0): [-1, -30, -2], ("SAC", 60): [-1, -2, -3]})).gains
    assert (gain.low, gain.high, gain.significant) == (None, None, False)


def test_the_bootstrap_starts_at_ten_seeds_and_repeats():
    pure, mixed = np.random.default_rng(0).normal([[-10], [-7]], 1, (2, 10)).tolist()
    ten = study_of({("SAC", 0): pure, ("SAC", 60): mixed})
    nine = study_of({("SAC", 0): pure, ("SAC", 60): [*mixed[:9], None]})
    assert (analyse(ten).gains[0].method, analyse(nine).gains[0].method) == ("bootstrap", "t")
    assert analyse(ten) == analyse(replace(ten, runs=ten.runs[::-1]))


def test_the_bootstrap_bound_nears_the_normal_one_with_many_seeds():
    residuals = np.random.default_rng(0).normal(size=(300, 3))
    critical = inference.bootstrap_critical(residuals - residuals.mean(axis=0))
    assert critical == pytest.approx(stats.norm.ppf((1 + 0.95 ** (1 / 3)) / 2), abs=0.12)


@pytest.mark.parametrize("n", range(1, 10))
def test_interquartile_mean(n):
    values = np.random.default_rng(n).normal(size=n).tolist()
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))


def test_holm():
    assert inference.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert inference.holm([0.7, None, 0.02]) == [1, None, 0.06]


def test_table_two_of_the_paper():
    lofi, hifi = np.array([1.71, 2.00, 3.00, 3.71, 4.67]), np.array([1.29, 2.71, 3.86, 4.43, 2.71])
    rho, p = inference.spearman(lofi, hifi)
    assert rho == pytest.approx(0.564, abs=5e-4)
    assert rho == pytest.approx(stats.spearmanr(lofi, hifi).statistic)
    assert p == 44 / 120


def ranked(lofi, hifi, seeds=3):
    columns = {100: lofi, 0: hifi}
    return study_of(
        {
            (algorithm, percent): [-rank] * seeds
            for percent, ranks in columns.items()
            for algorithm, rank in zip(ALGORITHMS, ranks, strict=False)
        }
    )


@pytest.mark.parametrize(
    ("lofi", "hifi", "seeds", "outcome", "p"),
    [
        ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], 3, "supported", 2 / 120),
        ([1, 2, 3, 4, 5], [2, 1, 3, 4, 5], 3, "inconclusive", 10 / 120),
        ([1, 2, 3, 4, 5], [5, 4, 3, 2, 1], 3, "contradicted", 2 / 120),
        ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], 2, "inconclusive", 2 / 120),
        ([1, 2, 3, 4], [1, 2, 3, 4], 3, "inconclusive", 2 / 24),
        ([1, 1, 1, 1, 1], [1, 2, 3, 4, 5], 3, "inconclusive", None),
    ],
)
def test_h4(lofi, hifi, seeds, outcome, p):
    (finding,) = verdict(ranked(lofi, hifi, seeds), "H4").findings
    assert (finding.outcome, finding.p, finding.n) == (outcome, p, seeds)


def test_ranks_are_averaged_over_complete_seeds_with_ties_shared():
    rewards = {
        ("PPO", 100): [-1, -5, -3, -1],
        ("SAC", 100): [-2, -4, -3, None],
        ("PPO", 0): [-9, -9, -9, -1],
        ("SAC", 0): [-1, -1, -10, -2],
    }
    ranks = analyse(study_of(rewards)).ranks
    assert ranks.n == 3
    table = [(row.algorithm, row.lofi_rank, row.hifi_rank) for row in ranks.rows]
    assert table == [("PPO", 1.5, 5 / 3), ("SAC", 1.5, 4 / 3)]


def trends(slopes, splits, seeds=5):
    rng = np.random.default_rng(0)
    return {
        (algorithm, percent): rng.normal(slope * percent - 20, 0.5, seeds).tolist()
        for algorithm, slope in slopes.items()
        for percent in splits
    }


def test_h1_tests_each_algorithms_slopes_with_holms_correction():
    splits = [0, 20, 60, 100]
    rewards = trends({"PPO": -0.1, "SAC": 0.03, "TD3": 0}, splits)
    h1 = verdict(study_of(rewards), "H1")
    for finding, factor in zip(h1.findings, (3, 2, 1), strict=True):
        seeds = np.array([rewards[finding.algorithm, percent] for percent in splits]).T
        slopes = [stats.linregress(splits, seed).slope for seed in seeds]
        assert finding.effect == pytest.approx(10 * np.mean(slopes))
        assert finding.p == pytest.approx(factor * stats.ttest_1samp(slopes, 0).pvalue)
    assert h1.outcome == "inconclusive"
    assert h1.sentence == "Supported for PPO. Contradicted for SAC. Inconclusive for TD3."


@pytest.mark.parametrize(("slope", "outcome"), [(0.1, "supported"), (-0.1, "contradicted")])
def test_h2_is_about_the_size_of_the_dip(slope, outcome):
    dips = trends({"PPO": slope, "SAC": slope}, [0, 20, 40, 80, 100])
    h2 = verdict(study_of(dips, dips), "H2")
    assert h2.outcome == outcome
    assert h2.findings[0].effect == pytest.approx(10 * slope, abs=0.15)
    assert "left out" not in h2.sentence


def test_h3_pairs_the_classes_by_seed():
    dips = {
        ("PPO", 20): [9, 12, 10, 14],
        ("PPO", 60): [11, 14, 8, 12],
        ("SAC", 20): [4, 6, 5, 9],
        ("SAC", 60): [6, 6, 3, 7],
        ("TD3", 20): [2, 9, 4, 5],
        ("TD3", 60): [4, 7, 4, 7],
    }
    (finding,) = verdict(study_of(dips, dips), "H3").findings
    assert (finding.outcome, finding.effect, finding.n) == ("supported", -5.75, 4)
    assert finding.p == pytest.approx(stats.ttest_rel([4, 7, 4, 7], [10, 13, 9, 13]).pvalue)


def test_a_seed_that_lacks_a_split_is_left_out_of_the_slopes():
    rewards = trends({"SAC": -0.1}, [0, 50, 100])
    rewards["SAC", 100][0] = None
    assert verdict(study_of(rewards), "H1").findings[0].n == 4
    rewards["SAC", 100] = [None, None, None, None, -30]
    h1 = verdict(study_of(rewards), "H1")
    assert h1.findings[0].n == 5
    assert "left out" in h1.sentence


def test_h1_says_when_a_falling_slope_hides_a_gain():
    rewards = {("SAC", 0): PURE, ("SAC", 60): BETTER, ("SAC", 100): [-30, -33, -28, -35, -31]}
    h1 = verdict(study_of(rewards), "H1")
    assert h1.outcome == "supported"
    assert "for SAC, a split beats pure HiFi" in h1.sentence


@pytest.mark.parametrize(
    "rewards",
    [
        trends({"PPO": -0.1, "SAC": -0.2}, [0, 20, 60, 100], seeds=2),
        {
            (a, p): [-0.1 * p - 0.3 * seed - 1 for seed in range(5)]
            for a, p in [("SAC", 0), ("SAC", 30)]
        },
        {(a, p): [-0.1] * 12 for a in ALGORITHMS for p in (0, 20, 60, 100)},
    ],
    ids=["two seeds", "slopes equal but for rounding", "all tied"],
)
def test_no_verdict_without_enough_seeds_that_vary(rewards):
    verdicts = analyse(study_of(rewards, rewards)).verdicts
    assert {finding.outcome for v in verdicts for finding in v.findings} == {"inconclusive"}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from(ALGORITHMS), min_size=1, unique=True),
    st.lists(st.sampled_from([0, 12.5, 60, 100]), min_size=1, unique=True),
    st.sampled_from([1, 2, 3, 11]),
    st.lists(st.sampled_from([None, 0.0, -0.1, -7.0, -1e6]), min_size=1),
)
def test_any_gaps_and_ties_give_finite_results(algorithms, splits, seeds, pool):
    rng = np.random.default_rng(0)
    cells = [(algorithm, percent) for algorithm in algorithms for percent in splits]
    values = {cell: [pool[i] for i in rng.integers(len(pool), size=seeds)] for cell in cells}
    study = study_of(values, values)
    with np.errstate(all="raise"):
        text = analyse(study).model_dump_json() + results_csv(study) + results_latex(study)
    assert "nan" not in text.lower()


def test_the_headline_gives_gain_interval_and_savings():
    rewards = {("SAC", 0): PURE, ("SAC", 60): BETTER, ("PPO", 0): PURE, ("PPO", 60): NO_BETTER}
    statistics = analyse(study_of(rewards))
    headline = statistics.headline
    assert headline.title == "SAC with 60% LoFi scores best"
    assert (headline.time_saved_seconds, headline.time_saved_share) == (1800, 0.3)
    assert (headline.hifi_steps_saved, headline.hifi_steps_saved_share) == (1_800_000, 0.6)
    assert "+23.6% (95% interval" in headline.sentence
    assert "1,800,000 HiFi steps and 30.0 min (30%)" in headline.sentence
    # The best of two algorithms is picked, so this interval is wider than SAC's own.
    assert headline.gain.low < statistics.gains[1].low


@pytest.mark.parametrize(
    ("rewards", "title", "words"),
    [
        ({0: BETTER, 60: PURE}, "SAC with pure HiFi scores best", "60% LoFi, scores 31.0% lower"),
        ({20: PURE, 60: BETTER}, "SAC with 60% LoFi scores best", "no 0% LoFi split"),
        ({0: [None], 60: [-5]}, "SAC with 60% LoFi scores best", "no pure HiFi result"),
        ({0: PURE[:2], 60: BETTER[:2]}, "SAC with 60% LoFi scores best", "2 paired seeds cannot"),
        ({0: PURE, 60: NO_BETTER}, "SAC with 60% LoFi scores best", "chance could explain"),
        (
            {0: PURE, 60: [-1, None]},
            "SAC with pure HiFi scores best among the cells with at least 3 seeds",
            "1 paired seed",
        ),
    ],
)
def test_the_headline_says_what_it_cannot_tell(rewards, title, words):
    headline = analyse(study_of({("SAC", p): values for p, values in rewards.items()})).headline
    assert headline.title == title
    assert words in headline.sentence


def test_unfinished_and_failed_runs_are_told_apart():
    study = study_of({("SAC", 0): [None, None, None]})
    statistics = analyse(
        replace(study, runs=[replace(study.runs[0], active=True), *study.runs[1:]])
    )
    assert (statistics.headline, statistics.partial, statistics.evaluated_runs) == (None, True, 0)
    assert "1 of 3 runs still to finish" in statistics.notes[0]
    assert "2 failed runs left out" in statistics.notes[1]


def test_a_comparison_flags_what_makes_studies_incomparable():
    rewards = {("SAC", 0): PURE, ("SAC", 60): BETTER}
    other = StudySpec(
        name="Other",
        n_envs=8,
        total_steps=1_200_000,
        task={"spawn": "inside"},
        hyperparameters={"SAC": {"batch_size": 512}, "PPO": {"n_steps": 64}},
    )
    comparison = compare_studies([study_of(rewards), study_of(rewards, spec=other)])
    assert [study.name for study in comparison.studies] == ["Untitled study", "Other"]
    assert {d.field: (d.values, bool(d.caution)) for d in comparison.differences} == {
        "total_steps": (["3000000", "1200000"], True),
        "n_envs": (["1", "8"], True),
        "task.spawn": (["boundary", "inside"], True),
        "hyperparameters.SAC.batch_size": (["256", "512"], False),
    }


def test_a_remembered_result_follows_an_array_that_is_changed_in_place():
    values = np.array([[3.0, 1.0], [2.0, 4.0]])
    assert inference.ranks(values).tolist() == [[1, 2], [2, 1]]
    assert inference.ranks(values.ravel()).tolist() == [2, 4, 3, 1]
    values[1, 0] = 5
    assert inference.ranks(values).tolist() == [[2, 2], [1, 1]]
    with pytest.raises(ValueError, match="read-only"):
        inference.ranks(values)[0] = 0


@pytest.mark.parametrize("algorithms", [6, 9])
def test_more_than_five_algorithms_can_rank_alike(algorithms):
    rewards = {(f"Own{n}", split): [-n] * 3 for n in range(algorithms) for split in (0, 100)}
    found = verdict(replace(study_of(rewards), spec=None), "H4")
    assert found.outcome == "supported"
    assert "no ranking can reach" not in found.sentence


def test_the_orders_of_many_algorithms_are_sampled():
    first, second = np.arange(20.0), np.random.default_rng(3).permutation(20).astype(float)
    rho, p = inference.spearman(first, second)
    assert (rho, p) == pytest.approx(tuple(stats.spearmanr(first, second)), abs=0.01)


def test_a_reward_that_is_not_a_number_does_not_make_its_cell_weak():
    study = study_of({("SAC", 0): [-5.0, -6.0, np.nan]})
    study = replace(study, baselines={"base": {"straight": straight_flight(-26.7)}})
    assert list(study.beats_baseline.values()) == [True]
