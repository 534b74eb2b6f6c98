"""The airspace task as a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike
from pettingzoo import ParallelEnv

from mifi.core.compiled import Floats, Singles
from mifi.core.episodes import Policy
from mifi.core.errors import validated
from mifi.core.simulator import Simulator
from mifi.core.streams import Starts, Stream
from mifi.sector.picture import Picture
from mifi.tasks.airspace.episodes import Episodes
from mifi.tasks.airspace.generation import generate
from mifi.tasks.airspace.packing import Scenarios
from mifi.tasks.airspace.picture import draw
from mifi.tasks.airspace.pilots import steering_of
from mifi.tasks.airspace.rules import SCORE_NAMES
from mifi.tasks.airspace.scenario import Scenario, callsign
from mifi.tasks.airspace.task import AirspaceTask

Infos = dict[str, dict[str, float]]


class AirspaceEnv(ParallelEnv):  # type: ignore[misc]
    """Its agents are callsigns, and its actions and `info` are the competition's.

    Observations and rewards are the task's. After `reset(seed=s)`, the episodes are that seed's
    training scenarios 0, 1, 2, …, each with the full 3,000 s.
    """

    metadata: ClassVar = {
        "name": "mifi_airspace_v0",
        "render_modes": ["rgb_array"],
        "render_fps": 15,
    }

    def __init__(
        self,
        simulator: str | Mapping[str, Any] | Simulator = "bluesky",
        task: AirspaceTask | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode can be 'rgb_array' or None (got {render_mode!r})")
        self.task = validated(AirspaceTask, task)
        self.render_mode = render_mode
        self._simulator = self.task.check_simulator(Simulator.model_validate(simulator))
        self.observation_spaces: dict[str, Space[Any]] = {}
        self.action_spaces: dict[str, Space[Any]] = {}
        self.agents: list[str] = []
        self._name([callsign(number) for number in range(self.task.aircraft)])
        self._seed, self._index = int(np.random.default_rng().integers(2**63)), 0

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Singles], Infos]:
        """`options` may hold a `scenario`, in the competition's JSON form, for this episode."""
        if seed is not None:
            self._seed, self._index = seed % 2**64, 0
        starts = Starts(Stream.TRAINING, np.array([self._seed], np.uint64), np.array([self._index]))
        if (given := (options or {}).get("scenario")) is None:
            given = generate(self.task, Stream.TRAINING, self._seed, [self._index]).unpack(0)
            self._index += 1
        self.scenario = validated(Scenario, given, under="scenario")
        packed = Scenarios.of([self.scenario])
        self._episodes, self._rows = Episodes.begun(self.task, self._simulator, packed, starts)
        self._name(self.scenario.callsigns)
        self.agents = self.scenario.callsigns
        return self._of_agents(self._episodes.observations(self._rows)[0]), self._infos()

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Singles], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """An agent terminates at its goal, and is truncated at the time limit."""
        if not self.agents:
            raise RuntimeError("no episode is under way: call reset first")
        episodes, rows = self._episodes, self._rows
        episodes.step(rows, by_place(actions, self.agents, self.possible_agents))
        flying, over = episodes.flying(rows)[0], not len(episodes.under_way(rows))
        outcome = (
            self._of_agents(episodes.observations(rows)[0]),
            self._of_agents(episodes.rewards.last.tolist()),
            self._of_agents((~flying).tolist()),
            self._of_agents((flying & over).tolist()),
            self._infos(),
        )
        self.agents = [] if over else [agent for agent in self.agents if not outcome[2][agent]]
        return outcome

    def actions_of(self, policy: Policy) -> dict[str, Floats]:
        """What a policy that was trained on this task does now, as `step` takes it."""
        return self._of_agents(steering_of(policy, self._episodes)(self._rows)[0])

    def render(self) -> Picture | None:
        return draw(self._episodes, 0) if self.render_mode else None

    def _name(self, callsigns: list[str]) -> None:
        self.possible_agents = callsigns
        observation = self.task.spaces(self._simulator).observation
        for agent in callsigns:
            self.observation_spaces.setdefault(agent, observation)
            self.action_spaces.setdefault(agent, Box(-1, 1, (2,), np.float64))

    def _of_agents(self, values: Any) -> dict[str, Any]:
        named = dict(zip(self.possible_agents, values, strict=True))
        return {agent: named[agent] for agent in self.agents}

    def _infos(self) -> Infos:
        table = np.column_stack([self._episodes.tally.totals, self._episodes.rewards.totals])
        names = (*SCORE_NAMES, "total_reward")
        return self._of_agents([dict(zip(names, row, strict=True)) for row in table.tolist()])


parallel_env = AirspaceEnv


def by_place(actions: Mapping[str, ArrayLike], agents: list[str], callsigns: list[str]) -> Floats:
    """The `agents`' actions as (1, places, 2), in the order of the callsigns."""
    if wrong := [agent for agent in agents if np.shape(actions.get(agent, ())) != (2,)]:
        raise ValueError(f"{wrong[0]} needs an action of two numbers")
    return np.array([[actions[each] if each in agents else (0, 0) for each in callsigns]], float)
