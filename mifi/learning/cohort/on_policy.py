"""A2C and PPO. Each update follows Stable-Baselines3's, with its gradients written out."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor

from mifi.learning.cohort import draws
from mifi.learning.cohort.draws import Draws
from mifi.learning.cohort.learner import Learner, Setup
from mifi.learning.cohort.networks import Network
from mifi.learning.cohort.parameters import Optimizer
from mifi.learning.cohort.replay_buffer import ACTION_SIZE

if TYPE_CHECKING:
    from mifi.spec.hyperparameters import PPO, OnPolicy

Settings = TypeVar("Settings", bound="OnPolicy")
_ADAM_EPS = 1e-5
_VALUE_ROWS = 2048
"""Values are computed this many rows at a time, which keeps activations in the cache."""


class OnPolicyLearner(Learner[Settings]):
    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        policy, rmsprop = self.weights["policy"], getattr(settings, "use_rms_prop", False)
        eps = getattr(settings, "rms_prop_eps", _ADAM_EPS) if rmsprop else _ADAM_EPS
        self._optimizer = self.optimizers["policy"] = Optimizer(
            policy, self.learning_rate, eps, rmsprop
        )
        self.actor, self.critic = (
            Network(name, policy, settings.policy_kwargs.activation_fn, self._optimizer.gradients)
            for name in ("actor", "critic")
        )
        self._log_std = policy.master.views["log_std"][:, None]
        self._noise = Draws(setup.seeds, "policy", (setup.n_envs, ACTION_SIZE), draws.normal)

        observation_size = policy.master.views["actor.0.weight"].shape[-1]
        self._columns = [observation_size, ACTION_SIZE, 1, 1, 1]
        rollout = (len(setup.seeds), settings.n_steps, setup.n_envs)
        features = {"observations": observation_size, "actions": 2, "noise": 2, "rewards": 1}
        self.carried = {
            name: torch.zeros((*rollout, size), device=setup.device)
            for name, size in features.items()
        }

    @abstractmethod
    def learn_from(self, samples: Tensor, rollout_number: int) -> None:
        """`samples` are (members, rollout size, features), as `update` takes them."""

    @abstractmethod
    def _policy_loss(
        self, log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its derivative by `log_prob`."""

    def _value_errors(self, values: Tensor, old: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's error, and half the derivative of its square by `values`."""
        errors = values - returns
        return errors, errors

    def act(self, step: int, observations: Tensor) -> Tensor:
        noise = self._tensor(self._noise[step])
        self.carried["noise"][:, step % self.settings.n_steps] = noise
        return self.actor(observations).addcmul_(noise, self._log_std.exp())

    def observe(
        self, step: int, observations: Tensor, actions: Tensor, rewards: Tensor, following: Tensor
    ) -> None:
        rollout_number, t = divmod(step, self.settings.n_steps)
        rewards = rewards[..., None]
        if self._ends_episode(step):  # a truncation, so the value that follows still counts
            rewards = rewards + self.settings.gamma * self.critic(following)
        self.carried["observations"][:, t] = observations
        self.carried["actions"][:, t] = actions
        self.carried["rewards"][:, t] = rewards
        if t + 1 == self.settings.n_steps:
            self._set_learning_rate(step + 1)
            self.learn_from(self._samples(step - t, following), rollout_number)

    def update(self, samples: Tensor) -> None:
        """A row is an observation, action, old log-probability, old value and advantage.

        The loss is mean(policy loss) + vf_coef × mean(value error²) − ent_coef × entropy.
        """
        settings, size = self.settings, samples.shape[1]
        observations, actions, old_log_prob, old_values, advantages = samples.split(
            self._columns, -1
        )
        observations = observations.to(self.setup.dtype).contiguous()
        returns = advantages + old_values
        if settings.normalize_advantage and size > 1:
            std, mean = torch.std_mean(advantages, 1, keepdim=True)
            advantages = (advantages - mean) / (std + 1e-8)

        policy, inverse_std = self.actor.forward(observations), (-self._log_std).exp()
        noise = (actions - policy.output) * inverse_std
        loss, d_log_prob = self._policy_loss(self._log_prob(noise), old_log_prob, advantages)
        d_log_prob = d_log_prob / size
        self.actor.backward(policy, d_log_prob * noise * inverse_std)
        d_log_std = (d_log_prob * (noise.square() - 1)).sum(1) - settings.ent_coef
        self._optimizer.gradients.views["log_std"].copy_(d_log_std)

        values = self.critic.forward(observations)
        errors, slopes = self._value_errors(values.output, old_values, returns)
        self.critic.backward(values, slopes * (2 * settings.vf_coef / size))

        self._optimizer.clip_gradients(settings.max_grad_norm)
        self._optimizer.step()
        self.record("actor_loss", loss.mean((1, 2)))
        self.record("critic_loss", errors.square().mean((1, 2)))
        self.record("action_std", self._log_std.exp().mean((1, 2)))

    def _ends_episode(self, step: int) -> bool:
        return (step + 1) % self.setup.episode_steps == 0

    def _log_prob(self, noise: Tensor) -> Tensor:
        """Of the action μ + σ × noise: −Σ (noise²/2 + log σ) − log 2π."""
        terms = torch.addcmul(self._log_std, noise, noise, value=0.5)
        return -math.log(2 * math.pi) - (terms[..., :1] + terms[..., 1:])

    def _samples(self, first_step: int, following: Tensor) -> Tensor:
        """The rollout with generalised advantage estimates: A_t = δ_t + γ λ A_(t+1)."""
        rollout, gamma = self.carried, self.settings.gamma
        rows = torch.cat([rollout["observations"], following[:, None]], 1).flatten(1, 2)
        values = torch.cat([self.critic(part) for part in rows.split(_VALUE_ROWS, 1)], 1)
        values = values.unflatten(1, (-1, self.setup.n_envs))
        advantages = rollout["rewards"] - values[:, :-1]
        by_step, next_values = advantages.unbind(1), values[:, 1:].unbind(1)
        for t in reversed(range(len(by_step))):
            if not self._ends_episode(first_step + t):
                by_step[t].add_(next_values[t], alpha=gamma)
                if t + 1 < len(by_step):
                    by_step[t].add_(by_step[t + 1], alpha=gamma * self.settings.gae_lambda)
        log_probs = self._log_prob(rollout["noise"].flatten(1, 2)).view_as(advantages)
        columns = [rollout["observations"], rollout["actions"], log_probs, values[:, :-1]]
        return torch.cat([*columns, advantages], -1).flatten(1, 2)


class A2cLearner(OnPolicyLearner["OnPolicy"]):
    def learn_from(self, samples: Tensor, rollout_number: int) -> None:
        self._captured_update(samples)

    def _policy_loss(
        self, log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor
    ) -> tuple[Tensor, Tensor]:
        return -advantages * log_prob, -advantages


class PpoLearner(OnPolicyLearner["PPO"]):
    def __init__(self, settings: "PPO", setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        size = settings.n_steps * setup.n_envs
        self._orders = Draws(setup.seeds, "minibatches", (size,), draws.permutation)
        self._first_rows = torch.arange(len(setup.seeds), device=setup.device)[:, None] * size

    def learn_from(self, samples: Tensor, rollout_number: int) -> None:
        settings, rows = self.settings, samples.flatten(0, 1)
        for epoch in range(settings.n_epochs):
            order = self._tensor(self._orders[rollout_number * settings.n_epochs + epoch])
            for minibatch in (order + self._first_rows).split(settings.batch_size, 1):
                self._captured_update(
                    rows.index_select(0, minibatch.flatten()).view(*minibatch.shape, -1)
                )

    def _policy_loss(
        self, log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor
    ) -> tuple[Tensor, Tensor]:
        """−min(A r, A clip(r)) with r = π / π_old; flat where the clipped term is the lower."""
        ratio, limit = (log_prob - old_log_prob).exp_(), self.settings.clip_range
        free, clipped = -advantages * ratio, -advantages * ratio.clamp(1 - limit, 1 + limit)
        return torch.maximum(free, clipped), torch.where(free >= clipped, free, 0)

    def _value_errors(self, values: Tensor, old: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        if (limit := self.settings.clip_range_vf) is None:
            return super()._value_errors(values, old, returns)
        change = values - old
        errors = old + change.clamp(-limit, limit) - returns
        return errors, errors * (change.abs() <= limit)
