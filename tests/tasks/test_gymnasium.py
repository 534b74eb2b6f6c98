import os

import gymnasium
import numpy as np
import pytest

from mifi.core.streams import Starts, Stream
from mifi.spec import SpecError, open_spec, parse_spec, read_text
from mifi.spec.checking import check_spec
from tests.tasks.studies import (
    constant,
    gymnasium_task,
    learnt_reward,
    refusal,
    scores,
    simulator,
    study,
    trained,
)

WALK = simulator("GlobalWalk-v0")


def test_an_episode_is_the_one_that_gymnasium_plays():
    wrappers = [{"name": "FrameStackObservation", "parameters": {"stack_size": 2}}]
    task, seen = gymnasium_task(wrappers=wrappers), []

    def push(observations):
        seen.append(observations[0].copy())
        return np.array([[5]], np.float32)

    (reward,) = scores(task, simulator("Pendulum-v1", g=4), push, episodes=1)["reward"]

    stock = gymnasium.wrappers.FrameStackObservation(gymnasium.make("Pendulum-v1", g=4), 2)
    (key,) = Starts(Stream.EVALUATION, np.array([0]), np.array([0])).random_seeds()
    first, _ = stock.reset(seed=key % 2**29 * 4 + 2)
    steps = [stock.step(np.array([2], np.float32)) for _ in range(200)]
    np.testing.assert_array_equal(seen, [first.ravel(), *(step[0].ravel() for step in steps[:-1])])
    assert reward == pytest.approx(sum(step[1] for step in steps))


def test_metrics_are_reduced_over_the_steps_that_give_them():
    metrics = [
        {"name": how, "key": "Steps", "over_steps": how} for how in ("sum", "mean", "min", "max")
    ]
    task = gymnasium_task(metrics=["Steps", "fell", *metrics])
    found = scores(task, WALK, constant(-0.17), episodes=12)
    steps = found["Steps"]
    np.testing.assert_array_equal(found["sum"], steps * (steps + 1) / 2)
    np.testing.assert_array_equal(found["mean"], (steps + 1) / 2)
    np.testing.assert_array_equal([found["min"], found["max"]], [0 * steps + 1, steps])
    assert (found["fell"][steps < 12] == 1).all()
    assert 0 < np.isnan(found["fell"]).sum() < 12


@pytest.mark.parametrize(
    ("settings", "parameters", "steps"),
    [({}, {}, 10_000), ({"max_episode_steps": 7}, {}, 7), ({}, {"max_episode_steps": 4}, 4)],
)
def test_an_endless_environment_gets_a_time_limit(settings, parameters, steps):
    task = gymnasium_task(shared_process=True, **settings)
    assert scores(task, simulator("Faulty-v0", **parameters), constant(0), 1)["reward"] == steps


@pytest.mark.parametrize("name", ["Tax", "workshop:Tax"])
def test_a_plugins_wrapper_takes_parameters(name):
    wrapper = {"name": name, "parameters": {"perStep": 0.25}}
    task = gymnasium_task(wrappers=[wrapper], max_episode_steps=8)
    assert scores(task, simulator("workshop:Faulty-v0"), constant(0), 1)["reward"] == 6


def test_what_a_wrappers_space_samples_follows_the_episodes_seed():
    bins = {"name": "DiscretizeAction", "parameters": {"bins": 5}}
    repeat = {"name": "RepeatAction", "parameters": {"num_repeats": 2}}
    task = gymnasium_task(wrappers=[bins, "Slippery", repeat], max_episode_steps=20)
    first, again = (scores(task, simulator("Pendulum-v1"), constant(0))["reward"] for _ in range(2))
    np.testing.assert_array_equal(first, again)


def test_a_rescaling_wrapper_takes_a_bound_for_each_number():
    wrappers = [
        {"name": "RescaleObservation", "parameters": {"min_obs": [0, 0, -1], "max_obs": [1, 2, 1]}},
        {"name": "RescaleAction", "parameters": {"min_action": [0], "max_action": [0.5]}},
    ]
    spaces = gymnasium_task(wrappers=wrappers).spaces(simulator("Pendulum-v1"))
    assert spaces.observation == gymnasium.spaces.Box(np.float32([0, 0, -1]), np.float32([1, 2, 1]))
    assert spaces.action == gymnasium.spaces.Box(0, 0.5, (1,))


def test_only_other_peoples_environments_get_processes():
    def pids(**settings):
        return set(scores(gymnasium_task(metrics="pid", **settings), WALK, constant(0))["pid"])

    assert len(pids() - {os.getpid()}) == 2
    assert pids(shared_process=True) == {os.getpid()}
    for name, most in [("Pendulum-v1", None), ("mifi/SectorLoFi-v0", None), ("Faulty-v0", 64)]:
        assert gymnasium_task().inspect(simulator(name), False).most_environments == most


def test_environments_leave_the_callers_generators_alone():
    np.random.seed(1)
    scores(gymnasium_task(shared_process=True), WALK, constant(0))
    assert np.random.random() == np.random.RandomState(1).random()


@pytest.mark.parametrize("by", ["a fixed generator", "a list"])
def test_a_judge_whose_copies_repeat_each_other_is_refused(by):
    field, message = refusal(study(simulator("Lottery-v0", by=by)))
    assert (field, "ignores the seed" in message) == ("high_fidelity", True)


@pytest.mark.parametrize("by", ["the seed", "no chance", "entropy"])
def test_a_judge_may_be_seeded_or_fixed_or_unrepeatable(by):
    assert check_spec(study(simulator("Lottery-v0", by=by))).descriptions.keys() == {"base"}


def faulty(**parameters):
    return {"name": "Faulty-v0", "parameters": parameters}


@pytest.mark.parametrize(
    ("high", "task", "fields", "field", "reason"),
    [
        ("Pendulum-v9", {}, {}, "high_fidelity", "did you mean Pendulum-v1?"),
        ("Mine-v0", {}, {}, "high_fidelity", "MIFI_PLUGINS"),
        ({"name": "Pendulum-v1", "parameters": {"G": 4}}, {}, {}, "high_fidelity", "argument 'G'"),
        ("Blackjack-v1", {}, {}, "high_fidelity", "a wrapper can flatten it"),
        ("CartPole-v1", {}, {"algorithms": "SAC"}, "algorithms", "SAC needs continuous actions"),
        ("CartPole-v1", {"wrappers": "RecordVideo"}, {}, "task.wrappers", "FlattenObservation"),
        ("CartPole-v1", {"wrappers": "NormalizeReward"}, {}, "task.wrappers", "running stat"),
        ("CartPole-v1", {"wrappers": "Faulty"}, {}, "task.wrappers", "neither a plug-in's"),
        ("GlobalWalk-v0", {"metrics": "steps"}, {}, "task.metrics", "gave are Steps, fell, mood"),
        ("GlobalWalk-v0", {"metrics": "mood"}, {}, "high_fidelity", "should be one number"),
        ("Faulty-v0", {}, {"n_envs": 65}, "n_envs", "at most 64"),
        ("Faulty-v0", {}, {"low_fidelity": faulty(size=2)}, "low_fidelity", "observation space"),
        ("Faulty-v0", {}, {"low_fidelity": faulty(reach=2)}, "low_fidelity", "action space"),
        (
            "Faulty-v0",
            {},
            {"variants": {"odd": {"high_fidelity": {"parameters": {"fault": "raise"}}}}},
            "variants.odd.high_fidelity",
            'Faulty-v0(fault="raise") failed in step with KeyError',
        ),
    ],
)
def test_a_mistake_names_its_field(high, task, fields, field, reason):
    found = refusal(study(high, {"max_episode_steps": 12} | task, **fields))
    assert found[0] == field
    assert reason in found[1]


@pytest.mark.parametrize(
    ("high", "task", "field"),
    [
        ({"name": "Pendulum-v1", "parameters": {"render_mode": "human"}}, {}, "high_fidelity"),
        ("Pendulum-v1", {"metrics": ["reward"]}, "task.metrics.name"),
        ("Pendulum-v1", {"metrics": ["a", "a"]}, "task.metrics"),
        ("Pendulum-v1", {"metrics": [{"name": "a", "over": "sum"}]}, "task.metrics.over"),
        ({"name": "Pendulum-v1", "parameters": {"g": float("nan")}}, {}, "high_fidelity.param"),
    ],
)
def test_what_needs_no_environment_is_refused_at_once(high, task, field):
    with pytest.raises(SpecError, match=f"^{field}"):
        study(high, task)


def test_variants_of_other_environments_train_apart():
    variants = {"strong": {"high_fidelity": faulty(reach=2)}, "same": {"low_fidelity": faulty()}}
    checked = check_spec(study("Faulty-v0", {"max_episode_steps": 5}, variants=variants))
    spec = open_spec(checked.spec, checked.descriptions)
    assert [spec.learner_owner("PPO", name) for name in variants] == ["strong", "base"]


def test_ppo_learns_cartpole():
    text = """
        task: {name: gymnasium}
        high_fidelity: CartPole-v1
        algorithms: PPO
        seeds: 0
        total_steps: 12000
        n_envs: 8
        hyperparameters:
          PPO: {n_steps: 50, batch_size: 200, learning_rate: 3e-3, policy_kwargs: {net_arch: [32]}}
    """
    spec = parse_spec(read_text(text))
    (run,) = trained(spec).trained.values()
    assert learnt_reward(spec, run.weights) > 150  # at random it is 22
