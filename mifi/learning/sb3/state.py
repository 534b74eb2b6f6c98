"""An SB3 model's training state as plain tensors, so that its checkpoints need no pickle."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from torch import Tensor

from mifi.core.episodes import Flags
from mifi.learning.environments import TrainingEnvironments

_LOGGED_AS = {
    "actor_loss": "actor_loss",
    "policy_loss": "actor_loss",
    "policy_gradient_loss": "actor_loss",
    "critic_loss": "critic_loss",
    "value_loss": "critic_loss",
    "ent_coef": "ent_coef",
    "std": "action_std",
}


class BufferRounds:
    """SB3's replay buffer, read and written by round."""

    def __init__(self, buffer: ReplayBuffer, round_length: int) -> None:
        self._buffer, self._round_length = buffer, round_length
        fields: list[Any] = [buffer.observations, buffer.next_observations, buffer.actions]
        fields += [buffer.rewards, buffer.dones, buffer.timeouts]
        arrays = [
            a for each in fields for a in (each.values() if isinstance(each, dict) else [each])
        ]
        self._columns = [array.reshape(*array.shape[:2], -1) for array in arrays]
        self._first_round = 0

    def keep_from(self, first_round: int) -> None:
        """Empty the buffer for this round, unless that has been done."""
        if first_round != self._first_round:
            self._first_round = first_round
            self._buffer.reset()

    def truncate_newest(self, environments: Flags) -> None:
        """No return shall reach past the newest step of these."""
        newest = self._buffer.pos - 1
        still_open = environments & (self._buffer.dones[newest] == 0)
        self._buffer.dones[newest, still_open] = self._buffer.timeouts[newest, still_open] = 1

    def oldest_round(self, rounds_done: int) -> int:
        overwritten = max(self._steps_added(rounds_done) - self._buffer.buffer_size, 0)
        return self._first_round + overwritten // self._round_length

    def read(self, member: int, first_round: int, end_round: int) -> Tensor:
        steps = min((end_round - first_round) * self._round_length, self._buffer.buffer_size)
        rows = self._last_rows(steps, end_round)
        return torch.from_numpy(np.concatenate([column[rows] for column in self._columns], -1))

    def write(self, member: int, end_round: int, rows: Tensor) -> None:
        parts = rows.split([column.shape[-1] for column in self._columns], -1)
        for column, part in zip(self._columns, parts, strict=True):
            column[self._last_rows(len(rows), end_round)] = part.numpy()
        laps, self._buffer.pos = divmod(self._steps_added(end_round), self._buffer.buffer_size)
        self._buffer.full = laps > 0

    def _last_rows(self, count: int, end_round: int) -> NDArray[np.int64]:
        return (np.arange(-count, 0) + self._steps_added(end_round)) % self._buffer.buffer_size

    def _steps_added(self, end_round: int) -> int:
        return (end_round - self._first_round) * self._round_length


class ModelTrainer:
    """One SB3 model, as `Progress` sees it between rounds."""

    def __init__(
        self, model: BaseAlgorithm, environments: TrainingEnvironments, round_length: int
    ) -> None:
        self._model, self.environments = model, environments
        self._diagnostics: dict[str, float] = {}
        self.experience = None
        if isinstance(model, OffPolicyAlgorithm) and model.replay_buffer is not None:
            self.experience = BufferRounds(model.replay_buffer, round_length)

    def state(self) -> dict[str, Tensor]:
        parameters = self._model.get_parameters()
        state = {f"policy/{name}": value for name, value in parameters.pop("policy").items()}
        for optimizer, saved in parameters.items():
            for index, moments in saved["state"].items():
                state |= {f"{optimizer}/{index}/{key}": value for key, value in moments.items()}
        if isinstance(self._model, SAC) and self._model.log_ent_coef is not None:
            state["log_ent_coef"] = self._model.log_ent_coef
        return state | {"updates": torch.tensor(self._model._n_updates)}

    def load(self, state: Mapping[str, Tensor]) -> None:
        parameters = self._model.get_parameters()
        moments: dict[str, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
        for name, value in state.items():
            match name.split("/"):
                case ["policy", key]:
                    parameters["policy"][key] = value
                case [optimizer, index, key]:
                    moments[optimizer][int(index)][key] = value
        for optimizer, saved in moments.items():
            parameters[optimizer]["state"] = saved
        self._model.set_parameters(parameters)  # type: ignore[arg-type]
        self._model._n_updates = int(state["updates"])
        if isinstance(self._model, SAC) and self._model.log_ent_coef is not None:
            self._model.log_ent_coef.data.copy_(state["log_ent_coef"])

    def finite(self) -> list[bool]:
        tensors = all(value.isfinite().all() for value in self.state().values())
        return [tensors and all(map(math.isfinite, self.diagnostics()[0].values()))]

    def diagnostics(self) -> list[dict[str, float]]:
        logged = self._model.logger.name_to_value
        for theirs, ours in _LOGGED_AS.items():
            if f"train/{theirs}" in logged:
                self._diagnostics[ours] = float(logged[f"train/{theirs}"])
        return [dict(self._diagnostics)]

    def model(self, member: int) -> BaseAlgorithm:
        return self._model
