"""Many environments of the sector task, in lockstep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, radians

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.compiled import Floats, Ints, Singles
from mifi.core.simulator import Simulator
from mifi.core.streams import Starts
from mifi.sector import rules, sensors
from mifi.sector.aircraft import KNOT_MPS
from mifi.sector.extensions import FlownStep, Reward, added_reward
from mifi.sector.scenarios import Scenarios
from mifi.sector.simulators import SimulatorChoice, load_simulator, under_parameters
from mifi.sector.task import Task
from mifi.sector.traffic import Traffic, place_traffic


@dataclass(frozen=True)
class EpisodeTotals:
    """One entry per episode."""

    reward: Floats
    intrusion_steps: Ints
    """Aircraft too close, summed over the steps: two at once count twice."""
    mean_drift_rad: Floats


@dataclass(frozen=True)
class _Group:
    """The environments that one simulator flies, with the three parts of their step."""

    rows: Ints
    traffic: Traffic
    command: Callable[[], None]
    fly: Callable[[], None]
    observe_and_score: Callable[[], None]


class SectorBatch:
    """`size` environments that start and end their episodes together, each in any simulator.

    An environment's results depend on its scenario, simulator and actions, and on nothing else in
    the batch, to the last bit. `reset` and `step` reuse the arrays they return: copy what you keep.
    """

    def __init__(self, task: Task, size: int) -> None:
        self.task = task
        self.size = size
        self.steps_flown = 0
        self._form = task.observation_form
        self.neighbours = np.zeros((size, self._form.places), np.int64)
        """Which aircraft each observation describes, in its order. 0 marks an empty place."""
        self._actions = np.zeros((size, 2), np.float32)
        self.observations = np.zeros((size, task.observation_size), np.float32)
        self._rewards = np.zeros(size, np.float32)
        self._totals = np.zeros((size, 3))
        self._groups: list[_Group] = []
        self._added_reward = added_reward(task.reward) if task.reward else None

    def reset(
        self,
        scenarios: Scenarios,
        simulators: SimulatorChoice | Sequence[SimulatorChoice],
        starts: Starts | None = None,
    ) -> Singles:
        """Start an episode everywhere, in one simulator or in one for each environment.

        `starts` names the episodes, for the parameters and the sensor noise that each draws.
        """
        if isinstance(simulators, str | Simulator):
            simulators = [simulators] * self.size
        names = list(simulators)
        if not len(scenarios) == len(names) == self.size:
            raise ValueError(
                f"a batch of {self.size} got {len(scenarios)} scenarios and {len(names)} simulators"
            )
        if scenarios.aircraft.min() <= self.task.needed_aircraft:
            raise ValueError("a scenario has fewer aircraft than this task observes")
        groups = []
        # Most are the same few objects, and a simulator is slow to hash.
        for name in dict.fromkeys({id(each): each for each in names}.values()):
            simulator = load_simulator(name)
            rows = np.flatnonzero([each is name or each == name for each in names])
            goal_nm = self.task.goal_distance_nm
            own_starts = starts and starts.part(rows)
            traffic = place_traffic(scenarios, rows, goal_nm, simulator.on_sphere)
            traffic = under_parameters(traffic, self.task, name, own_starts)
            fly = simulator.start(traffic, self.task)
            groups.append(self._group(rows, traffic, fly, own_starts))
        return self._begin(groups)

    def reset_to(
        self, traffic: Traffic, fly: Callable[[], None], starts: Starts | None = None
    ) -> Singles:
        """Start an episode in traffic that the caller has placed, and moves a step with `fly`."""
        return self._begin([self._group(np.arange(self.size), traffic, fly, starts)])

    def step(self, actions: ArrayLike) -> tuple[Singles, Singles]:
        """Observations and rewards after (size, 2) actions, clipped to ±1. NaN counts as 0."""
        if not self._groups or self.steps_flown == self.task.episode_steps:
            raise RuntimeError("no episode is under way: call reset first")
        if np.shape(actions) != self._actions.shape:
            raise ValueError(f"actions have shape {np.shape(actions)}, not {self._actions.shape}")
        self._actions[:] = actions
        before = self._totals.copy() if self._added_reward else self._totals
        self.steps_flown += 1
        for group in self._groups:
            group.command()
            group.fly()
            group.observe_and_score()
        if self.task.observed_commands:
            last = self.observations[:, self._form.last_actions]
            last[:] = np.hstack([self._flown_actions(), last[:, :-2]])
        if self.task.command_penalty:
            costs = self.task.command_penalty * np.abs(self._flown_actions()).sum(1)
            self._rewards -= costs
            self._totals[:, rules.REWARD] -= costs
        if self._added_reward:
            self._replace_rewards(self._added_reward, before)
        return self.observations, self._rewards

    def totals(self) -> EpisodeTotals:
        """The episodes so far."""
        return EpisodeTotals(
            reward=self._totals[:, rules.REWARD].copy(),
            intrusion_steps=self._totals[:, rules.INTRUSIONS].astype(np.int64),
            mean_drift_rad=self._totals[:, rules.DRIFT_RAD] / max(self.steps_flown, 1),
        )

    def in_hifi(self) -> NDArray[np.bool_]:
        """By environment: whether any of its aircraft was handed to HiFi for the last step."""
        handed = np.zeros(self.size, np.bool_)
        for group in self._groups:
            if (traffic := group.traffic).handed:
                handed[group.rows] = traffic.handed.flown[traffic.ownships]
        return handed

    def aircraft(self, environment: int) -> Floats:
        """A copy of one environment's `Traffic.state`. Column 0 is the ownship."""
        traffic, columns = self.locate(environment)
        return traffic.state[:, columns].copy()

    def distances_nm(self, environment: int) -> Floats:
        """From one environment's ownship to each of its other aircraft."""
        traffic, columns = self.locate(environment)
        distances_nm = np.empty(columns.stop - columns.start - 1)
        rules.measure_distances(traffic.state, columns.start, traffic.on_sphere, distances_nm)
        return distances_nm

    def close(self) -> None:
        self._groups = []

    def locate(self, environment: int) -> tuple[Traffic, slice]:
        """The traffic of an environment's simulator, and the environment's columns in it."""
        for group in self._groups:
            for i in np.flatnonzero(group.rows == environment):
                return group.traffic, slice(*group.traffic.first[i : i + 2])
        raise IndexError(f"environment {environment} has no episode")

    def _flown_actions(self) -> Singles:
        return np.clip(np.nan_to_num(self._actions), -1, 1)

    def _replace_rewards(self, reward: Reward, totals_before: Floats) -> None:
        added = self._totals - totals_before
        actions = self._flown_actions()
        drift_rad, intrusions = (
            added[:, rules.DRIFT_RAD],
            added[:, rules.INTRUSIONS].astype(np.int64),
        )
        step = FlownStep(
            self.task, actions, self.observations.copy(), drift_rad, intrusions, self._rewards
        )
        rewards = np.asarray(reward(step), np.float64)
        if rewards.shape != (self.size,) or not np.isfinite(rewards).all():
            raise ValueError(
                f"the reward {self.task.reward} should give one finite number for each environment"
            )
        self._totals[:, rules.REWARD] = totals_before[:, rules.REWARD] + rewards
        self._rewards[:] = rewards

    def _begin(self, groups: list[_Group]) -> Singles:
        self._groups, self.steps_flown = groups, 0
        self.observations[:, self._form.last_actions] = 0
        for group in groups:
            group.observe_and_score()
        self._totals.fill(0)
        return self.observations

    def _group(
        self, rows: Ints, traffic: Traffic, fly: Callable[[], None], starts: Starts | None
    ) -> _Group:
        task = self.task
        # float(): a field's default may be an int, for which Numba would compile once more.
        command = partial(
            rules.command,
            self._actions,
            rows,
            traffic.state,
            traffic.first,
            radians(task.max_heading_change_deg),
            task.max_speed_change_kt * KNOT_MPS,
            *task.speed_limits_mps,
            traffic.commands,
        )
        observe_and_score = self._observer(
            rows, traffic, traffic.state, self._rewards, self._totals
        )
        hifi_response = traffic.handed.response if traffic.handed else None
        if sensors.has_noise(traffic.response) or sensors.has_noise(hifi_response):
            observe_and_score = self._with_noise(observe_and_score, rows, traffic, starts)
        return _Group(rows, traffic, command, fly, observe_and_score)

    def _with_noise(
        self, score: Callable[[], None], rows: Ints, traffic: Traffic, starts: Starts | None
    ) -> Callable[[], None]:
        """Score the traffic as it is, and then observe it as it is sensed."""
        assert traffic.response is not None
        episodes = np.arange(len(rows)).repeat(np.diff(traffic.first))
        places = np.arange(len(episodes)) - traffic.first[episodes]
        others = np.flatnonzero(places)
        keys = sensors.noise_keys(traffic.state[:, traffic.ownships], starts)[episodes[others]]
        columns, handed = episodes[others], traffic.handed
        own_response = traffic.response.take(columns, 1)
        seen, space = traffic.state.copy(), self._form.space
        observe = self._observer(rows, traffic, seen, self._rewards.copy(), self._totals.copy())

        def observe_and_score() -> None:
            score()
            which, response = (others, places[others], keys, self.steps_flown), own_response
            if handed:  # an ownship has the sensors of the simulator that holds it
                in_hifi = handed.coming[traffic.ownships[columns]]
                response = np.where(in_hifi, handed.response.take(columns, 1), own_response)
            sensors.sensed(traffic.state, *which, response, traffic.on_sphere, seen)
            observe()
            self.observations[rows] = np.clip(self.observations[rows], space.low, space.high)

        return observe_and_score

    def _observer(
        self, rows: Ints, traffic: Traffic, state: Floats, rewards: Singles, totals: Floats
    ) -> Callable[[], None]:
        task = self.task
        return partial(
            rules.observe_and_score,
            rows,
            state,
            traffic.first,
            traffic.goals_nm,
            traffic.present,
            traffic.on_sphere,
            float(task.separation_nm),
            float(task.drift_penalty),
            float(task.intrusion_penalty),
            task.order == "threat",
            float(task.sight_nm or inf),
            self._form.masked,
            self._form.fine_drift,
            self._form.others.start,
            self._form.others.size,
            self.neighbours,
            np.empty(np.diff(traffic.first).max()),
            self.observations,
            rewards,
            totals,
        )


def refuse_nan(actions: ArrayLike) -> Singles:
    """The actions as an array. A broken policy must not pass for one that flies straight."""
    array = np.asarray(actions, np.float32)
    if np.count_nonzero(np.isnan(array)):  # quicker than any()
        raise ValueError("an action is NaN")
    return array
