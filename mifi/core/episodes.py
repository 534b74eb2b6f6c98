"""A task's batch as the lab uses it: every answer checked, and every episode scored."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.batch import Batch
from mifi.core.spaces import Singles, Spaces
from mifi.core.streams import Ints, Starts, Stream
from mifi.core.watchdog import Overdue, Watchdog

Flags = NDArray[np.bool_]
Policy = Callable[[Singles], Singles]
"""From observations (n, observation size) to actions (n, action size)."""
MAX_EPISODE_STEPS = 1_000_000


class SimulatorError(Exception):
    """A task's own code failed, or broke the contract of a batch. Trying again would not help."""

    @classmethod
    def of(cls, label: str, doing: str, error: BaseException) -> Self:
        return cls(f"{label} failed in {doing} with {type(error).__name__}: {error}")


class Outcome(NamedTuple):
    """Of a step. Arrays are (rows, agents, …), and the caller's to keep."""

    observations: Singles
    rewards: Singles
    terminated: Flags | None = None
    """Like the next two, None where it holds for nobody, as in most steps."""
    truncated: Flags | None = None
    ended: Flags | None = None
    """(rows,): the episode has no agent left."""


class Environments:
    """The reward of an episode with several agents is the mean of theirs."""

    def __init__(
        self,
        label: str,
        make: Callable[[], tuple[Spaces, Batch]],
        size: int,
        metrics: Sequence[str],
        hung_after_seconds: float = math.inf,
    ) -> None:
        self.label, self.size, self._metrics = label, size, metrics
        self._watchdog, self._hung_after_seconds = Watchdog(), hung_after_seconds
        try:
            self.spaces, self.batch = self._call("starting", make)
        except BaseException:
            self._watchdog.closed.set()
            raise
        self.alive = np.zeros((size, self.spaces.agents), np.bool_)
        """The agents that act in the next step."""
        self._rewards = np.zeros(size)
        self.agents_seen = np.zeros(size)
        """How many have taken part in each row's episode so far."""

    def reset(self, rows: Ints, starts: Starts) -> Singles:
        """The first observations of the episodes that begin in `rows`."""
        observations = self._call("reset", self.batch.reset, rows, starts)
        self.alive[rows] = self._flags(self._call("reset", self.batch.present, rows), rows)
        self._rewards[rows], self.agents_seen[rows] = 0, self.alive[rows].sum(1)
        if not self.agents_seen[rows].all():
            raise SimulatorError(f"{self.label} began an episode with no agent")
        return self._observations(observations, rows)

    def step(self, rows: Ints, actions: Singles) -> Outcome:
        """`actions` are (rows, agents, action size), and are clipped to their space."""
        spaces = self.spaces
        given = spaces.as_actions(actions)
        if spaces.agents > 1:
            given = given.reshape(len(rows), spaces.agents, *given.shape[1:])
        seen, earned, *flags = self._call("step", self.batch.step, rows, given)
        rewards = self._numbers("a reward", earned, rows)
        if spaces.agents > 1:
            rewards *= self.alive[rows]
        self._rewards[rows] += rewards[:, 0] if spaces.agents == 1 else rewards.sum(1, np.float64)
        if not any(flag is not False and np.count_nonzero(flag) for flag in flags):
            return Outcome(self._observations(seen, rows), rewards)

        alive = self.alive[rows]
        terminated, truncated, joined = (self._flags(flag, rows) for flag in flags)
        if (joined & alive).any():
            raise SimulatorError(f"{self.label} let an agent join in a place that was not empty")
        observations = self._observations(seen, rows, joined)
        terminated, truncated = terminated & alive, truncated & alive & ~terminated
        self.alive[rows] = alive = alive & ~(terminated | truncated) | joined
        self.agents_seen[rows] += joined.sum(1)
        return Outcome(
            observations, rewards, terminated, truncated, np.count_nonzero(alive, 1) == 0
        )

    def in_hifi(self, rows: Ints) -> Flags:
        """Under an `OnConflict` simulator: the rows whose last step counts as a HiFi one."""
        return np.asarray(self._call("counting hand-overs", self.batch.in_hifi, rows), np.bool_)

    def scores(self, rows: Ints) -> dict[str, NDArray[np.float64]]:
        """`reward` and the metrics of the episodes that have just ended."""
        given = {"reward": self._rewards[rows] / self.agents_seen[rows]}
        given |= self._call("reporting its metrics", self.batch.metrics, rows)
        if lacking := [name for name in self._metrics if name not in given]:
            raise SimulatorError(f"{self.label} ended an episode without {', '.join(lacking)}")
        scores = {
            name: self._call(f"reporting {name}", _shaped, given[name], np.float64, (len(rows),))
            for name in ("reward", *self._metrics)
        }
        if not np.isfinite(scores["reward"]).all():
            raise SimulatorError(f"{self.label} reported a reward that is NaN or infinite")
        return scores

    def play(
        self, policy: Policy, stream: Stream, seed: int, episodes: range
    ) -> dict[str, NDArray[Any]]:
        """The `scores` of these episodes, in their order. A row that is done takes the next."""
        spaces, indices = self.spaces, np.array(episodes, np.int64)
        results = {name: np.empty(len(indices)) for name in ("reward", *self._metrics)}
        observations = np.zeros((self.size, spaces.agents, spaces.observation_size), np.float32)
        place, steps, begun = np.full(self.size, -1), np.zeros(self.size, np.int64), 0
        while True:
            if len(free := np.flatnonzero(place < 0)[: len(indices) - begun]):
                place[free], steps[free] = np.arange(begun, begun := begun + len(free)), 0
                starts = Starts(stream, np.full(len(free), seed), indices[place[free]])
                observations[free] = self.reset(free, starts)
            if not len(rows := np.flatnonzero(place >= 0)):
                return results
            outcome = self.step(rows, self.ask(policy, observations[rows]))
            observations[rows], steps[rows] = outcome.observations, steps[rows] + 1
            self.check_length(steps[rows].max())
            if outcome.ended is not None and len(done := rows[outcome.ended]):
                for name, values in self.scores(done).items():
                    results[name][place[done]] = values
                place[done] = -1

    def ask(self, policy: Policy, observations: Singles) -> Singles:
        """The policy's actions for what `reset` or `step` gave, as `step` takes them."""
        actions = policy(observations.reshape(-1, self.spaces.observation_size))
        if np.isnan(actions).any():
            raise ValueError("an action is NaN")
        return actions.reshape(len(observations), self.spaces.agents, -1)

    def picture(self, row: int) -> NDArray[np.uint8] | None:
        """The environment as it is now, if the task can draw it."""
        picture = self._call("drawing", self.batch.picture, row)
        return None if picture is None else np.asarray(picture, np.uint8)

    def check_length(self, episode_steps: int) -> None:
        """Raises `SimulatorError` for an episode so long that it seems never to end."""
        if episode_steps > MAX_EPISODE_STEPS:
            raise SimulatorError(
                f"{self.label} has not ended an episode in {MAX_EPISODE_STEPS:,} steps; "
                "give it a time limit"
            )

    def close(self) -> None:
        self._watchdog.closed.set()
        self.batch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def _call(self, doing: str, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            self._watchdog.call = (doing, self._hung_after_seconds)
            return function(*arguments)
        except Overdue:
            seconds = self._hung_after_seconds
            raise SimulatorError(f"{self.label} hung in {doing} for {seconds:g} s") from None
        except (SimulatorError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise SimulatorError.of(self.label, doing, error) from error
        finally:
            self._watchdog.call = None

    def _observations(self, given: ArrayLike, rows: Ints, joined: Flags | bool = False) -> Singles:
        """An empty place shows zeros, since the batch may leave an earlier episode's in it."""
        observations = self._numbers("an observation", given, rows, self.spaces.observation_size)
        if self.spaces.agents > 1:
            observations[~(self.alive[rows] | joined)] = 0
        return observations

    def _numbers(self, what: str, given: ArrayLike, rows: Ints, *shape: int) -> Singles:
        shape = (len(rows), self.spaces.agents, *shape)
        array: Singles = self._call(f"giving {what}", _shaped, given, np.float32, shape)
        if np.count_nonzero(np.isfinite(array)) < array.size:
            raise SimulatorError(f"{self.label} gave {what} that is NaN or infinite")
        return array

    def _flags(self, given: ArrayLike, rows: Ints) -> Flags:
        shape = (len(rows), self.spaces.agents)
        flags = np.full(shape, given) if np.ndim(given) == 0 else given
        checked: Flags = self._call("giving a flag", _shaped, flags, np.bool_, shape)
        return checked


def _shaped(given: ArrayLike, dtype: type[np.generic], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.array(given, dtype).reshape(shape)
