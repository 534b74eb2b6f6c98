"""A PettingZoo parallel environment as a row of a batch, with a place for each agent."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import ArrayLike, NDArray

from mifi.core.spaces import Spaces
from mifi.tasks.hosted.adapter import Adapter, flattener, space_seeder
from mifi.tasks.hosted.info import InfoMetric
from mifi.tasks.hosted.task import Wrap


class PettingZooEnvironment(Adapter):
    """Adapts one parallel PettingZoo environment, giving each agent a place."""

    def __init__(
        self,
        make: Callable[..., Any],
        wraps: Sequence[Wrap],
        metrics: Sequence[InfoMetric],
        drawn: bool,
        time_limit_steps: int,
        max_agents: int | None,
    ) -> None:
        super().__init__(make, wraps, metrics, drawn)
        self._spaces = self._find_spaces(max_agents)
        self._flatten = flattener(self._spaces.observation)
        self._seed_spaces = space_seeder(self._env, _spaces_of_agents)
        self._time_limit_steps, self._steps = time_limit_steps, 0
        self._places: dict[Hashable, int] = {}
        self._owed: dict[Hashable, float] = {}
        """What agents earned as they joined. Their first step pays it, as they had none then."""
        self._observations = np.zeros(
            (self._spaces.agents, self._spaces.observation_size), np.float32
        )

    def spaces(self) -> Spaces:
        return self._spaces

    def reset(self, seed: int) -> tuple[ArrayLike, ArrayLike]:
        self._seed_spaces(seed)
        observations, _ = self._env.reset(seed=seed)
        self._tally.clear()
        self._places, self._owed, self._steps = {}, {}, 0
        self._observations.fill(0)
        present = self._seat(self._env.agents, observations)
        return self._observations, present

    def step(self, action: NDArray[Any]) -> tuple[ArrayLike, ...]:
        actions = action if self._spaces.agents > 1 else [action]
        acting = dict(self._places)
        observations, earned, terminations, truncations, infos = self._env.step(
            {agent: actions[place] for agent, place in acting.items()}
        )
        self._steps += 1
        out_of_time, remaining = self._steps >= self._time_limit_steps, set(self._env.agents)
        rewards = np.zeros(self._spaces.agents)
        terminated, truncated = np.zeros((2, self._spaces.agents), np.bool_)
        for agent, place in acting.items():
            stopped, gone = truncations.get(agent, False), agent not in remaining
            terminated[place] = terminations.get(agent, False) or (gone and not stopped)
            truncated[place] = stopped or out_of_time
            rewards[place] = earned.get(agent, 0) + self._owed.pop(agent, 0)
            if agent in observations or not gone:
                self._observe(place, observations[agent])
        newcomers = [
            agent
            for agent in ([] if out_of_time else self._env.agents)
            if not (agent in acting or terminations.get(agent) or truncations.get(agent))
        ]
        joined = self._seat(newcomers, observations)
        for agent in newcomers:
            self._owed[agent] = np.asarray(earned.get(agent, 0)).item()
        if self._has_metrics:
            for agent in self._places:
                self._tally.add(infos.get(agent, {}), agent)
        for agent, place in acting.items():
            if terminated[place] or truncated[place]:
                del self._places[agent]
        return self._observations, rewards, terminated, truncated, joined

    def _find_spaces(self, max_agents: int | None) -> Spaces:
        """An environment that makes up its agents as it goes has no `possible_agents`."""
        if not (agents := getattr(self._env, "possible_agents", None)):
            if not max_agents:
                raise ValueError("it has no possible_agents, so it needs task.max_agents")
            self._env.reset(seed=0)
            agents = self._env.agents
        first, *others = (
            Spaces(self._env.observation_space(agent), self._env.action_space(agent))
            for agent in agents
        )
        for agent, spaces in zip(list(agents)[1:], others, strict=True):
            if difference := spaces.difference_from(first):
                raise ValueError(f"its agents cannot share a policy: {agent} {difference}")
        return Spaces(first.observation, first.action, max_agents or len(agents))

    def _seat(self, agents: Iterable[Hashable], observations: Mapping[Any, Any]) -> ArrayLike:
        """Give each a free place, and tell which places those are."""
        seated = np.zeros(self._spaces.agents, np.bool_)
        for agent in agents:
            if not (free := set(range(self._spaces.agents)) - set(self._places.values())):
                raise ValueError(
                    f"it has over {self._spaces.agents} agents, with those that leave in this "
                    "step; raise task.max_agents"
                )
            self._places[agent] = place = min(free)
            self._observe(place, observations[agent])
            seated[place] = True
        return seated

    def _observe(self, place: int, observation: Any) -> None:
        flat = np.asarray(self._flatten(observation))
        self._observations[place] = flat.reshape(self._spaces.observation_size)


def _spaces_of_agents(env: Any) -> Iterator[Space[Any]]:
    for agent in getattr(env, "possible_agents", None) or getattr(env, "agents", ()):
        yield from (env.action_space(agent), env.observation_space(agent))
