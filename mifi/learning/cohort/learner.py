"""What all five algorithms share: weights, optimisers, and state that branches and resumes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from mifi.core.episodes import Flags
from mifi.core.spaces import Singles, Spaces
from mifi.learning.cohort.graphs import Captured
from mifi.learning.cohort.parameters import Optimizer, Tensors, Weights, prefixed, under
from mifi.spec.hyperparameters import Common

Settings = TypeVar("Settings", bound=Common)


@dataclass(frozen=True)
class Setup:
    """What a cohort's learner needs to know besides its hyperparameters and weights."""

    seeds: Sequence[int]
    """One per member."""
    n_envs: int
    spaces: Spaces
    learning_rates: Callable[[int], Sequence[float]]
    """After so many steps of each environment: every member's, or one that holds for all."""
    device: torch.device
    dtype: torch.dtype
    first_step: int = 0
    """That of the stage, with which a rollout begins."""
    refill_steps: int = 0
    """Until this step, trained weights only fill the replay buffer. 0 if they are untrained."""

    @property
    def lanes(self) -> int:
        """A lane is the place of one agent in one environment."""
        return self.n_envs * self.spaces.agents


class Transition(NamedTuple):
    """One step of every lane. Each is (members, lanes, …)."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    following: Tensor
    """The next observations, or the last ones of agents that are done."""
    terminated: Flags | None = None
    """Like the next, None where it holds for nobody."""
    truncated: Flags | None = None
    alive: Flags | None = None
    """The lanes that held an agent; None if all always do."""


class Learner(ABC, Generic[Settings]):
    """The members of a cohort. `step` always counts the steps of one environment, from 0.

    Call it with autograd off, which it turns on for its updates.
    """

    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        """`weights` are named `group/tensor`; a group has one optimiser, or is a target."""
        self.settings, self.setup = settings, setup
        groups = dict.fromkeys(name.partition("/")[0] for name in weights)
        on_device = {name: tensor.to(setup.device) for name, tensor in sorted(weights.items())}
        self.weights = {
            group: Weights(under(group, on_device), setup.dtype, self._copies(group))
            for group in groups
        }
        self._rates = setup.learning_rates(0)
        self.learning_rates = torch.tensor(self._rates, dtype=torch.float32, device=setup.device)
        self.optimizers: dict[str, Optimizer] = {}
        self.carried: Tensors = {}
        """Further state that a branch or a resume takes along."""
        self._diagnostics: Tensors = {}
        self._captured_update = Captured(self.update)

    @abstractmethod
    def act(self, step: int, observations: Tensor) -> Tensor:
        """Training actions (members, lanes, action size) for (members, lanes, observation size)."""

    @abstractmethod
    def observe(self, step: int, transition: Transition) -> None:
        """Take in a step, and update if one is due."""

    @abstractmethod
    def cut_short(self, steps_done: int, lanes: Flags, following: Tensor) -> None:
        """The open episodes in these (members, lanes) end where they are, seeing `following`."""

    @abstractmethod
    def update(self, *tensors: Any, **flags: Any) -> None:
        """One gradient step from given data and noise, with no read back to the host."""

    def in_task_units(self, actions: Singles) -> Singles:
        """What `act` gave, as the environments take it."""
        return actions

    def state(self) -> Tensors:
        """Everything but the replay buffer."""
        state = prefixed("weights", self.named_weights()) | prefixed("carried", self.carried)
        for group, optimizer in self.optimizers.items():
            state |= prefixed(f"optimizer/{group}", optimizer.state())
        return state | prefixed("diagnostics", self._diagnostics)

    def named_weights(self) -> Tensors:
        groups = (prefixed(group, weights.master.views) for group, weights in self.weights.items())
        return {name: tensor for group in groups for name, tensor in group.items()}

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Take the rest of a `state()` whose weights this learner was made from."""
        self.load_optimizers(state)
        for name, tensor in self.carried.items():
            tensor.copy_(state[f"carried/{name}"])
        for name, values in under("diagnostics", state).items():
            self.record(name, values.to(self.setup.device))

    def load_optimizers(self, state: Mapping[str, Tensor]) -> None:
        for group, optimizer in self.optimizers.items():
            optimizer.load(under(f"optimizer/{group}", state))

    def finite(self) -> list[bool]:
        rows = [weights.master.all for weights in self.weights.values()]
        rows += [flat.all for each in self.optimizers.values() for flat in each.moments.values()]
        ends = [end for row in rows for end in (row.amin(1), row.amax(1))]
        return torch.stack([*ends, *self._diagnostics.values()]).isfinite().all(0).tolist()

    def diagnostics(self) -> list[dict[str, float]]:
        columns = {name: values.tolist() for name, values in self._diagnostics.items()}
        members = range(len(self.setup.seeds))
        return [{name: column[at] for name, column in columns.items()} for at in members]

    def record(self, name: str, values: Tensor) -> None:
        """Keep a diagnostic (members,), in place so that a graph's replay keeps it too."""
        if name in self._diagnostics:
            self._diagnostics[name].copy_(values.detach())
        else:
            self._diagnostics[name] = values.detach().clone()

    def _copies(self, group: str) -> int:
        """How many networks of this group a member has."""
        return 1

    def _set_learning_rates(self, steps_done: int) -> None:
        if (rates := self.setup.learning_rates(steps_done)) != self._rates:
            self._rates = rates
            for place, rate in zip(self.learning_rates, rates, strict=True):
                place.fill_(rate)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.setup.device)
