"""The members' replay buffers, on the training device."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ACTION_SIZE = 2


class Transitions(NamedTuple):
    """Each is (members, batch, features)."""

    observations_actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor


class ReplayBuffer:
    """A ring of whole rounds. A row is an observation, the action taken there and its reward.

    An episode has one more row than steps, so a next observation is just a later row and each is
    stored once. Episodes end only by truncation, so every transition bootstraps. As in SB3,
    samples come from the last `capacity_steps` steps of each environment.
    """

    def __init__(
        self,
        slots: int,
        capacity_steps: int,
        episode_steps: int,
        n_envs: int,
        observation_size: int,
        device: torch.device,
    ) -> None:
        self._capacity, self._episode_steps, self._n_envs = capacity_steps, episode_steps, n_envs
        self._rounds = math.ceil(capacity_steps / episode_steps) + 1
        self._observation_size = observation_size
        row_size = observation_size + ACTION_SIZE + 1
        # Untouched pages cost no memory on a CPU, so slots wait for their branches for free.
        self._data = torch.empty(
            (slots, self._rounds, episode_steps + 1, n_envs, row_size), device=device
        )
        self._rows = self._data.view(-1, row_size)
        self.assign([])

    def assign(self, slots: Sequence[int]) -> None:
        """Say which slot each member uses."""
        self._slots = np.array(slots, np.int64)
        self._slot_index = torch.as_tensor(self._slots, device=self._data.device)
        self.keep_from([0] * len(slots))

    def keep_from(self, first_rounds: Sequence[int]) -> None:
        """Each member's earlier rounds are sampled no more."""
        self._first_steps = np.array(first_rounds, np.int64)[:, None] * self._episode_steps

    def regroup(self, parents: Sequence[int], rounds_done: int) -> None:
        """The first heir of each old member keeps its slot; the others get a copy."""
        inherited = self._slots[list(parents)].tolist()
        free = [slot for slot in range(len(self._data)) if slot not in inherited]
        slots: list[int] = []
        for slot in inherited:
            if slot in slots:
                self._data[free[0], :rounds_done] = self._data[slot, :rounds_done]
                slot = free.pop(0)
            slots.append(slot)
        self.assign(slots)

    def add(
        self, step: int, observations: Tensor, actions: Tensor, rewards: Tensor, following: Tensor
    ) -> None:
        """Store step number `step` of every environment: (members, n_envs, features)."""
        round_index, t = divmod(step, self._episode_steps)
        rows = torch.stack([observations, following], 1)
        # The following row's action and reward are placeholders until its own step.
        outcome = torch.cat([actions, rewards[..., None]], -1)[:, None].expand(-1, 2, -1, -1)
        place = self._data[:, round_index % self._rounds, t : t + 2]
        place.index_copy_(0, self._slot_index, torch.cat([rows, outcome], -1))

    def sample(
        self, fractions: NDArray[np.float64], steps_done: int, n_steps: int, gamma: float
    ) -> Transitions:
        """The transitions at `fractions` (members, batch) of the way through each buffer.

        A return spans `n_steps`, or up to the episode's end or the newest step if that is sooner.
        """
        held = np.minimum(steps_done - self._first_steps, self._capacity)
        age, env = np.divmod((fractions * (held * self._n_envs)).astype(np.int64), self._n_envs)
        round_index, t = np.divmod(steps_done - 1 - age, self._episode_steps)
        ring = self._slots[:, None] * self._rounds + round_index % self._rounds
        first = (ring * (self._episode_steps + 1) + t) * self._n_envs + env
        spans = np.minimum(np.minimum(self._episode_steps - t, age + 1), n_steps)

        start, end = self._gather(np.stack([first, first + spans * self._n_envs]))
        returns = start[..., -1:]
        if n_steps > 1:
            ahead = np.arange(n_steps)
            within = ahead < spans[..., None]
            index = self._tensor(first[..., None] + ahead * within * self._n_envs)
            weights = self._tensor((gamma**ahead * within).astype(np.float32))
            returns = (self._rows[:, -1].take(index) * weights).sum(-1, keepdim=True)
        discounts = self._tensor((gamma ** np.arange(n_steps + 1)).astype(np.float32)[spans])
        return Transitions(
            start[..., :-1], returns, discounts[..., None], end[..., : self._observation_size]
        )

    def oldest_round(self, rounds_done: int) -> int:
        return max(rounds_done - self._rounds + 1, 0)

    def read(self, member: int, first_round: int, end_round: int) -> Tensor:
        return self._data[self._slots[member]][self._ring(first_round, end_round)]

    def write(self, member: int, end_round: int, rows: Tensor) -> None:
        ring = self._ring(end_round - len(rows), end_round)
        self._data[self._slots[member]][ring] = rows.to(self._data.device)

    def _ring(self, first_round: int, end_round: int) -> Tensor:
        return self._tensor(np.arange(first_round, end_round) % self._rounds)

    def _gather(self, rows: NDArray[np.int64]) -> Tensor:
        return self._rows.index_select(0, self._tensor(rows.ravel())).view(*rows.shape, -1)

    def _tensor(self, array: NDArray[np.int64] | NDArray[np.float32]) -> Tensor:
        return torch.as_tensor(array, device=self._data.device)
