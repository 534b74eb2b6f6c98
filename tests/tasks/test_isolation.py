"""What an environment holds or draws outside its episodes, and so could carry into a result."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TransformReward

from mifi.spec.checking import check_spec
from tests.tasks.studies import constant, gymnasium_task, refusal, scores, simulator, study, trained

SHARED = {"shared_process": True, "max_episode_steps": 4}


class Drawing(gymnasium.Env):
    """Pays what torch gives it, `at` one time or another. All copies have the same spaces."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (1,))

    def __init__(self, at=None):
        self._at, self._pay = at, 0.0
        self._draw("making")

    def reset(self, seed=None, options=None):
        self._draw("reset")
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._draw("step")
        return np.zeros(1, np.float32), self._pay + action[0], False, False, {}

    def _draw(self, now):
        if now == self._at:
            self._pay = torch.rand(()).item()


@pytest.fixture
def register(monkeypatch):
    def register(spec):
        monkeypatch.setitem(gymnasium.registry, "Own-v0", replace(spec, id="Own-v0"))

    register(EnvSpec("Own-v0", Drawing))
    return register


def pendulum_in(wrapper, **parameters):
    wrapped = wrapper(gymnasium.make("Pendulum-v1"), **parameters)
    return replace(wrapped.spec, max_episode_steps=4)


@pytest.mark.parametrize("at", ["making", "reset", "step"])
def test_what_an_environment_draws_from_torch_follows_its_episode(at, register):
    found = []
    for seed, episodes in [(1, 2), (2, 3)]:
        before = torch.manual_seed(seed).get_state()
        task, own = gymnasium_task(**SHARED), simulator("Own-v0", at=at)
        found.append(scores(task, own, constant(0), episodes)["reward"][:2].tolist())
        assert torch.get_rng_state().equal(before)
    assert found[0] == found[1]
    assert len(set(found[0])) == (1 if at == "making" else 2)


def test_a_wrapper_in_the_registry_has_its_own_generators(register):
    register(pendulum_in(TransformReward, func=lambda _: np.random.random()))
    first, again = (scores(gymnasium_task(), simulator("Own-v0"), constant(0)) for _ in range(2))
    assert first["reward"].tolist() == again["reward"].tolist()


def test_an_environments_reset_leaves_the_learners_random_actions_alone(register):
    small = {"learning_starts": 199, "batch_size": 2, "policy_kwargs": {"net_arch": [4]}}
    fields = {"algorithms": "DDPG", "engine": "sb3", "seeds": 1, "total_steps": 200}
    fields |= {"hyperparameters": {"DDPG": small}, "validation_episodes": 1}
    task = SHARED | {"max_episode_steps": 30}
    plain, validated = (
        trained(study("Own-v0", task, **fields, eval_every=every)).rounds[0][-1].reward.tolist()
        for every in (0, 100)
    )
    assert plain == validated


def normalised(wrapper, frozen=False):
    env = wrapper(Drawing())
    env.update_running_mean = not frozen
    return TransformReward(env, float)


@pytest.mark.parametrize("wrapper", [NormalizeObservation, NormalizeReward])
@pytest.mark.parametrize("by", ["the registry", "the entry point"])
def test_running_statistics_are_refused_wherever_they_are_added(wrapper, by, register):
    own = EnvSpec("Own-v0", partial(normalised, wrapper))
    register(pendulum_in(wrapper) if by == "the registry" else own)
    field, message = refusal(study("Own-v0", SHARED))
    assert field == "high_fidelity"
    assert f"{wrapper.__name__}, which keeps running statistics" in message


def test_frozen_statistics_are_taken(register):
    register(EnvSpec("Own-v0", partial(normalised, NormalizeObservation, frozen=True)))
    assert check_spec(study("Own-v0", SHARED)).descriptions.keys() == {"base"}


def test_the_check_refuses_what_the_network_cannot_take(register, monkeypatch):
    monkeypatch.setattr(Drawing, "observation_space", Box(0, 255, (1, 1, 1), np.uint8))
    flat = SHARED | {"wrappers": ["FlattenObservation"]}
    field, message = refusal(study("Own-v0", SHARED))
    assert (field, "under 36 pixels" in message) == ("task.wrappers", True)
    variants = {"raw": {"task": {"wrappers": []}}}
    assert refusal(study("Own-v0", flat, variants=variants))[0] == "variants.raw.task.wrappers"
