"""SAC, TD3 and DDPG. Each update follows Stable-Baselines3's, with its gradients written out."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import torch
from torch import Tensor

from mifi.learning.cohort import draws
from mifi.learning.cohort.draws import Draws
from mifi.learning.cohort.learner import Learner, Setup
from mifi.learning.cohort.networks import Network
from mifi.learning.cohort.parameters import Optimizer
from mifi.learning.cohort.replay_buffer import ACTION_SIZE, ReplayBuffer

if TYPE_CHECKING:
    from mifi.spec.hyperparameters import SAC, OffPolicy

Settings = TypeVar("Settings", bound="OffPolicy")
ACTIONS = slice(-ACTION_SIZE, None)
"""The action's place in a critic's input."""


class OffPolicyLearner(Learner[Settings]):
    noise_per_sample = 1
    buffer: ReplayBuffer
    """Set by the engine, because it outlives the learners between two branchings."""

    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self.optimizers = {
            group: Optimizer(group_weights, self.learning_rate)
            for group, group_weights in self.weights.items()
            if not group.endswith("_target")
        }
        self.actor, self.critic = self._network("actor"), self._network("critic")
        self.critic_target = self._network("critic_target")
        self._critics = settings.policy_kwargs.n_critics

        actions, seeds = (setup.n_envs, ACTION_SIZE), setup.seeds
        update_noise = (self.noise_per_sample * settings.batch_size, ACTION_SIZE)
        self._warm_up = Draws(seeds, "warm-up", actions, draws.uniform_action)
        self._action_noise = Draws(seeds, "action noise", actions, draws.normal)
        self._samples = Draws(seeds, "samples", (settings.batch_size,), draws.fraction)
        self._update_noise = Draws(seeds, "update noise", update_noise, draws.normal)

    @abstractmethod
    def _policy_actions(self, step: int, observations: Tensor) -> Tensor: ...

    @abstractmethod
    def moves_targets(self, update_number: int, number_in_burst: int) -> bool: ...

    def act(self, step: int, observations: Tensor) -> Tensor:
        if step * self.setup.n_envs < self.settings.learning_starts:
            actions = self._tensor(self._warm_up[step])
        else:
            actions = self._policy_actions(step, observations)
        if sigma := self.settings.action_noise:
            actions = actions.add(self._tensor(self._action_noise[step]), alpha=sigma).clamp_(-1, 1)
        return actions

    def observe(
        self, step: int, observations: Tensor, actions: Tensor, rewards: Tensor, following: Tensor
    ) -> None:
        settings, steps_done = self.settings, step + 1
        self.buffer.add(step, observations, actions, rewards, following)
        period = settings.train_freq * self.setup.n_envs
        earlier_bursts = steps_done // settings.train_freq - settings.learning_starts // period - 1
        if steps_done % settings.train_freq or earlier_bursts < 0:
            return
        self._set_learning_rate(steps_done)
        burst = settings.gradient_steps if settings.gradient_steps > 0 else period
        for number_in_burst in range(burst):
            number = earlier_bursts * burst + number_in_burst
            self._captured_update(
                *self.buffer.sample(
                    self._samples[number], steps_done, settings.n_steps, settings.gamma
                ),
                self._tensor(self._update_noise[number]),
                move_targets=self.moves_targets(number, number_in_burst),
            )

    def _network(self, group: str, first_copy_only: bool = False) -> Network:
        optimizer = self.optimizers.get(group)
        return Network(
            "net",
            self.weights[group],
            self.settings.policy_kwargs.activation_fn,
            optimizer.gradients if optimizer else None,
            first_copy_only,
        )

    def _for_each_critic(self, x: Tensor) -> Tensor:
        return x[:, None].expand(-1, self._critics, -1, -1).flatten(0, 1)

    def _by_member(self, x: Tensor) -> Tensor:
        """(members × critics, batch, features) -> (members, critics, batch, features)."""
        return x.view(-1, self._critics, *x.shape[1:])

    def _target_value(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = self._for_each_critic(torch.cat([observations, actions], -1))
        return self._by_member(self.critic_target(inputs)).amin(1)

    def _fit_critics(self, observations_actions: Tensor, targets: Tensor, weight: float) -> None:
        """Step on weight × Σ_critics mean((Q − target)²)."""
        q = self.critic.forward(self._for_each_critic(observations_actions))
        errors = self._by_member(q.output) - targets[:, None]
        scale = weight / targets.shape[1]
        self.record("critic_loss", errors.square().sum((1, 2, 3)) * scale)
        self.critic.backward(q, errors.flatten(0, 1) * (2 * scale))
        self.optimizers["critic"].step()

    def _move_target(self, group: str) -> None:
        self.weights[f"{group}_target"].follow(self.weights[group], self.settings.tau)


class Td3Learner(OffPolicyLearner["OffPolicy"]):
    """TD3, and DDPG as its case with one critic, no delay and no target noise."""

    def __init__(self, settings: "OffPolicy", setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self._delay: int = getattr(settings, "policy_delay", 1)
        self._noise_std: float = getattr(settings, "target_policy_noise", 0)
        self._noise_clip: float = getattr(settings, "target_noise_clip", 0)
        self._actor_target = self._network("actor_target")
        self._first_critic = self._network("critic", first_copy_only=True)

    def _policy_actions(self, step: int, observations: Tensor) -> Tensor:
        return self.actor(observations).tanh_()

    def moves_targets(self, update_number: int, number_in_burst: int) -> bool:
        return (update_number + 1) % self._delay == 0

    def update(
        self,
        observations_actions: Tensor,
        returns: Tensor,
        discounts: Tensor,
        following: Tensor,
        noise: Tensor,
        move_targets: bool,
    ) -> None:
        smoothing = (noise * self._noise_std).clamp_(-self._noise_clip, self._noise_clip)
        next_actions = self._actor_target(following).tanh_().add_(smoothing).clamp_(-1, 1)
        targets = returns + discounts * self._target_value(following, next_actions)
        self._fit_critics(observations_actions, targets, weight=1)
        if not move_targets:
            return

        # The actor's loss is −mean(Q₁(s, tanh(μ(s)))).
        observations = observations_actions[..., :-ACTION_SIZE]
        policy = self.actor.forward(observations)
        actions = policy.output.tanh()
        q = self._first_critic.forward(torch.cat([observations, actions], -1))
        self.record("actor_loss", -q.output.mean((1, 2)))
        d_q = torch.full_like(q.output, -1 / actions.shape[1])
        d_actions = self._first_critic.input_gradient(q, d_q, ACTIONS)
        self.actor.backward(policy, d_actions * (1 - actions.square()))
        self.optimizers["actor"].step()
        self._move_target("critic")
        self._move_target("actor")


class _Squashed(NamedTuple):
    actions: Tensor
    """tanh(μ + σ ε)."""
    deviation: Tensor
    """σ ε."""
    log_std: Tensor


class SacLearner(OffPolicyLearner["SAC"]):
    noise_per_sample = 2  # for the batch's observations, then for those that follow

    def __init__(self, settings: "SAC", setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self._policy_noise = Draws(setup.seeds, "policy", (setup.n_envs, ACTION_SIZE), draws.normal)
        target = settings.target_entropy
        self._target_entropy = -ACTION_SIZE if isinstance(target, str) else target

    def _policy_actions(self, step: int, observations: Tensor) -> Tensor:
        return _squash(self.actor(observations), self._tensor(self._policy_noise[step])).actions

    def moves_targets(self, update_number: int, number_in_burst: int) -> bool:
        return number_in_burst % self.settings.target_update_interval == 0

    def update(
        self,
        observations_actions: Tensor,
        returns: Tensor,
        discounts: Tensor,
        following: Tensor,
        noise: Tensor,
        move_targets: bool,
    ) -> None:
        size = returns.shape[1]
        observations = observations_actions[..., :-ACTION_SIZE]
        policy = self.actor.forward(observations)
        both = _squash(torch.cat([policy.output, self.actor(following)], 1), noise)
        slopes = 1 - both.actions.square()
        log_densities = (slopes + 1e-6).log_().add_(both.log_std).addcmul_(noise, noise, value=0.5)
        log_probs = log_densities.sum(-1, keepdim=True).neg_().sub_(math.log(2 * math.pi))
        log_prob, next_log_prob = log_probs.split(size, 1)
        actions, next_actions = both.actions.split(size, 1)

        ent_coef = self._step_ent_coef(log_prob)
        soft_value = self._target_value(following, next_actions) - ent_coef * next_log_prob
        self._fit_critics(observations_actions, returns + discounts * soft_value, weight=0.5)

        # The actor's loss is mean(α log π(a|s) − min Q(s, a)), with a = tanh(u), u = μ + σ ε and
        # log π = −Σ (ε²/2 + log σ + log(1 − a² + 1e-6)) + a constant.
        q = self.critic.forward(self._for_each_critic(torch.cat([observations, actions], -1)))
        values = self._by_member(q.output)
        lowest = values.amin(1, keepdim=True)
        self.record("actor_loss", (ent_coef * log_prob - lowest[:, 0]).mean((1, 2)))
        is_lowest = (values == lowest).float()
        d_q = is_lowest.div_(is_lowest.sum(1, keepdim=True)).flatten(0, 1)
        q_slope = self._by_member(self.critic.input_gradient(q, d_q, ACTIONS)).sum(1)
        slope = slopes[:, :size]
        d_u = (2 * ent_coef * actions / (slope + 1e-6) - q_slope) * slope
        unclamped = both.log_std[:, :size] == policy.output[..., ACTION_SIZE:]
        d_log_std = (d_u * both.deviation[:, :size] - ent_coef) * unclamped
        self.actor.backward(policy, torch.cat([d_u, d_log_std], -1).div_(size))
        self.optimizers["actor"].step()
        if move_targets:
            self._move_target("critic")

    def _step_ent_coef(self, log_prob: Tensor) -> Tensor:
        """α (members, 1, 1) as it was before this step on −log α × mean(log π + target)."""
        if isinstance(self.settings.ent_coef, float):
            ent_coef = torch.full_like(log_prob[:, 0, 0], self.settings.ent_coef)
        else:
            optimizer = self.optimizers["entropy"]
            ent_coef = optimizer.weights.master.all.exp()
            optimizer.gradients.all.copy_(-log_prob.mean((1, 2)) - self._target_entropy)
            optimizer.step()
        self.record("ent_coef", ent_coef)
        return ent_coef[:, None, None]


def _squash(output: Tensor, noise: Tensor) -> _Squashed:
    mean, log_std = output.split(ACTION_SIZE, -1)
    log_std = log_std.clamp(-20, 2)
    deviation = log_std.exp().mul_(noise)
    return _Squashed((mean + deviation).tanh_(), deviation, log_std)
