"""A policy's distribution over actions (members, batch, action size).

Unlike torch's own, these take their random numbers from the caller, and check nothing on the host.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_LOG_SQRT_TAU = math.log(math.tau) / 2


class Gaussian(NamedTuple):
    """A distribution of continuous actions whose numbers are independent and normal."""

    mean: Tensor
    log_std: Tensor
    """(members, 1, action size)"""

    def sample(self, normal_noise: Tensor) -> Tensor:
        return self.mean + normal_noise * self.log_std.exp()

    def log_prob(self, actions: Tensor) -> Tensor:
        return _normal_log_prob((actions - self.mean) / self.log_std.exp(), self.log_std)

    def entropy(self) -> Tensor:
        return (self.log_std + (_LOG_SQRT_TAU + 0.5)).sum(-1)


class Categorical(NamedTuple):
    """A distribution of discrete actions, each of which is one or more independent choices."""

    logits: Tensor
    choices: Sequence[int]
    """How many of the logits belong to each number of the action."""

    def sample(self, gumbel_noise: Tensor) -> Tensor:
        parts = (self.logits + gumbel_noise).split(list(self.choices), -1)
        return torch.stack([part.argmax(-1) for part in parts], -1).float()

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen = zip(self._log_probs(), actions.long().split(1, -1), strict=True)
        return torch.cat([logs.gather(-1, choice) for logs, choice in chosen], -1).sum(-1)

    def entropy(self) -> Tensor:
        logs = torch.cat(self._log_probs(), -1)
        return -(logs.exp() * logs).sum(-1)

    def _log_probs(self) -> list[Tensor]:
        return [part.log_softmax(-1) for part in self.logits.split(list(self.choices), -1)]


class SquashedGaussian:
    """SAC's tanh(μ + σ ε), from an output that holds μ and then log σ."""

    def __init__(self, output: Tensor, normal_noise: Tensor) -> None:
        mean, log_std = output.chunk(2, -1)
        self._noise, self._log_std = normal_noise, log_std.clamp(-20, 2)
        self.actions = (mean + normal_noise * self._log_std.exp()).tanh()

    def log_prob(self) -> Tensor:
        """Of `actions`."""
        log_slopes = (1 - self.actions * self.actions + 1e-6).log()
        return _normal_log_prob(self._noise, self._log_std + log_slopes)


def _normal_log_prob(standardised: Tensor, log_scale: Tensor) -> Tensor:
    return (standardised * standardised * -0.5 - (log_scale + _LOG_SQRT_TAU)).sum(-1)
