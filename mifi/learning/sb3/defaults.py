"""What a plug-in's algorithm does where a spec says nothing, as values that a spec can hold."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from mifi.core.errors import refuse
from mifi.core.spaces import Spaces
from mifi.learning.sb3.classes import LABS_OWN, algorithm_class, parameters_of
from mifi.learning.sb3.environment import SpacesEnv
from mifi.learning.sb3.models import ACTIVATIONS, make_model
from mifi.spec import SpecError
from mifi.spec.algorithms import read_plugin_hyperparameters
from mifi.spec.hyperparameters import Network
from mifi.spec.merging import merge

_STEERED = {
    False: ("learning_rate", "n_steps"),
    True: ("learning_rate", "buffer_size", "learning_starts", "train_freq"),
}
"""By `off_policy`, the arguments that the lab must know and be able to change."""
_Plain = bool | int | float | str


def with_defaults(algorithm: str, given: Mapping[str, Any], spaces: Spaces) -> dict[str, Any]:
    """The `given` hyperparameters, with the class's defaults and `off_policy`."""
    field, made = f"hyperparameters.{algorithm}", algorithm_class(algorithm)
    family = {"off_policy": (off_policy := issubclass(made, OffPolicyAlgorithm))}
    if given.get("off_policy", off_policy) is not off_policy:
        raise refuse(f"{field}.off_policy", f"is {str(off_policy).lower()} for {algorithm}")
    stated = _checked(field, {**given, **family})

    def blank(**more: object) -> BaseAlgorithm:
        return make_model(algorithm, SpacesEnv(spaces, 1), stated | more, _init_setup_model=False)

    unbuilt, own = blank(), parameters_of(made, inherited=False)
    defaults: dict[str, Any] = {}
    for name, parameter in parameters_of(made).items():
        # A subclass may have changed or fixed what it passes on, and only its instance shows that.
        value = parameter.default if name in own else getattr(unbuilt, name, parameter.default)
        if name not in (*LABS_OWN, "policy_kwargs") and isinstance(value, _Plain | None):
            try:
                blank(**{name: value})
            except TypeError:
                continue
            defaults[name.lower()] = value
    for name in _STEERED[off_policy]:
        if name not in defaults | stated:
            raise refuse(f"{field}.{name}", f"should be a number that {algorithm} takes")
    small = {"buffer_size": 1} if off_policy else {"n_steps": 2}
    built = make_model(algorithm, SpacesEnv(spaces, 1), stated | small, device="cpu")
    # The lab's own settings too, since a comparison shows only those that both sides state.
    defaults |= {"mirror_samples": False} if off_policy else {}
    network = Network().model_dump(exclude={"net_arch", "activation_fn"})
    defaults["policy_kwargs"] = network | _of_policy(built)
    path = ("hyperparameters", algorithm)
    return _checked(field, reduce(lambda a, b: merge(a, b, path), [family, defaults, stated]))


def _of_policy(model: BaseAlgorithm) -> dict[str, Any]:
    """The algorithm may have chosen some for its policy, and the policy its own layers."""
    own = parameters_of(model.policy_class, inherited=False)
    values = {name: model.policy_kwargs.get(name, each.default) for name, each in own.items()}
    plain = {name: value for name, value in values.items() if isinstance(value, _Plain)}
    plain.pop("use_sde", None)  # which the algorithm passes on
    if "net_arch" in own and (layers := getattr(model.policy, "net_arch", None)):
        plain["net_arch"] = layers
    names = {activation: name for name, activation in ACTIVATIONS.items()}
    if (activation := values.get("activation_fn")) in names:
        plain["activation_fn"] = names[activation]
    return plain


def _checked(field: str, values: dict[str, Any]) -> dict[str, Any]:
    try:
        return read_plugin_hyperparameters(values).model_dump(mode="json")
    except SpecError as error:
        raise error.under(field) from None
