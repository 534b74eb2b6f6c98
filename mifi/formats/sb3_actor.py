"""How a saved SB3 policy turns an observation into its deterministic action.

The layers are not described here. SB3's default sizes have changed between its releases, so they
are taken from the weights.
"""

import math
from dataclasses import dataclass
from typing import Any

from gymnasium.spaces import Box, Dict

from mifi.formats.sb3_model import NamedClass, SavedModel
from mifi.formats.sources import FormatError
from mifi.learning.activations import ACTIVATIONS

SB3_EXTRACTORS = "stable_baselines3.common.torch_layers."
_TORCH_ACTIVATIONS = ("torch.nn.modules.activation", "torch.nn.modules.linear")
_SET_POLICIES = "mifi.learning.sb3.encoders"


@dataclass(frozen=True)
class Family:
    """Where a kind of policy keeps its actor, as prefixes of the names in its `state_dict`."""

    extractors: tuple[str, ...]
    """The first that has weights is the actor's."""
    layers: tuple[str, ...]
    """In the order in which they are applied."""
    activation: str = "ReLU"
    squashes: bool = True


_ON_POLICY = Family(
    ("pi_features_extractor.", "features_extractor."),
    ("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."),
    activation="Tanh",
    squashes=False,
)
_SAC = Family(("actor.features_extractor.",), ("actor.latent_pi.", "actor.mu."))
_TD3 = Family(("actor.features_extractor.",), ("actor.mu.",))
_DQN = Family(("q_net.features_extractor.",), ("q_net.q_net.",), squashes=False)
_BY_MODULE = {
    "stable_baselines3.common.policies": _ON_POLICY,
    "stable_baselines3.sac.policies": _SAC,
    "stable_baselines3.td3.policies": _TD3,
    "stable_baselines3.dqn.policies": _DQN,
    "sb3_contrib.tqc.policies": _SAC,
}
_WITH_ENCODER = {"SAC": _SAC, "TQC": _SAC, "TD3": _TD3, "DDPG": _TD3}
_READ = {"activation_fn", "features_extractor_class", "features_extractor_kwargs", "encoder"}
_READ |= {"normalize_images", "squash_output", "use_sde", "clip_mean"}
_BESIDE_THE_POINT = {"net_arch", "share_features_extractor", "n_critics", "n_quantiles"}
_BESIDE_THE_POINT |= {"optimizer_class", "optimizer_kwargs", "ortho_init"}
_BESIDE_THE_POINT |= {"log_std_init", "full_std", "use_expln", "sde_net_arch"}
"""Arguments that the weights show, or that bear only on training and on noise."""


@dataclass(frozen=True)
class Actor:
    """All that a policy's action depends on besides its weights."""

    family: Family
    activation: str
    """A key of `ACTIVATIONS`."""
    output_limit: float
    squashes: bool
    extractor: NamedClass
    extractor_kwargs: dict[str, Any]
    normalizes_images: bool
    has_encoder: bool
    """One of the lab's, which pools a set."""


def read_actor(model: SavedModel) -> Actor:
    """Raises `FormatError` for a policy that only its pickles could rebuild."""
    given, family = model.policy_kwargs, _family(model)
    for name in sorted(given.keys() - _READ - _BESIDE_THE_POINT):
        raise _refuse(model, f"its policy_kwargs have {name!r:.60}, whose effect is not known")
    extractor = given.get("features_extractor_class") or _default_extractor(model)
    arguments = given.get("features_extractor_kwargs") or {}
    if not isinstance(extractor, NamedClass):
        raise _refuse(model, f"its features_extractor_class is {extractor!s:.100}, and no class")
    if not isinstance(arguments, dict):
        cause = f"its features_extractor_kwargs, {arguments!s:.200}, are not all plain values"
        raise _refuse(model, cause)
    try:
        limit = float(given.get("clip_mean", 2)) if family is _SAC and given.get("use_sde") else 0
    except (TypeError, ValueError) as error:
        raise FormatError(model.name, f"has damaged policy_kwargs ({error!s:.100})") from None
    return Actor(
        family,
        _activation(model, family),
        output_limit=limit if limit > 0 else math.inf,
        squashes=family.squashes or bool(given.get("squash_output")),
        extractor=extractor,
        extractor_kwargs=arguments,
        normalizes_images=bool(given.get("normalize_images", True)),
        has_encoder=model.set_widths() is not None,
    )


def _family(model: SavedModel) -> Family:
    module = model.policy.path.rpartition(".")[0]
    if module == _SET_POLICIES:
        # One without a docstring was made at run time, on top of a plug-in's policy.
        if not model.settings["policy_class"].get("__doc__") and model.algorithm != "TQC":
            raise _refuse(model, "its encoder is on top of a plug-in's policy class")
        return _WITH_ENCODER.get(model.algorithm or "", _ON_POLICY)
    if module not in _BY_MODULE:
        known = "SB3's own policies, TQC's, and MiFi Lab's"
        raise _refuse(model, f"its policy class is from {module:.100}; the lab knows {known}")
    return _BY_MODULE[module]


def _default_extractor(model: SavedModel) -> NamedClass:
    if isinstance(model.observation_space, Dict):
        return NamedClass(f"{SB3_EXTRACTORS}CombinedExtractor")
    sees = isinstance(model.observation_space, Box) and model.policy.path.endswith("CnnPolicy")
    return NamedClass(SB3_EXTRACTORS + ("NatureCNN" if sees else "FlattenExtractor"))


def _activation(model: SavedModel, family: Family) -> str:
    if (given := model.policy_kwargs.get("activation_fn")) is None:
        return family.activation
    path = given.path if isinstance(given, NamedClass) else str(given)
    module, _, name = path.rpartition(".")
    if module not in _TORCH_ACTIVATIONS or name not in ACTIVATIONS:
        known = f"torch's {', '.join(ACTIVATIONS)}, with their default arguments"
        raise _refuse(model, f"its activation_fn is {path:.200}; the lab knows {known}")
    return name


def _refuse(model: SavedModel, cause: str) -> FormatError:
    return FormatError(model.name, f"cannot be rebuilt without unpickling it: {cause}")
