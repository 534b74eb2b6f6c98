import numpy as np
import pytest

from mifi.core.episodes import SimulatorError
from mifi.spec.tasks import read_task
from tests.support.plugins import require_package
from tests.tasks.studies import (
    begin,
    constant,
    learnt_reward,
    refusal,
    scores,
    simulator,
    study,
    trained,
)


@pytest.fixture(autouse=True)
def library():
    require_package("mpe2")


def task(**settings):
    return read_task({"name": "pettingzoo", **settings})


def story(opened, action):
    """For each step of an episode, a letter for each place."""
    (rows, observations), told, outcome = begin(opened, [0]), [], None
    while not (outcome and outcome.ended is not None and outcome.ended[0]):
        before = opened.alive[0].copy()
        outcome = opened.step(rows, opened.ask(constant(action), observations))
        flags = [False if flag is None else flag[0] for flag in outcome[2:4]]
        cases = [flags[0] & before, flags[1] & before, opened.alive[0] & ~before, before]
        told.append("".join(np.select(cases, list("X/+-"), " ")))
    return told


def test_agents_come_and_go():
    with task().open(simulator("relay"), 1) as opened:
        assert story(opened, 1) == ["-  ", "-+ ", "X- ", "+- ", "-X ", "-  ", "X  "]
        assert story(opened, 0)[:4] == ["-  ", "-+ ", "-- ", "/-+"]
    with task(max_episode_steps=4).open(simulator("relay:parallel_env"), 1) as opened:
        assert story(opened, 1) == ["-  ", "-+ ", "X- ", " / "]


def test_rewards_and_metrics_are_means_over_the_agents():
    found = scores(task(metrics="number", wrappers="Doubled"), simulator("relay"), constant(1), 1)
    assert (found["reward"], found["number"]) == (6, 1)


def test_the_step_in_which_an_agent_joins_counts_for_it():
    paid = task(metrics=[{"name": "wage", "over_steps": "sum"}], wrappers="Paid")
    found = scores(paid, simulator("relay"), constant(1))
    wage = 10 * (3 + 4 + 4) / 3  # three strides each, and two of the runners join
    assert found["wage"] == pytest.approx(wage)
    assert found["reward"] == pytest.approx(wage + 3)


def test_what_an_agents_space_samples_follows_the_episodes_seed():
    slippery = task(wrappers=["Slippery", "Doubled"], shared_process=True)
    first, again = (scores(slippery, simulator("relay"), constant(0), 20) for _ in range(2))
    np.testing.assert_array_equal(first["reward"], again["reward"])
    assert len(set(first["reward"])) > 1


def test_one_agent_is_enough():
    assert scores(task(), simulator("relay", runners=1), constant(1), 1)["reward"] == 3


def test_too_many_agents_name_the_setting():
    with pytest.raises(SimulatorError, match=r"^relay .* raise task\.max_agents"):
        scores(task(max_agents=2), simulator("relay"), constant(0))


@pytest.mark.parametrize(
    ("high", "fields", "field", "reason"),
    [
        ("mpe/simple_sprd_v4", {}, "high_fidelity", "did you mean mpe/simple_spread-v4?"),
        ("mpe/simple_adversary_v3", {}, "high_fidelity", "cannot share a policy: agent_0 has"),
        ("pettingzoo.sisl.pursuit_v6:parallel_env", {}, "high_fidelity", "imports nothing"),
        ({"name": "relay", "parameters": {"listed": False}}, {}, "high_fidelity", "max_agents"),
        ("relay", {"engine": "sb3"}, "engine", "needs the cohort engine"),
    ],
)
def test_a_mistake_names_its_field(high, fields, field, reason):
    found = refusal(study(high, {"name": "pettingzoo", "shared_process": True}, **fields))
    assert found[0] == field
    assert reason in found[1]


def small_study(high_fidelity, steps, **settings):
    settings = {"name": "pettingzoo", **settings}
    ppo = {
        "n_steps": 25,
        "batch_size": 100,
        "learning_rate": 5e-3,
        "gamma": 0.5,
        "policy_kwargs": {"net_arch": [16]},
    }
    fields = {"seeds": 0, "total_steps": steps, "n_envs": 4, "hyperparameters": {"PPO": ppo}}
    return study(high_fidelity, settings, **fields)


def test_a_shared_policy_learns_from_agents_that_come_and_go():
    rewards = [
        report.reward.mean()
        for report in trained(small_study("relay", 1200, shared_process=True)).rounds[0]
    ]
    assert rewards[-1] > 2.85  # of 3, where chance earns 1.94


def test_an_environment_of_mpe2_trains():
    spec = small_study({"name": "mpe/simple_spread_v4", "parameters": {"N": 2}}, 800)
    results = trained(spec)
    assert sum(len(report.reward) for report in results.rounds[0]) == 800 / 25
    assert -60 < learnt_reward(spec, results.trained[0].weights, 4) < 0
