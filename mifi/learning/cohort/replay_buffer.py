"""The members' replay buffers, on the training device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mifi.core.episodes import Flags
from mifi.core.spaces import Spaces
from mifi.core.streams import GOLDEN_GAMMA, Ints, scramble
from mifi.learning.arrays import Array, as_array, as_tensor, divided, library_of, send
from mifi.learning.cohort.learner import Transition
from mifi.learning.favouring import lacks_hifi, locate_evenly, locate_favouring_hifi
from mifi.learning.schedule import inherit_slots

Fractions = NDArray[np.float64]
GOES_ON, TRUNCATED, TERMINATED, EMPTY = range(4)
"""How a lane's step ended. It is `EMPTY` if the lane held no agent."""


class Samples(NamedTuple):
    """Each is (members, batch, …)."""

    observations: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    """Of the value of `following`."""
    following: Tensor


class Entry(NamedTuple):
    """What a step adds to the observations and actions. Each is (members, …)."""

    places: Array
    """Among the steps of all slots."""
    rewards: Array
    following: Array
    endings: Array | None = None


class Extent(NamedTuple):
    """What a sample is drawn from. Each is (members, …)."""

    slots: Array
    newest_step: Array
    held_steps: Array
    favoured: tuple[Array, Array] | None
    """The newest steps of each lane that are HiFi ones, and their least share of the draws."""


class ReplayBuffer(ABC):
    """A ring of whole rounds. A row begins with an observation, the action taken and its reward.

    As in SB3, samples come from the last `capacity_steps` steps of each environment. The host
    makes an `entry` and an `extent`, and with them `add` and `sample` need only the device.
    """

    def __init__(
        self,
        slots: int,
        capacity_steps: int,
        round_length: int,
        n_envs: int,
        spaces: Spaces,
        n_steps: int,
        gamma: float,
        device: torch.device,
    ) -> None:
        self._capacity, self._round_length = capacity_steps, round_length
        self._spaces, self._lanes = spaces, n_envs * spaces.agents
        self._rounds = math.ceil(capacity_steps / round_length) + 1
        self._reward = spaces.observation_size + spaces.action_size
        self._round_rows, row_size = self._round_shape()
        # Untouched pages cost no memory on a CPU, so slots wait for their branches for free.
        self._data = torch.empty(
            (slots, self._rounds, self._round_rows, self._lanes, row_size), device=device
        )
        self._rows = self._data.view(-1, row_size)
        self._by_place = as_array(self._data.view(-1, self._lanes, row_size))
        self._later = send(np.arange(n_steps), device)
        """The steps of a return, from its first."""
        self._powers = send((gamma ** np.arange(n_steps + 1)).astype(np.float32), device)
        self.assign([])

    @abstractmethod
    def _round_shape(self) -> tuple[int, int]:
        """The rows of one lane in a round, and the numbers in a row."""

    def entry(self, step: int, transition: Transition) -> Entry:
        """For step number `step` of every lane."""
        return Entry(self._places(self._slots, step), transition.rewards, transition.following)

    @abstractmethod
    def add(self, observations: Array, actions: Array, entry: Entry) -> None: ...

    @abstractmethod
    def truncate(self, step: int, lanes: Flags) -> None:
        """No return shall reach past `step` in these (members, lanes)."""

    def extent(self, steps_done: int) -> Extent:
        held, favoured = np.minimum(steps_done - self._first_steps, self._capacity), None
        if self._favoured:
            shares, hifi_since = self._favoured
            hifi_steps = (steps_done - hifi_since).clip(0, held).repeat(self._spaces.agents, 1)
            favoured = (hifi_steps, shares) if lacks_hifi(held, hifi_steps, shares).any() else None
        return Extent(self._slots[:, None], np.array([[steps_done - 1]]), held, favoured)

    def on_agents(self, fractions: Fractions, extent: Extent) -> Fractions:
        """With those drawn again that lie where a lane held no agent."""
        return fractions

    @abstractmethod
    def sample(self, fractions: Array, extent: Extent) -> Samples:
        """The transitions at `fractions` (members, batch) of the way through each buffer.

        A return spans `n_steps`, or up to the episode's end or the newest step if that is sooner.
        """

    def assign(self, slots: Sequence[int]) -> None:
        """Say which slot each member uses."""
        self._slots = np.array(slots, np.int64)
        self.keep_from([0] * len(slots))
        self._favoured: tuple[Fractions, Ints] | None = None

    def favour_hifi(self, shares: Sequence[float], hifi_since: Ints) -> None:
        """At least these shares of the members' samples are HiFi ones, once they have any.

        `hifi_since` (members, environments) has each one's first HiFi step, and may change later.
        """
        self._favoured = (np.array(shares)[:, None], hifi_since) if any(shares) else None

    def keep_from(self, first_rounds: Sequence[int]) -> None:
        """Each member's earlier rounds are sampled no more."""
        self._first_steps = np.array(first_rounds, np.int64)[:, None] * self._round_length

    def regroup(self, parents: Sequence[int], rounds_done: int) -> None:
        inherited = self._slots[list(parents)].tolist()
        slots = inherit_slots(inherited)
        for source, slot in zip(inherited, slots, strict=True):
            if slot != source:
                self._copy_slot(source, slot, rounds_done)
        self.assign(slots)

    def oldest_round(self, rounds_done: int) -> int:
        first_kept = int(self._first_steps.min()) // self._round_length
        return max(rounds_done - self._rounds + 1, first_kept)

    def read(self, member: int, first_round: int, end_round: int) -> Tensor:
        return self._data[self._slots[member]][self._ring(first_round, end_round)]

    def write(self, member: int, end_round: int, rows: Tensor) -> None:
        ring = self._ring(end_round - len(rows), end_round)
        self._data[self._slots[member]][ring] = rows.to(self._data.device)

    def _copy_slot(self, source: int, slot: int, rounds_done: int) -> None:
        self._data[slot, :rounds_done] = self._data[source, :rounds_done]

    def _places(self, slots: Array, steps: Array) -> Array:
        round_index, t = divided(steps, self._round_length)
        return (slots * self._rounds + round_index % self._rounds) * self._round_rows + t

    def _locate(self, fractions: Array, extent: Extent) -> tuple[Array, Array]:
        """How many steps ago, and in which lane."""
        if extent.favoured:
            return locate_favouring_hifi(fractions, extent.held_steps, *extent.favoured)
        return locate_evenly(fractions, extent.held_steps, self._lanes)

    def _samples(
        self, start: Tensor, rows: Array, spans: Array, goes_on: Array | bool, end: Tensor
    ) -> Samples:
        """`rows` (members, batch, n_steps) follow each other, and the first `spans` count."""
        returns, powers = start.select(-1, self._reward), self._powers
        if len(self._later) > 1:
            within = self._later < spans[..., None]
            index = as_tensor(library_of(rows).where(within, rows, rows[..., :1]))
            rewards = self._rows[:, self._reward].take(index)
            returns = (rewards * as_tensor(powers[:-1] * within)).sum(-1)
        size = self._spaces.observation_size
        observations, actions = start[..., :size], start[..., size : self._reward]
        return Samples(observations, actions, returns, as_tensor(powers[spans] * goes_on), end)

    def _ring(self, first_round: int, end_round: int) -> Tensor:
        return torch.arange(first_round, end_round, device=self._data.device) % self._rounds

    def _gather(self, rows: Array) -> Tensor:
        return self._rows.index_select(0, as_tensor(rows.ravel())).view(*rows.shape, -1)


class FixedEpisodeBuffer(ReplayBuffer):
    """For episodes that each last a round, and end by truncation. It takes half the memory.

    An episode has one more row than steps, so that what follows a step is just a later row.
    """

    def _round_shape(self) -> tuple[int, int]:
        return self._round_length + 1, self._reward + 1

    def add(self, observations: Array, actions: Array, entry: Entry) -> None:
        rows = library_of(actions).concatenate(
            [observations, actions, entry.rewards[..., None]], -1
        )
        self._by_place[entry.places] = rows
        # The following row's action and reward are placeholders until its own step.
        rows[..., : self._spaces.observation_size] = entry.following
        self._by_place[entry.places + 1] = rows

    def truncate(self, step: int, lanes: Flags) -> None:
        """Nothing is to do, as no such episode is open between two rounds."""

    def sample(self, fractions: Array, extent: Extent) -> Samples:
        xp, (age, lane) = library_of(fractions), self._locate(fractions, extent)
        steps = extent.newest_step - age
        first = self._places(extent.slots, steps) * self._lanes + lane
        steps_left = self._round_length - 1 - divided(steps, self._round_length)[1]
        spans = xp.minimum(xp.minimum(steps_left, age), self._later[-1:]) + 1
        start, end = self._gather(first), self._gather(first + spans * self._lanes)
        rows = first[..., None] + self._later * self._lanes
        return self._samples(start, rows, spans, True, end[..., : self._spaces.observation_size])


class AnyEpisodeBuffer(ReplayBuffer):
    """A row ends with the observation that followed, and how its step ended is kept beside it."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._endings = self._data.new_zeros(self._data.shape[:-1], dtype=torch.uint8)
        self._endings_by_place = as_array(self._endings.view(-1, self._lanes))
        self._is_empty = np.zeros(self._endings.shape, np.bool_)
        """On the host, since a graph cannot draw again for as long as it takes."""

    def _round_shape(self) -> tuple[int, int]:
        return self._round_length, self._reward + 1 + self._spaces.observation_size

    def entry(self, step: int, transition: Transition) -> Entry:
        places = self._places(self._slots, step)
        endings = np.zeros(transition.rewards.shape, np.uint8)
        if transition.terminated is not None:
            endings[transition.truncated], endings[transition.terminated] = TRUNCATED, TERMINATED
        if transition.alive is not None:
            endings[~transition.alive] = EMPTY
            self._is_empty.reshape(-1, self._lanes)[places] = ~transition.alive
        return Entry(places, transition.rewards, transition.following, endings)

    def add(self, observations: Array, actions: Array, entry: Entry) -> None:
        parts = [observations, actions, entry.rewards[..., None], entry.following]
        self._by_place[entry.places] = library_of(actions).concatenate(parts, -1)
        self._endings_by_place[entry.places] = entry.endings

    def truncate(self, step: int, lanes: Flags) -> None:
        places = send(self._places(self._slots, step), self._data.device)
        endings = self._endings_by_place[places]
        endings[send(lanes, self._data.device) & (endings == GOES_ON)] = TRUNCATED
        self._endings_by_place[places] = endings

    def on_agents(self, fractions: Fractions, extent: Extent) -> Fractions:
        fractions, unsure = fractions.copy(), np.arange(fractions.shape[1])
        while len(unsure):
            age, lane = self._locate(tried := fractions[:, unsure], extent)
            places = self._places(extent.slots, extent.newest_step - age)
            empty = self._is_empty.ravel()[places * self._lanes + lane]
            fractions[:, unsure] = np.where(empty, _drawn_again(tried), tried)
            unsure = unsure[empty.any(0)]
        return fractions

    def sample(self, fractions: Array, extent: Extent) -> Samples:
        xp, (age, lane) = library_of(fractions), self._locate(fractions, extent)
        all_endings, first_steps = self._endings_by_place.ravel(), extent.newest_step - age
        places = self._places(extent.slots[..., None], first_steps[..., None] + self._later)
        rows = places * self._lanes + lane[..., None]
        stops = (all_endings[rows] != GOES_ON) | (self._later == self._later[-1:])
        further = xp.minimum(stops.view(xp.uint8).argmax(-1), age)
        start = end = self._gather(last := rows[..., 0])
        if len(self._later) > 1:
            last = self._places(extent.slots, first_steps + further) * self._lanes + lane
            end = self._gather(last)
        goes_on = all_endings[last] != TERMINATED
        return self._samples(start, rows, further + 1, goes_on, end[..., self._reward + 1 :])

    def read(self, member: int, first_round: int, end_round: int) -> Tensor:
        endings = self._endings[self._slots[member]][self._ring(first_round, end_round)]
        return torch.cat([super().read(member, first_round, end_round), endings[..., None]], -1)

    def write(self, member: int, end_round: int, rows: Tensor) -> None:
        super().write(member, end_round, rows[..., :-1])
        slot, ring = self._slots[member], self._ring(end_round - len(rows), end_round)
        self._endings[slot][ring] = rows[..., -1].to(self._endings)
        self._is_empty[slot][ring.tolist()] = rows[..., -1].numpy() == EMPTY

    def _copy_slot(self, source: int, slot: int, rounds_done: int) -> None:
        super()._copy_slot(source, slot, rounds_done)
        self._endings[slot, :rounds_done] = self._endings[source, :rounds_done]
        self._is_empty[slot, :rounds_done] = self._is_empty[source, :rounds_done]


def _drawn_again(fractions: Fractions) -> Fractions:
    """For each, another that looks unrelated to it."""
    return (scramble(fractions.view(np.uint64) + GOLDEN_GAMMA) >> np.uint64(11)) * 2.0**-53
