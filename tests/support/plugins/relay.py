"""A user's PettingZoo environment, whose agents come and go."""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper


class Relay(ParallelEnv):
    """A runner starts every second step, and is done after three strides or four steps."""

    metadata: ClassVar = {"name": "relay"}

    def __init__(self, runners=3, listed=True):
        self._runners = runners
        if listed:
            self.possible_agents = [f"runner_{number}" for number in range(runners)]

    def observation_space(self, agent):
        return Box(0, 10, (3,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self._weather = np.random.default_rng(seed).random()
        self._steps, self._state, self.agents = 0, {"runner_0": [0, 0]}, ["runner_0"]
        return self._observe(self.agents), {"runner_0": {}}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self._steps += 1
        for agent, action in actions.items():
            self._state[agent] = np.add(self._state[agent], [action, 1])
        seen = list(self.agents)
        if self._steps % 2 == 0 and len(self._state) < self._runners:
            seen.append(agent := f"runner_{len(self._state)}")
            self._state[agent] = [0, 0]
        arrived = {agent: self._state[agent][0] == 3 for agent in seen}
        late = {agent: self._state[agent][1] == 4 for agent in seen}
        self.agents = [agent for agent in seen if not (arrived[agent] or late[agent])]
        rewards = {agent: float(actions.get(agent, 0)) for agent in seen}
        infos = {agent: {"number": int(agent[-1])} for agent in seen}
        return self._observe(seen), rewards, arrived, late, infos

    def _observe(self, agents):
        return {agent: np.array([*self._state[agent], self._weather], "f") for agent in agents}


class Doubled(BaseParallelWrapper):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, {agent: 2 * reward for agent, reward in rewards.items()}, *rest


class Paid(BaseParallelWrapper):
    """Every agent that a step names gets a wage for it."""

    def step(self, actions):
        observations, rewards, *flags, infos = super().step(actions)
        rewards = {agent: reward + 10 for agent, reward in rewards.items()}
        return observations, rewards, *flags, {agent: {"wage": 10} for agent in infos}


class Slippery(BaseParallelWrapper):
    """Takes random actions, from a space for each agent."""

    def __init__(self, env):
        super().__init__(env)
        self._spaces = {agent: Discrete(2) for agent in env.possible_agents}

    def action_space(self, agent):
        return self._spaces[agent]

    def step(self, actions):
        return super().step({agent: self.action_space(agent).sample() for agent in actions})


parallel_env = Relay
