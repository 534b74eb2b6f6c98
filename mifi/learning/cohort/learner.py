"""What all five algorithms share: weights, optimisers, and state that branches and resumes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from mifi.learning.cohort.graphs import Captured
from mifi.learning.cohort.parameters import Optimizer, Tensors, Weights, prefixed, under

if TYPE_CHECKING:
    from mifi.spec.hyperparameters import Common

Settings = TypeVar("Settings", bound="Common")


@dataclass(frozen=True)
class Setup:
    seeds: Sequence[int]
    """One per member."""
    n_envs: int
    episode_steps: int
    budget_steps: int
    """Per environment."""
    device: torch.device
    dtype: torch.dtype


class Learner(ABC, Generic[Settings]):
    """The members of a cohort. `step` always counts the steps of one environment, from 0."""

    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        """`weights` are named `group/tensor`; a group has one optimiser, or is a target."""
        self.settings, self.setup = settings, setup
        groups = dict.fromkeys(name.partition("/")[0] for name in weights)
        on_device = {name: tensor.to(setup.device) for name, tensor in sorted(weights.items())}
        self.weights = {group: Weights(under(group, on_device), setup.dtype) for group in groups}
        self.learning_rate = torch.full((), settings.learning_rate_at(1), device=setup.device)
        self.optimizers: dict[str, Optimizer] = {}
        self.carried: Tensors = {}
        """Further state that a branch or a resume takes along."""
        self._diagnostics: Tensors = {}
        self._captured_update = Captured(self.update)

    @abstractmethod
    def act(self, step: int, observations: Tensor) -> Tensor:
        """Training actions (members, n_envs, 2) for observations (members, n_envs, size)."""

    @abstractmethod
    def observe(
        self, step: int, observations: Tensor, actions: Tensor, rewards: Tensor, following: Tensor
    ) -> None:
        """Take in a step, and update if one is due."""

    @abstractmethod
    def update(self, *tensors: Any, **flags: Any) -> None:
        """One gradient step from given data and noise, with no read back to the host."""

    def state(self) -> Tensors:
        """Everything but the replay buffer."""
        state = self._learnt_state() | prefixed("carried", self.carried)
        return state | prefixed("diagnostics", self._diagnostics)

    def named_weights(self) -> Tensors:
        groups = (prefixed(group, weights.master.views) for group, weights in self.weights.items())
        return {name: tensor for group in groups for name, tensor in group.items()}

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Take the rest of a `state()` whose weights this learner was made from."""
        for group, optimizer in self.optimizers.items():
            optimizer.load(under(f"optimizer/{group}", state))
        for name, tensor in self.carried.items():
            tensor.copy_(state[f"carried/{name}"])
        for name, values in under("diagnostics", state).items():
            self.record(name, values.to(self.setup.device))

    def finite(self) -> list[bool]:
        tensors = [*self._learnt_state().values(), *self._diagnostics.values()]
        extremes = [tensor.reshape(len(tensor), -1).aminmax(dim=1) for tensor in tensors]
        return torch.stack([end for ends in extremes for end in ends]).isfinite().all(0).tolist()

    def diagnostics(self) -> list[dict[str, float]]:
        columns = {name: values.tolist() for name, values in self._diagnostics.items()}
        members = range(len(self.setup.seeds))
        return [{name: column[at] for name, column in columns.items()} for at in members]

    def record(self, name: str, values: Tensor) -> None:
        """Keep a diagnostic (members,), in place so that a graph's replay keeps it too."""
        if name in self._diagnostics:
            self._diagnostics[name].copy_(values)
        else:
            self._diagnostics[name] = values.clone()

    def _learnt_state(self) -> Tensors:
        state = prefixed("weights", self.named_weights())
        for group, optimizer in self.optimizers.items():
            state |= prefixed(f"optimizer/{group}", optimizer.state())
        return state

    def _set_learning_rate(self, steps_done: int) -> None:
        remaining = 1 - steps_done / self.setup.budget_steps
        self.learning_rate.fill_(self.settings.learning_rate_at(remaining))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.setup.device)
