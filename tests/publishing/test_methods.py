"""A methods paragraph says what the spec made the runs do, and nothing that they did not."""

from dataclasses import replace

import pytest

from mifi.analysis.inputs import UNKNOWN_SPLIT
from mifi.analysis.models import HeadStart
from mifi.analysis.paper.methods import curriculum_methods, logged_methods
from mifi.spec import BASE_VARIANT, StudySpec
from mifi.studies.hierarchy.methods import hierarchy_methods
from mifi.studies.hierarchy.spec import HierarchySpec
from mifi.studies.hierarchy.summary import HierarchyResults
from mifi.studies.search.analysis import TrialResult
from mifi.studies.search.methods import search_methods
from mifi.studies.search.spec import SearchSpec
from tests.analysis.studies import study_of

LADDER = {"low_fidelity": ["lofi", "twin"]}
WINDY = {"name": "bluesky", "parameters": {"wind_kt": 50}}
FALLING = {"hyperparameters": {"SAC": {"learning_rate": "lin_1e-3"}}}


def study_with(settings):
    spec = StudySpec(**{"algorithms": ["SAC"], "lofi_percent": [0, 50], "seeds": [1]} | settings)
    cells = {(run.algorithm, run.lofi_percent, run.variant): [1.0] for run in spec.runs()}
    return study_of(cells, spec=spec)


def methods_of(study):
    return " ".join(curriculum_methods(study))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "switched once to HiFi. Replay buffers were kept"),
        ({"keep_buffer": False}, "buffers were emptied"),
        ({"seeds": [3, 4, 5]}, "3 seeds (3 to 5)"),
        ({"n_envs": 8}, "8 environments"),
        ({"eval_episodes": 77}, "in BlueSky on the same 77 episodes"),
        ({"final_policy": "best"}, "The best policy"),
        ({"schedule": "adaptive", "patience": 3}, "after 3 validations"),
        ({"schedule": "on_conflict", "lofi_percent": [100]}, "within 6 NM"),
        ({"hifi_batch_share": 0.25}, "At least 25% of a replay batch"),
        (FALLING | {"restart_decay": True}, "began again"),
        (LADDER, "took equal parts of"),
        (LADDER | {"rung_percent": [70, 30]}, "took 70% and 30% of"),
        ({"engine": "sb3"}, "SAC ran in Stable-Baselines3"),
        ({"hyperparameters": {"SAC": {"gamma": 0.9}}}, "gamma 0.9,"),
        ({"task": {"episode_steps": 20}}, "episode_steps 20"),
        ({"variants": {"flushed": {"keep_buffer": False}}}, "flushed (keep_buffer"),
        ({}, "policy_kwargs.net_arch [256, 256]"),
        (LADDER | {"schedule": "adaptive"}, "were allowed equal parts"),
        ({"schedule": "adaptive", "watched_episodes": 7}, "that it watched was 7."),
        ({"schedule": "on_conflict"}, "own aircraft counted. After its LoFi share, a run flew"),
        ({"eval_every": 5000, "n_envs": 100}, "about every 15,000 steps and at the end"),
        ({"extended_at": [2_400_000]}, "Replay buffers then began empty"),
        ({"extended_at": [2_400_000]}, "each tenth of the first budget and of each extension"),
        (LADDER | {"extended_at": [2_400_000]}, "LoFi steps before any extension"),
        ({"variants": {"v": {"total_steps": 6_000_000}}}, "3,000,000 to 6,000,000 steps"),
        ({"variants": {"v": {"high_fidelity": WINDY}}}, "in BlueSky or BlueSky(wind_kt=50) on"),
        ({"variants": {"v": {"task": {"episode_steps": 20}}}}, "episodes for each task"),
        ({"variants": {"v": {"schedule": "on_conflict"}}}, "In v, during a run's LoFi share"),
        ({"variants": {"v": {}}}, "v (no change)"),
        (
            {"algorithms": ["PPO", "SAC"], "variants": {"v": {"algorithms": "SAC", "n_envs": 2}}},
            "v (only SAC, n_envs 2)",
        ),
        (
            {
                "lofi_percent": [0],
                "schedule": "interleave",
                "variants": {"v": {"lofi_percent": 50}},
            },
            "In v, each episode's simulator was drawn",
        ),
    ],
)
def test_it_states_a_setting(settings, words):
    assert words in methods_of(study_with(settings))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lofi_percent": [0, 100]}, "switch"),
        ({"lofi_percent": [0]}, "LoFi"),
        ({"schedule": "interleave"}, "at the switch"),
        ({"algorithms": ["PPO"]}, "Replay buffers"),
        ({"eval_every": 0}, "validated"),
        ({}, "intervals"),
        ({}, "deviations"),
    ],
)
def test_it_leaves_out_what_no_run_did(settings, words):
    assert words not in methods_of(study_with(settings))


def test_it_states_the_training_that_went_into_the_first_weights():
    start = HeadStart(run_id=1, name="a run", exists=True, steps=12_000, hifi_steps=0)
    study = replace(study_with({"init_from": 1}), head_starts={BASE_VARIANT: start})
    assert "(a run), which took 12,000 steps" in methods_of(study)


def test_it_states_the_intervals_that_several_seeds_give():
    spec = StudySpec(algorithms=["SAC"], lofi_percent=[0, 50], seeds=[0, 1, 2])
    study = study_of({("SAC", 0): [-10, -10.1, -10.2], ("SAC", 50): [-9, -9.3, -9.1]}, spec=spec)
    assert "standard deviations across seeds" in methods_of(study)
    assert "with 95% intervals" in methods_of(study)


def test_it_gives_no_split_to_the_logs_that_state_none():
    known, other = (study := study_with({})).runs
    unknown = replace(other, key=other.key._replace(lofi_percent=UNKNOWN_SPLIT))
    logs = replace(study, spec=None, runs=[known, unknown])
    assert "The 1 run of known split spent 0%" in " ".join(logged_methods(logs, ["Monitor"]))


@pytest.mark.parametrize("mode", ["hierarchy", "hifi_only"])
def test_only_a_hierarchy_is_evaluated_under_noise(mode):
    study = HierarchyResults(HierarchySpec(modes=[mode], noise_offsets=[1]), [])
    assert ("N(0, 1)" in " ".join(hierarchy_methods(study))) == (mode == "hierarchy")


def test_a_search_states_a_best_value_that_is_null():
    spec = SearchSpec(space={"action_noise": [None, 0.1]})
    trial = TrialResult(
        number=1,
        state="finished",
        run_ids=[1],
        hyperparameters={"action_noise": None},
        validation_reward=-1,
        metrics={},
        failure=None,
    )
    methods = " ".join(search_methods(spec, [trial]))
    assert "action_noise (null or 0.1)" in methods
    assert "scored best, with action_noise null." in methods


def test_a_search_states_the_settings_that_it_held_fixed():
    fixed = {"SAC": {"gamma": 0.9, "policy_kwargs": {"activation_fn": "tanh"}}}
    space = {"tau": [0.1, 0.2], "policy_kwargs.net_arch": [[8], [16]]}
    spec = SearchSpec(algorithm="SAC", space=space, hyperparameters=fixed)
    (sentence,) = (each for each in search_methods(spec, []) if each.startswith("Every trial had"))
    assert "gamma 0.9," in sentence
    assert "policy_kwargs.activation_fn tanh" in sentence
    assert "tau" not in sentence
    assert "net_arch" not in sentence


def flown(study, *level_steps):
    """Its last run has taken these steps in LoFi and in HiFi."""
    *others, run = study.runs
    uses = zip(run.course.record.usage, level_steps, strict=True)
    record = replace(run.course.record, usage=tuple(replace(u, steps=n) for u, n in uses))
    return replace(study, runs=[*others, replace(run, course=replace(run.course, record=record))])


def test_it_counts_the_runs_that_never_began():
    study = study_with({})
    assert "not begun" not in methods_of(study)
    assert "environment each. That leaves out 1 run that had not begun." in methods_of(
        flown(study, 0, 0)
    )


def test_it_states_the_lofi_steps_that_open_episodes_added_to_a_split():
    study = study_with({"total_steps": 18_000})
    assert "under way" not in methods_of(study)
    assert "up to 900 more steps in LoFi" in methods_of(flown(study, 9900, 8100))
