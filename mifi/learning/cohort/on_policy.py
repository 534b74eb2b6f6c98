"""A2C and PPO. Each update follows Stable-Baselines3's."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from math import ceil
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from mifi.core.episodes import Flags
from mifi.core.spaces import Singles
from mifi.learning import losses
from mifi.learning.arrays import Array, as_array, as_tensor, library_of, send
from mifi.learning.cohort import draws
from mifi.learning.cohort.draws import Draws
from mifi.learning.cohort.encoders import build_network
from mifi.learning.cohort.learner import Learner, Setup, Transition
from mifi.learning.cohort.parameters import Adam, Optimizer
from mifi.learning.cohort.transfers import Inputs
from mifi.learning.distributions import Categorical, Gaussian
from mifi.spec.hyperparameters import A2C, PPO, OnPolicy

Settings = TypeVar("Settings", bound=OnPolicy)
_ADAM_EPS = 1e-5
_ROWS_AT_ONCE = 2048
"""A rollout goes through a network this many rows at a time, which keeps it in the cache."""


class Rollout(NamedTuple):
    """Each is (members, samples, …), with samples by step and then by lane."""

    observations: Tensor
    actions: Tensor
    values: Tensor
    advantages: Tensor
    alive: Tensor
    """1 where a lane held an agent. The others count in no loss."""


class OnPolicyLearner(Learner[Settings]):
    """What A2C and PPO share: they gather a rollout, and learn from it once it is full."""

    def __init__(self, settings: Settings, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        self._optimizer = self.optimizers["policy"] = self._new_optimizer()
        activation, spaces = settings.policy_kwargs.activation_fn, setup.spaces
        self.actor, self.critic = (
            build_network(name, self.weights["policy"], spaces, activation, self._optimizer)
            for name in ("actor", "critic")
        )
        self._choices, self._offset = spaces.choices, setup.first_step % settings.n_steps
        noise = (setup.lanes, sum(self._choices) or spaces.action_size)
        sampler = draws.gumbel if self._choices else draws.normal
        self._noise = Draws(setup.seeds, "policy", noise, sampler)

        rollout, device = (len(setup.seeds), settings.n_steps, setup.lanes), setup.device
        self.carried = {
            "observations": torch.zeros((*rollout, spaces.observation_size), device=device),
            "actions": torch.zeros((*rollout, spaces.action_size), device=device),
            "rewards": torch.zeros(rollout, device=device),
            "continues": torch.ones(rollout, device=device),
            "alive": torch.ones(rollout, device=device),
        }
        self._held = {name: as_array(tensor) for name, tensor in self.carried.items()}

    @abstractmethod
    def _learn_from_rollout(self, following: Tensor, orders: Array) -> None:
        """The rollout is whole, and `following` is what its last step led to."""

    def cut_short(self, steps_done: int, lanes: Flags, following: Singles) -> None:
        if held := (steps_done - self._offset) % self.settings.n_steps:
            given = np.array([held - 1]), lanes, following
            self._truncate(*(send(each, self.setup.device) for each in given))

    def _action_draws(self, step: int) -> Inputs:
        return (self._transfers.draw(self._noise, step),)

    def _act(self, observations: Tensor, *drawn: Array) -> Tensor:
        return self._policy(observations).sample(as_tensor(*drawn))

    def _entry(self, step: int, transition: Transition) -> Inputs:
        if transition.truncated is not None and not transition.truncated.any():
            transition = transition._replace(truncated=None)
        return self._transfers.place((step - self._offset) % self.settings.n_steps), transition

    def _store(self, *entry: Any) -> None:
        t, transition = entry
        held, xp = self._held, library_of(self._actions)
        held["observations"][:, t] = self._observations[:, None]
        held["actions"][:, t] = self._actions[:, None]
        held["rewards"][:, t] = transition.rewards[:, None]
        if transition.alive is not None:
            held["alive"][:, t] = xp.asarray(transition.alive[:, None], dtype=xp.float32)
        if transition.terminated is not None:
            held["continues"][:, t] = xp.asarray(~transition.terminated[:, None], dtype=xp.float32)
        if transition.truncated is not None:
            self._truncate(t, transition.truncated, transition.following)

    def _truncate(self, t: Array, lanes: Array, following: Array) -> None:
        """The value of what would have followed still counts."""
        held, xp = self._held, library_of(lanes)
        continues = held["continues"][:, t]
        cut = lanes[:, None] & (continues > 0)
        worth = as_array(self.settings.gamma * self._values(as_tensor(following)))
        held["rewards"][:, t] += xp.where(cut, worth[:, None], 0)
        held["continues"][:, t] = xp.where(cut, 0, continues)

    def _lesson(self, steps_done: int, transition: Transition) -> Inputs | None:
        rollouts, held = divmod(steps_done - self._offset, self.settings.n_steps)
        if held:
            return None
        return self._rates_after(steps_done), transition.following, self._drawn_orders(rollouts - 1)

    def _drawn_orders(self, rollout: int) -> Array:
        """Those in which the epochs take the rollout's samples, if it is shuffled."""
        return None

    def _learn(self, *lesson: Any) -> None:
        self._rates[:], following, orders = lesson
        self._learn_from_rollout(as_tensor(following), orders)
        self.carried["continues"].fill_(1)

    def _new_optimizer(self) -> Optimizer:
        return Adam(self.weights["policy"], self.learning_rates, _ADAM_EPS)

    def _policy(self, observations: Tensor) -> Gaussian | Categorical:
        if self._choices:
            return Categorical(self.actor(observations), self._choices)
        log_std = self._optimizer.parameters["log_std"].unsqueeze(1)
        return Gaussian(self.actor(observations), log_std)

    def _values(self, observations: Tensor) -> Tensor:
        return self.critic(observations).squeeze(-1)

    @torch.no_grad()
    def _rollout(self, following: Tensor) -> Rollout:
        held, settings = self.carried, self.settings
        seen = torch.cat([held["observations"], following[:, None]], 1)
        values = _in_pieces(self._values, seen.flatten(1, 2)).view(seen.shape[:3])
        advantages = losses.generalised_advantages(
            held["rewards"], values, settings.gamma * held["continues"], settings.gae_lambda
        )
        parts = (held["observations"], held["actions"], values[:, :-1], advantages, held["alive"])
        return Rollout(*(part.flatten(1, 2) for part in parts))

    def _weights_and_advantages(self, batch: Rollout) -> tuple[Tensor | None, Tensor]:
        weights = batch.alive if self.setup.spaces.agents > 1 else None
        if self.settings.normalize_advantage and batch.advantages.shape[1] > 1:
            return weights, losses.standardise(batch.advantages, weights)
        return weights, batch.advantages

    def _descend(
        self,
        batch: Rollout,
        weights: Tensor | None,
        policy: Gaussian | Categorical,
        actor_loss: Tensor,
        clip_range_vf: float | None = None,
    ) -> None:
        """Step on actor loss + vf_coef × value loss − ent_coef × entropy."""
        settings, returns = self.settings, batch.advantages + batch.values
        values = self._values(batch.observations)
        critic_loss = losses.value_loss(values, batch.values, returns, clip_range_vf, weights)
        loss = actor_loss + settings.vf_coef * critic_loss
        if settings.ent_coef:
            loss = loss - settings.ent_coef * losses.average(policy.entropy(), weights)
        self._optimizer.minimise(loss, settings.max_grad_norm)
        self.record("actor_loss", actor_loss)
        self.record("critic_loss", critic_loss)

    def diagnostics(self) -> list[dict[str, float]]:
        if self._diagnostics and not self._choices:
            self.record("action_std", self.weights["policy"].master.views["log_std"].exp().mean(1))
        return super().diagnostics()


class A2cLearner(OnPolicyLearner[A2C]):
    """A2C, which makes one update from each whole rollout."""

    def _new_optimizer(self) -> Optimizer:
        if not self.settings.use_rms_prop:
            return super()._new_optimizer()
        from mifi.learning.cohort.rmsprop import RMSprop  # loads Numba

        return RMSprop(self.weights["policy"], self.learning_rates, self.settings.rms_prop_eps)

    @property
    def _updates_per_lesson(self) -> int:
        return 1

    def _learn_from_rollout(self, following: Tensor, orders: Array) -> None:
        self._update_once(following)

    @torch.enable_grad()
    def update(self, following: Tensor) -> None:
        batch = self._rollout(following)
        weights, advantages = self._weights_and_advantages(batch)
        policy = self._policy(batch.observations)
        loss = losses.policy_gradient_loss(policy.log_prob(batch.actions), advantages, weights)
        self._descend(batch, weights, policy, loss)


class PpoLearner(OnPolicyLearner[PPO]):
    """PPO, which learns from each rollout in several epochs of shuffled minibatches."""

    def __init__(self, settings: PPO, setup: Setup, weights: Mapping[str, Tensor]) -> None:
        super().__init__(settings, setup, weights)
        size = settings.n_steps * setup.lanes
        self._orders = Draws(setup.seeds, "minibatches", (size,), draws.permutation)
        self._first_rows = torch.arange(len(setup.seeds), device=setup.device)[:, None] * size
        self._columns = [setup.spaces.observation_size, setup.spaces.action_size, 4]

    @property
    def _updates_per_lesson(self) -> int:
        settings = self.settings
        return settings.n_epochs * ceil(settings.n_steps * self.setup.lanes / settings.batch_size)

    def _drawn_orders(self, rollout: int) -> Array:
        return self._transfers.draw_many(self._orders, rollout, self.settings.n_epochs)

    def _learn_from_rollout(self, following: Tensor, orders: Array) -> None:
        settings, rollout = self.settings, self._rollout(following)
        log_probs = _in_pieces(self._log_prob, rollout.observations, rollout.actions)
        numbers = torch.stack([*rollout[2:], log_probs], -1)
        rows = torch.cat([*rollout[:2], numbers], -1).flatten(0, 1)
        for order in orders:
            for minibatch in (as_tensor(order) + self._first_rows).split(settings.batch_size, 1):
                self._update_once(
                    rows.index_select(0, minibatch.flatten()).view(*minibatch.shape, -1)
                )

    @torch.enable_grad()
    def update(self, rows: Tensor) -> None:
        """A row is a sample of a `Rollout`, and then its action's log-probability when drawn."""
        observations, actions, numbers = rows.split(self._columns, -1)
        *rest, old_log_prob = numbers.unbind(-1)
        batch = Rollout(observations.to(self.setup.dtype).contiguous(), actions, *rest)
        weights, advantages = self._weights_and_advantages(batch)
        policy = self._policy(batch.observations)
        log_ratio = policy.log_prob(actions) - old_log_prob
        loss = losses.clipped_surrogate_loss(
            log_ratio, advantages, self.settings.clip_range, weights
        )
        self._descend(batch, weights, policy, loss, self.settings.clip_range_vf)

    def _log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self._policy(observations).log_prob(actions)


def _in_pieces(function: Callable[..., Tensor], *samples: Tensor) -> Tensor:
    if samples[0].shape[1] <= _ROWS_AT_ONCE:
        return function(*samples)
    return torch.cat([*map(function, *(each.split(_ROWS_AT_ONCE, 1) for each in samples))], 1)
