"""Moves one member's weights and optimiser state between an SB3 model and the cohort's tensors."""

from collections.abc import Iterator, Mapping
from typing import cast

import torch
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor, nn

from mifi.learning.cohort.parameters import Tensors
from mifi.learning.sb3.encoders import linear_layers
from mifi.learning.sb3.models import optimizers_of

Entry = tuple[str, list[Tensor], tuple[int, ...]]
"""A cohort tensor's name, the SB3 parameters it joins (twin critics, SAC's heads), its shape."""
_MOMENTS = {"means": "exp_avg", "squares": "exp_avg_sq"}


def read_weights(model: BaseAlgorithm) -> Tensors:
    """Without the member dimension."""
    return {name: torch.cat(parts).detach().view(shape) for name, parts, shape in _layout(model)}


def read_optimizers(model: BaseAlgorithm) -> Tensors:
    """As in a learner's `state()`, without the member dimension. Before a step, all is zero."""
    state, optimizer_of = {}, _optimizers_by_parameter(model)
    for name, parts, shape in _layout(model):
        if optimizer := optimizer_of.get(parts[0]):
            group, _, tensor = name.partition("/")
            saved = [optimizer.state[part] for part in parts]
            state[f"optimizer/{group}/steps"] = saved[0].get("step", torch.zeros(()))
            for ours, theirs in _moments(optimizer).items():
                pieces = [own.get(theirs, 0 * part) for own, part in zip(saved, parts, strict=True)]
                state[f"optimizer/{group}/{ours}/{tensor}"] = torch.cat(pieces).detach().view(shape)
    return state


@torch.no_grad()
def write_state(model: BaseAlgorithm, state: Mapping[str, Tensor]) -> None:
    """Give the model one member's weights and optimiser state, from its learner's `state()`."""
    optimizer_of = _optimizers_by_parameter(model)
    for name, parts, _ in _layout(model):
        for part, piece in _pieces(state[f"weights/{name}"], parts):
            part.copy_(piece)
        if not (optimizer := optimizer_of.get(parts[0])):
            continue
        group, _, tensor = name.partition("/")
        steps = state.get(f"optimizer/{group}/steps", torch.zeros(()))  # RMSprop reads none
        for ours, theirs in _moments(optimizer).items():
            for part, piece in _pieces(state[f"optimizer/{group}/{ours}/{tensor}"], parts):
                optimizer.state[part] |= {theirs: piece.clone(), "step": steps.cpu().clone()}


def _optimizers_by_parameter(model: BaseAlgorithm) -> dict[Tensor, torch.optim.Optimizer]:
    return {
        parameter: optimizer
        for optimizer in optimizers_of(model)
        for parameter in optimizer.param_groups[0]["params"]
    }


def _moments(optimizer: torch.optim.Optimizer) -> Mapping[str, str]:
    return _MOMENTS if isinstance(optimizer, torch.optim.Adam) else {"squares": "square_avg"}


def _pieces(joined: Tensor, parts: list[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    pieces = joined.cpu().flatten().split([part.numel() for part in parts])
    return ((part, piece.view_as(part)) for part, piece in zip(parts, pieces, strict=True))


def _layout(model: BaseAlgorithm) -> Iterator[Entry]:
    if isinstance(model, SAC | TD3):
        yield from _network("critic/net", *model.critic.q_networks)
        yield from _network("critic_target/net", *model.critic_target.q_networks)
    if isinstance(model, SAC):
        yield from _network("actor/net", model.actor.latent_pi)
        depth = len(linear_layers(model.actor.latent_pi)[""])
        heads = [*linear_layers(model.actor.mu)[""], cast("nn.Linear", model.actor.log_std)]
        yield from _layer(f"actor/net.{depth}", heads, copies=1)
        if model.log_ent_coef is not None:
            yield "entropy/log_ent_coef", [model.log_ent_coef], (1,)
    elif isinstance(model, TD3):
        yield from _network("actor/net", model.actor.mu)
        yield from _network("actor_target/net", model.actor_target.mu)
    else:
        policy = model.policy
        assert isinstance(policy, ActorCriticPolicy)
        body = policy.mlp_extractor
        yield from _network("policy/actor", nn.Sequential(body.policy_net, policy.action_net))
        yield from _network("policy/critic", nn.Sequential(body.value_net, policy.value_net))
        if hasattr(policy, "log_std"):
            yield "policy/log_std", [policy.log_std], (-1,)


def _network(name: str, *copies: nn.Module) -> Iterator[Entry]:
    parts = [linear_layers(copy) for copy in copies]
    for part in parts[0]:
        prefix = f"{name}_{part}" if part else name
        for depth, layers in enumerate(zip(*(each[part] for each in parts), strict=True)):
            yield from _layer(f"{prefix}.{depth}", list(layers), len(copies))


def _layer(name: str, layers: list[nn.Linear], copies: int) -> Iterator[Entry]:
    inputs = layers[0].in_features
    yield f"{name}.weight", [layer.weight for layer in layers], (copies, -1, inputs)
    yield f"{name}.bias", [layer.bias for layer in layers], (copies, -1)
