from collections import Counter

import pytest

from mifi.spec import SpecError, open_spec, parse_spec, read_text, write_text
from mifi.spec.cohorts import plan_cohorts
from mifi.spec.lineage import lineage, rounds_trained, trained_steps

ABLATION = parse_spec({"preset": "ablation"}, ["seeds=1"])


def test_a_variant_is_the_study_with_its_changes():
    spec = parse_spec(
        read_text(
            """
            algorithms: [PPO, SAC]
            hyperparameters: {SAC: {tau: 0.1}}
            variants:
              Big Batch: {Algorithms: sac, hyperparameters: {sac: {batch_size: 1e3}}}
              inside: {task: {spawn: Inside}}
            """
        )
    )
    assert spec.variants == {
        "big batch": {"algorithms": ["SAC"], "hyperparameters": {"SAC": {"batch_size": 1000}}},
        "inside": {"task": {"spawn": "inside"}},
    }
    settings = spec.variant("big batch").hyperparameters.SAC
    assert (settings.tau, settings.batch_size) == (0.1, 1000)
    assert spec.variant("base").hyperparameters.SAC.batch_size == 256
    assert Counter(run.variant for run in spec.runs()) == {
        "base": 84,
        "big batch": 42,
        "inside": 84,
    }
    assert [spec.task_owner(name) for name in spec.variant_names] == ["base", "base", "inside"]
    assert open_spec(spec.model_dump(mode="json")) == spec
    assert parse_spec(read_text(write_text(spec.essentials()))) == spec


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"base": {}}, "variants: `base` is the study itself"),
        ({"a": {}, "A": {}}, "a is given twice"),
        ({" ": {}}, "a name should be one line"),
        ({"x" * 41: {}}, "at most 40 characters"),
        ({True: {}}, "put it in quotes"),
        ({str(n): {} for n in range(21)}, "over the limit of 20"),
        (["flushed"], "should be names with changes"),
        ({"a": None}, "variants.a: should be the keys that it changes"),
        ({"a": {"seeds": [1]}}, "variants.a.seeds: is the same for all variants"),
        ({"a": {"keep_bufer": False}}, "variants.a.keep_bufer: unknown key; did you mean keep_buf"),
        ({"a": {"algorithms": ["TD3"]}}, "variants.a.algorithms: can only narrow .* lack TD3"),
        ({"a": {"schedule": "blend"}}, "variants.a.n_envs: blend"),
        ({"a": {"hyperparameters": {"SAC": {"tau": 2}}}}, "variants.a.hyperparameters.SAC.tau"),
    ],
)
def test_a_bad_variant_is_refused_by_name(variants, message):
    with pytest.raises(SpecError, match=message):
        parse_spec({"algorithms": ["SAC"], "variants": variants})


def test_variants_count_towards_the_limit_on_runs():
    with pytest.raises(SpecError, match="6,000 runs are over the limit"):
        parse_spec({"seeds": list(range(100)), "variants": {"again": {}}})


def test_a_presets_variants_are_changed_by_path_and_replaced_whole():
    def names(values, *settings):
        return list(parse_spec({"preset": "ablation", **values}, settings).variants)

    assert names({}, "variants.flushed.n_envs=50") == list(ABLATION.variants)
    assert names({}, "variants={}") == names({"variants": None}) == []
    assert names({"variants": {"mine": {"n_envs": 50}}}) == ["mine"]
    assert names({}, "algorithms=sac") == ["flushed", "no-entropy"]


def test_a_presets_variant_that_is_changed_by_name_is_never_dropped():
    """Or what is left would be a variant called `blend` that does not blend."""
    settings = ["algorithms=SAC", "variants.blend.algorithms=SAC"]
    spec = parse_spec({"preset": "ablation"}, settings)
    assert list(spec.variants) == ["flushed", "no-entropy", "blend"]
    assert spec.variants["blend"] == {"algorithms": ["SAC"], "schedule": "blend"}
    with pytest.raises(SpecError, match=r"variants\.blend\.algorithms: .* lack PPO"):
        parse_spec({"preset": "ablation"}, ["algorithms=SAC", "variants.blend.n_envs=10"])


def test_an_emptied_variant_is_not_silently_kept():
    with pytest.raises(SpecError, match=r"variants\.blend: has no value; to leave it out"):
        parse_spec({"preset": "ablation"}, ["variants.blend="])


def test_a_presets_buffer_follows_each_variants_budget_unless_stated():
    def buffers(*settings):
        spec = parse_spec({"preset": "fast", "variants": {"long": {"total_steps": 3e6}}}, settings)
        return [spec.variant(name).hyperparameters.SAC.buffer_size for name in spec.variant_names]

    assert buffers() == [500_000, 1_000_000]
    assert buffers("hyperparameters.SAC.buffer_size=7") == [7, 7]


def test_variants_share_what_they_have_in_common():
    cohorts = plan_cohorts(ABLATION, ABLATION.runs(), 1, 2**33, gpu=False)
    budgets = {
        tuple(dict.fromkeys(run.variant for run in cohort)): {
            simulator: steps / ABLATION.budget_steps
            for simulator, steps in trained_steps(ABLATION, cohort).items()
        }
        for cohort in cohorts
    }
    assert budgets == {
        ("base", "flushed"): {"lofi": 0.6, "twin": 1.8},
        ("no-entropy",): {"lofi": 0.6, "twin": 1.4},
        # The gradual schedules leave the trunk at 20%, and spend the other 40% on their own.
        ("base", "interleave", "blend"): {"lofi": 1.4, "twin": 2.2},
    }
    for cohort in cohorts:
        rounds = rounds_trained(ABLATION, dict.fromkeys(cohort, ABLATION.rounds))
        assert rounds * ABLATION.round_steps == sum(trained_steps(ABLATION, cohort).values())


@pytest.mark.parametrize("workers", [5, 8, 9, 50])
def test_runs_that_never_differ_stay_in_one_cohort(workers):
    """Apart, they would be trained twice, and rounding would show as an effect of the variant."""
    cohorts = plan_cohorts(ABLATION, ABLATION.runs(), workers, 2**33, gpu=False)
    trainings = [{lineage(ABLATION, run).branch for run in cohort} for cohort in cohorts]
    assert sum(map(len, trainings)) == len(set().union(*trainings)) == 9
    assert len(cohorts) == min(workers, 9)


def test_a_seed_with_many_runs_is_planned_without_trying_every_cut(monkeypatch):
    variants = {name: {"schedule": name} for name in ("interleave", "blend")}
    grid = {"algorithms": "SAC", "seeds": 1, "n_envs": 2, "lofi_percent": list(range(101))}
    spec, weighed = parse_spec(grid | {"variants": variants}), []

    def weighing(study, runs):
        weighed.extend(runs)
        return trained_steps(study, runs)

    monkeypatch.setattr("mifi.spec.cohorts.trained_steps", weighing)
    assert len(plan_cohorts(spec, spec.runs(), 2, 2**33, gpu=False)) > 4
    assert len(weighed) < 100 * len(spec.runs())
