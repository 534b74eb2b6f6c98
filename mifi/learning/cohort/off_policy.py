"""SAC, TD3 and DDPG. Each update follows Stable-Baselines3's."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from mifi.core.episodes import Flags
from mifi.core.spaces import Singles
from mifi.learning import losses
from mifi.learning.arrays import Array, as_tensor
from mifi.learning.cohort import draws
from mifi.learning.cohort.draws import Draws
from mifi.learning.cohort.encoders import Network, build_network
from mifi.learning.cohort.learner import Learner, Setup, Transition
from mifi.learning.cohort.mirroring import HalfMirror
from mifi.learning.cohort.parameters import Adam
from mifi.learning.cohort.replay_buffer import Entry, ReplayBuffer
from mifi.learning.cohort.transfers import Inputs
from mifi.learning.distributions import SquashedGaussian
from mifi.spec.hyperparameters import SAC, OffPolicy

Settings = TypeVar("Settings", bound=OffPolicy)


class OffPolicyLearner(Learner[Settings]):
    """Its actions lie within ±1, which stands for the bounds of the task's."""

    noise_per_sample = 1
    _policy_noise: Draws | None = None
    buffer: ReplayBuffer
    """Set by the engine, because it outlives the learners between two branchings."""

    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self.optimizers = {
            group: Adam(group_weights, self.learning_rates)
            for group, group_weights in self.weights.items()
            if not group.endswith("_target")
        }
        self.actor, self.critic = self._network("actor"), self._network("critic")
        self.critic_target = self._network("critic_target")
        low, high = setup.spaces.action_bounds
        self._centre, self._reach = (high + low) / 2, (high - low) / 2
        self._mirrors: dict[str, HalfMirror] = {}
        if settings.mirror_samples and (mirror := setup.spaces.mirror):
            seen, done = (HalfMirror(r, setup.device) for r in (mirror.observation, mirror.action))
            self._mirrors = {"observations": seen, "actions": done, "following": seen}

        actions, seeds = (setup.lanes, setup.spaces.action_size), setup.seeds
        update_noise = (self.noise_per_sample * settings.batch_size, setup.spaces.action_size)
        self._warm_up = Draws(seeds, "warm-up", actions, draws.uniform_action)
        self._action_noise = Draws(seeds, "action noise", actions, draws.normal)
        self._samples = Draws(seeds, "samples", (settings.batch_size,), draws.fraction)
        self._update_noise = Draws(seeds, "update noise", update_noise, draws.normal)

    @abstractmethod
    def _policy_actions(self, observations: Tensor, noise: Array) -> Tensor: ...

    @abstractmethod
    def moves_targets(self, update_number: int, number_in_burst: int) -> bool: ...

    def in_task_units(self, actions: Singles) -> Singles:
        return self._centre + self._reach * actions

    def cut_short(self, steps_done: int, lanes: Flags, following: Singles) -> None:
        self.buffer.truncate(steps_done - 1, lanes)

    def _action_draws(self, step: int) -> Inputs:
        draw, settings = self._transfers.draw, self.settings
        noise = draw(self._action_noise, step) if settings.action_noise else None
        if step * self.setup.n_envs < settings.learning_starts and not self.setup.refill_steps:
            return draw(self._warm_up, step), None, noise
        return None, self._policy_noise and draw(self._policy_noise, step), noise

    def _act(self, observations: Tensor, *drawn: Array) -> Tensor:
        warm_up, policy_noise, noise = drawn
        if warm_up is None:
            actions = self._policy_actions(observations, policy_noise)
        else:
            actions = as_tensor(warm_up)
        if noise is not None:
            actions = (actions + as_tensor(noise * self.settings.action_noise)).clamp_(-1, 1)
        return actions

    def _entry(self, step: int, transition: Transition) -> Inputs:
        return self.buffer.entry(step, transition)

    def _store(self, *entry: Array) -> None:
        self.buffer.add(self._observations, self._actions, Entry(*entry))

    @property
    def _updates_per_lesson(self) -> int:
        stated = self.settings.gradient_steps
        return stated if stated > 0 else self.settings.train_freq * self.setup.n_envs

    def _lesson(self, steps_done: int, transition: Transition) -> Inputs | None:
        settings, count = self.settings, self._updates_per_lesson
        period = settings.train_freq * self.setup.n_envs
        earlier = steps_done // settings.train_freq - settings.learning_starts // period - 1
        if steps_done % settings.train_freq or earlier < 0 or steps_done <= self.setup.refill_steps:
            return None
        extent = self.buffer.extent(steps_done)
        numbers = range(earlier * count, (earlier + 1) * count)
        if self.setup.spaces.agents > 1:
            fractions = np.stack([self.buffer.on_agents(self._samples[n], extent) for n in numbers])
        else:
            fractions = self._transfers.draw_many(self._samples, earlier, count)
        noise = self._transfers.draw_many(self._update_noise, earlier, count)
        moves = tuple(map(self.moves_targets, numbers, range(count)))
        return self._rates_after(steps_done), extent, fractions, noise, moves

    def _learn(self, *lesson: Any) -> None:
        self._rates[:], extent, fractions, noise, moves = lesson
        for at, move_targets in enumerate(moves):
            samples = self.buffer.sample(fractions[at], extent)
            for name, mirror in self._mirrors.items():
                mirror(getattr(samples, name))
            self._update_once(*samples, as_tensor(noise[at]), move_targets=move_targets)

    def _copies(self, group: str) -> int:
        return self.settings.policy_kwargs.n_critics if group.startswith("critic") else 1

    def _network(self, group: str, frozen: bool = False, first_only: bool = False) -> Network:
        activation = self.settings.policy_kwargs.activation_fn
        optimizer = None if frozen else self.optimizers.get(group)
        weights, spaces = self.weights[group], self.setup.spaces
        return build_network("net", weights, spaces, activation, optimizer, first_only)

    def _q_values(self, critic: Network, observations: Tensor, actions: Tensor) -> Tensor:
        """(members, critics, batch)"""
        return critic(observations, actions).view(len(actions), -1, actions.shape[1])

    def _minimise(self, group: str, loss: Tensor) -> None:
        self.record(f"{group}_loss", loss)
        self.optimizers[group].minimise(loss)

    def _move_target(self, group: str) -> None:
        self.weights[f"{group}_target"].follow(self.weights[group], self.settings.tau)


class Td3Learner(OffPolicyLearner[OffPolicy]):
    """TD3, and DDPG as its case with one critic, no delay and no target noise."""

    def __init__(self, settings: OffPolicy, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self._delay: int = getattr(settings, "policy_delay", 1)
        self._noise_std: float = getattr(settings, "target_policy_noise", 0)
        self._noise_clip: float = getattr(settings, "target_noise_clip", 0)
        self._actor_target = self._network("actor_target")
        self._judge = self._network("critic", frozen=True, first_only=True)

    def _policy_actions(self, observations: Tensor, noise: Array) -> Tensor:
        return self.actor(observations).tanh_()

    def moves_targets(self, update_number: int, number_in_burst: int) -> bool:
        return (update_number + 1) % self._delay == 0

    @torch.enable_grad()
    def update(
        self,
        observations: Tensor,
        actions: Tensor,
        returns: Tensor,
        discounts: Tensor,
        following: Tensor,
        noise: Tensor,
        move_targets: bool,
    ) -> None:
        with torch.no_grad():
            smoothing = (noise * self._noise_std).clamp_(-self._noise_clip, self._noise_clip)
            next_actions = self._actor_target(following).tanh_().add_(smoothing).clamp_(-1, 1)
            next_values = self._q_values(self.critic_target, following, next_actions).amin(1)
            targets = returns + discounts * next_values
        q_values = self._q_values(self.critic, observations, actions)
        self._minimise("critic", losses.critic_loss(q_values, targets))
        if move_targets:
            q_values = self._q_values(self._judge, observations, self.actor(observations).tanh())
            self._minimise("actor", losses.deterministic_actor_loss(q_values))
            self._move_target("critic")
            self._move_target("actor")


class SacLearner(OffPolicyLearner[SAC]):
    """Soft actor-critic for all the members of a cohort at once."""

    noise_per_sample = 2  # for the batch's observations, then for those that follow

    def __init__(self, settings: SAC, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        size, target = setup.spaces.action_size, settings.target_entropy
        self._policy_noise = Draws(setup.seeds, "policy", (setup.lanes, size), draws.normal)
        self._target_entropy = -size if isinstance(target, str) else target
        self._judge = self._network("critic", frozen=True)

    def _policy_actions(self, observations: Tensor, noise: Array) -> Tensor:
        return SquashedGaussian(self.actor(observations), as_tensor(noise)).actions

    def moves_targets(self, update_number: int, number_in_burst: int) -> bool:
        return number_in_burst % self.settings.target_update_interval == 0

    @torch.enable_grad()
    def update(
        self,
        observations: Tensor,
        actions: Tensor,
        returns: Tensor,
        discounts: Tensor,
        following: Tensor,
        noise: Tensor,
        move_targets: bool,
    ) -> None:
        noise, next_noise = noise.chunk(2, 1)
        policy = SquashedGaussian(self.actor(observations), noise)
        log_prob = policy.log_prob()
        ent_coef = self._step_ent_coef(log_prob)
        with torch.no_grad():
            next_policy = SquashedGaussian(self.actor(following), next_noise)
            next_q_values = self._q_values(self.critic_target, following, next_policy.actions)
            next_values = losses.soft_values(next_q_values, next_policy.log_prob(), ent_coef)
            targets = returns + discounts * next_values
        q_values = self._q_values(self.critic, observations, actions)
        self._minimise("critic", losses.critic_loss(q_values, targets) / 2)

        q_values = self._q_values(self._judge, observations, policy.actions)
        self._minimise("actor", losses.soft_actor_loss(q_values, log_prob, ent_coef))
        if move_targets:
            self._move_target("critic")

    def _step_ent_coef(self, log_prob: Tensor) -> Tensor:
        """α (members, 1), as it was before this step."""
        if isinstance(self.settings.ent_coef, float):
            ent_coef = log_prob.new_full((len(log_prob), 1), self.settings.ent_coef)
        else:
            optimizer = self.optimizers["entropy"]
            log_ent_coef = optimizer.parameters["log_ent_coef"]
            ent_coef = log_ent_coef.detach().exp()
            optimizer.minimise(
                losses.entropy_coefficient_loss(log_ent_coef, log_prob, self._target_entropy)
            )
        self.record("ent_coef", ent_coef[:, 0])
        return ent_coef
