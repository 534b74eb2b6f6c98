"""The set and attention encoders as Stable-Baselines3 policies.

A features extractor never sees the action, which a critic's encoder needs. So each network of
these policies begins with an encoder of its own. A `model.zip` names the classes in this module.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypedDict, cast

import torch
from gymnasium.spaces import Dict, Space
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy, ContinuousCritic
from stable_baselines3.common.torch_layers import CombinedExtractor, create_mlp
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor, nn

from mifi.core.errors import refuse
from mifi.core.sets import SetLayout
from mifi.learning import pooling


class EncoderSettings(TypedDict):
    """Plain values, which a `model.zip` holds as they are."""

    kind: str
    arch: list[int]
    layout: dict[str, Any]
    """The fields of a `SetLayout`."""


class SetEncoder(nn.Module):
    """Turns a row into its set's pooled members, followed by all its other numbers.

    Each member is embedded together with those other numbers.
    """

    def __init__(
        self, settings: EncoderSettings, row_size: int, activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.layout = SetLayout(**settings["layout"])
        self._own = self.layout.own_columns(row_size).tolist()
        *hidden, width = settings["arch"]
        own = len(self._own)
        self.embed = nn.Sequential(*create_mlp(self.layout.size + own, width, hidden, activation))
        attends = settings["kind"] == "attention"
        self.score = (
            nn.Sequential(*create_mlp(width + own, 1, [width], nn.Tanh)) if attends else None
        )
        self.out_features = (width if attends else 2 * width) + own

    def forward(self, rows: Tensor) -> Tensor:
        members, present = pooling.members_and_presence(rows, self.layout)
        own = rows[:, self._own]
        beside = own[:, None].expand(-1, self.layout.places, -1)
        embedded = self.embed(torch.cat([members, beside], -1))
        if self.score is None:
            return torch.cat([pooling.maximum_and_sum(embedded, present), own], -1)
        embedded = embedded.relu()
        scores = self.score(torch.cat([embedded, beside], -1))[..., 0]
        return torch.cat([pooling.attend(embedded, scores, present), own], -1)


class Encoding(BasePolicy):
    """What a policy needs to put encoders at the start of its networks."""

    activation_fn: type[nn.Module]

    def __init__(
        self, observation_space: Space[Any], *args: Any, encoder: EncoderSettings, **kwargs: Any
    ) -> None:
        self.encoder = encoder
        if isinstance(observation_space, Dict):
            kwargs["features_extractor_class"] = CombinedExtractor
        super().__init__(observation_space, *args, **kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"encoder": self.encoder}

    def encode(self, networks: Sequence[nn.Module]) -> None:
        """Each is a sequence of layers, whose first takes the flat observation and any action."""
        for network in cast("Sequence[nn.Sequential]", networks):
            first = cast("nn.Linear", network[0])
            encoder = SetEncoder(self.encoder, first.in_features, self.activation_fn)
            layer = nn.Linear(encoder.out_features, first.out_features)
            network[0] = nn.Sequential(encoder, layer).to(first.weight.device)


class OffPolicyEncoding(Encoding):
    """For any policy that makes its actor and critics as SAC's and TD3's do."""

    def make_actor(self, features_extractor: Any = None) -> Any:
        actor = super().make_actor(features_extractor)  # type: ignore[misc]
        self.encode([getattr(actor, "latent_pi", actor.mu)])
        return actor

    def make_critic(self, features_extractor: Any = None) -> Any:
        critic: ContinuousCritic = super().make_critic(features_extractor)  # type: ignore[misc]
        self.encode(critic.q_networks)
        return critic


class SacSetPolicy(OffPolicyEncoding, SACPolicy):
    """For SAC."""


class Td3SetPolicy(OffPolicyEncoding, TD3Policy):
    """For TD3 and DDPG."""


class ActorCriticSetPolicy(Encoding, ActorCriticPolicy):
    """For A2C and PPO."""

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        self.encode([self.mlp_extractor.policy_net, self.mlp_extractor.value_net])


_SET_POLICIES = (SacSetPolicy, Td3SetPolicy, ActorCriticSetPolicy)


@cache
def set_policy_for(policy: type[BasePolicy], field: str) -> type[BasePolicy]:
    """The policy with encoders that stands in for an algorithm's `MlpPolicy`."""
    if known := next((each for each in _SET_POLICIES if issubclass(each, policy)), None):
        return known
    if issubclass(policy, ActorCriticPolicy):
        encoding: type = ActorCriticSetPolicy
    elif hasattr(policy, "make_actor") and hasattr(policy, "make_critic"):
        encoding = OffPolicyEncoding
    else:
        raise refuse(field, f"needs an actor and a critic, and {policy.__name__} has no actor")
    # No module has this class, so a `model.zip` holds it as the names of its two bases.
    return type(f"Set{policy.__name__}", (encoding, policy), {"__module__": __name__})


def linear_layers(network: nn.Module) -> dict[str, list[nn.Linear]]:
    """Those of its encoder under `embed` and `score`, if it has them, and the rest under ``""``."""

    def within(module: nn.Module) -> list[nn.Linear]:
        return [layer for layer in module.modules() if isinstance(layer, nn.Linear)]

    encoders = [module for module in network.modules() if isinstance(module, SetEncoder)]
    parts = {name: within(part) for each in encoders for name, part in each.named_children()}
    return parts | {"": within(network)[sum(map(len, parts.values())) :]}
