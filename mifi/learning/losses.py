"""The algorithms' losses, as Stable-Baselines3 defines them.

Every tensor begins with a dimension for the members of a cohort, and a loss is (members,). Members
share no weights, so the gradient of their losses' sum is each one's own.
"""

import torch
from torch import Tensor


def average(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """Over the batch of (members, batch). A sample of weight 0 is left out."""
    if weights is None:
        return values.mean(1)
    return (values * weights).sum(1) / weights.sum(1).clamp(min=1)


def standardise(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """(x − mean) / (sample standard deviation + 1e-8), over the batch of (members, batch)."""
    centred = values - average(values, weights)[:, None]
    if weights is None:
        variance = (centred * centred).sum(1) / (values.shape[1] - 1)
    else:
        variance = (centred * centred * weights).sum(1) / (weights.sum(1) - 1).clamp(min=1)
    return centred / (variance.sqrt()[:, None] + 1e-8)


def generalised_advantages(
    rewards: Tensor, values: Tensor, discounts: Tensor, gae_lambda: float
) -> Tensor:
    """Aₜ = δₜ + γₜ λ Aₜ₊₁, where δₜ = rₜ + γₜ Vₜ₊₁ − Vₜ (Schulman et al., 2016).

    `rewards` and `discounts` are (members, steps, lanes), and `values` has one step more. A
    discount is 0 at the last step of an episode.
    """
    advantages = rewards + discounts * values[:, 1:] - values[:, :-1]
    by_step, decays = advantages.unbind(1), (discounts * gae_lambda).unbind(1)
    for t in reversed(range(len(by_step) - 1)):
        by_step[t].add_(decays[t] * by_step[t + 1])
    return advantages


def policy_gradient_loss(log_prob: Tensor, advantages: Tensor, weights: Tensor | None) -> Tensor:
    """A2C's −mean(A log π) (Mnih et al., 2016). Inputs are (members, batch)."""
    return average(-advantages * log_prob, weights)


def clipped_surrogate_loss(
    log_ratio: Tensor, advantages: Tensor, clip_range: float, weights: Tensor | None
) -> Tensor:
    """PPO's −mean(min(r A, clip(r) A)), where r = π / π_old (Schulman et al., 2017)."""
    ratio, costs = log_ratio.exp(), -advantages
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return average(torch.maximum(costs * ratio, costs * clipped), weights)


def value_loss(
    values: Tensor,
    old_values: Tensor,
    returns: Tensor,
    clip_range: float | None,
    weights: Tensor | None,
) -> Tensor:
    """mean((V − R)²), with V held within `clip_range` of its old value."""
    if clip_range is not None:
        values = old_values + (values - old_values).clamp(-clip_range, clip_range)
    errors = values - returns
    return average(errors * errors, weights)


def critic_loss(q_values: Tensor, targets: Tensor) -> Tensor:
    """Σ over critics of mean((Q − y)²), for Q (members, critics, batch) and y (members, batch)."""
    errors = q_values - targets[:, None]
    return (errors * errors).mean(2).sum(1)


def deterministic_actor_loss(q_values: Tensor) -> Tensor:
    """−mean(Q(s, μ(s))) (Lillicrap et al., 2016), for the first critic's Q (members, 1, batch)."""
    return -q_values.mean((1, 2))


def soft_values(q_values: Tensor, log_prob: Tensor, ent_coef: Tensor) -> Tensor:
    """min Q(s, a) − α log π(a | s) (Haarnoja et al., 2018), with α (members, 1)."""
    return q_values.amin(1) - ent_coef * log_prob


def soft_actor_loss(q_values: Tensor, log_prob: Tensor, ent_coef: Tensor) -> Tensor:
    """SAC's −mean(soft value) of actions that the policy has just drawn."""
    return -soft_values(q_values, log_prob, ent_coef).mean(1)


def entropy_coefficient_loss(log_ent_coef: Tensor, log_prob: Tensor, target: float) -> Tensor:
    """−log α × mean(log π + target entropy), with log α (members, 1). The policy is held fixed."""
    return log_ent_coef.squeeze(1) * (-target - log_prob.detach().mean(1))
