"""Whether a saved model's weights fit the runs of a spec, as far as that shows without torch."""

import json
from collections.abc import Mapping
from typing import Any

from mifi.core.errors import SpecError, refuse
from mifi.core.fields import lower
from mifi.core.spaces import Spaces
from mifi.formats.sb3_model import NamedClass, SavedModel
from mifi.spec.base import BaseSpec
from mifi.spec.study import StudySpec
from mifi.spec.variants import BASE_VARIANT

_SB3_NETWORKS: Mapping[str, dict[str, Any]] = {
    "A2C": {"net_arch": [64, 64], "activation_fn": "tanh"},
    "PPO": {"net_arch": [64, 64], "activation_fn": "tanh"},
    "DDPG": {"net_arch": [400, 300], "activation_fn": "relu", "n_critics": 1},
    "SAC": {"net_arch": [256, 256], "activation_fn": "relu", "n_critics": 2},
    "TD3": {"net_arch": [400, 300], "activation_fn": "relu", "n_critics": 2},
}
"""What SB3 builds where a model's `policy_kwargs` are silent."""


def sources_of(spec: BaseSpec) -> dict[str, int]:
    """The `init_from` of each variant that has one."""
    study = spec.curriculum
    named = {name: study.variant(name).init_from for name in study.variant_names} if study else {}
    return {name: run_id for name, run_id in named.items() if run_id}


def check_fit(study: StudySpec, variant: str, algorithm: str, model: SavedModel) -> None:
    """`model` is that of the variant's `init_from`, which `algorithm` trained.

    Raises `SpecError` with both shapes. What only a worker's check can know is left until then.
    """
    spec = study.variant(variant)
    field = "init_from" if variant == BASE_VARIANT else f"variants.{variant}.init_from"

    def misfit(theirs: str, ours: str) -> SpecError:
        return refuse(field, f"run {spec.init_from} does not fit: it has {theirs}, and {ours}")

    for other in spec.algorithms:
        if other != algorithm:
            raise misfit(f"the weights of {algorithm}", f"this study trains {other}")
    if not study.needs_check:
        spaces, widths = spec.task.spaces(spec.high_fidelity), model.set_widths()
        theirs = _in_words(Spaces(model.observation_space, model.action_space), widths)
        if theirs != (ours := _in_words(spaces, spaces.set_widths if widths else None)):
            raise misfit(theirs, f"this task has {ours}")
    if algorithm in _SB3_NETWORKS or not study.needs_check:
        chosen = spec.hyperparameters.of(spec.algorithms[0])
        given = dict(chosen.policy_kwargs) | {"use_sde": getattr(chosen, "use_sde", False)}
        saved = network_of(algorithm, model) | {"use_sde": bool(model.settings.get("use_sde"))}
        if unlike := [key for key in saved if _plain(saved[key]) != _plain(given.get(key))]:
            theirs, ours = (_listed(values, unlike) for values in (saved, given))
            raise misfit(theirs, f"this study's {algorithm} has {ours}")


def network_of(algorithm: str, model: SavedModel) -> dict[str, Any]:
    """The `policy_kwargs` that decide the shapes and the meaning of its weights, as in a spec."""
    saved = model.policy_kwargs
    network = _SB3_NETWORKS.get(algorithm, {}) | {
        key: saved[key] for key in ("net_arch", "n_critics") if key in saved
    }
    if isinstance(activation := saved.get("activation_fn"), NamedClass):
        network["activation_fn"] = activation.path.rpartition(".")[2].lower()
    if isinstance(extractor := saved.get("features_extractor_class"), NamedClass):
        network["features_extractor_class"] = extractor.path.rpartition(".")[2]
    if isinstance(encoder := saved.get("encoder"), dict):
        return network | {"encoder": encoder.get("kind"), "encoder_arch": encoder.get("arch")}
    return network | {"encoder": "mlp"}


def _in_words(spaces: Spaces, set_widths: tuple[int, int] | None) -> str:
    """An encoder takes a set with any number of places, so that is left unsaid."""
    seen = f"observations of size {spaces.observation_size:,}"
    if set_widths:
        seen = "{:,} own numbers, a set with {:,} for each member".format(*set_widths)
    return f"{seen} and {spaces.action_kind} actions of size {spaces.action_size:,}"


def _plain(value: object) -> object:
    """An actor and a critic of the same widths may be one list, and a name in any case."""
    first, *others = value.values() if isinstance(value, dict) and value else [value]
    return lower(first if all(other == first for other in others) else value)


def _listed(values: Mapping[str, Any], keys: list[str]) -> str:
    return ", ".join(f"{key} {json.dumps(values.get(key))}".replace('"', "") for key in keys)
