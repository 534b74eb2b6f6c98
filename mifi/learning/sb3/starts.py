"""Trained weights, put into a model that has yet to take a step."""

from hashlib import sha256
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import recursive_getattr
from torch import Tensor

from mifi.core.errors import refuse
from mifi.formats.sb3_model import read_model
from mifi.learning.interface import Start
from mifi.learning.sb3.saved import read_state, read_weights


def load_start(model: BaseAlgorithm, start: Start) -> None:
    """A run's own model also gives its optimisers' state. Raises `SpecError` for a misfit."""
    saved = read_model("The model to start from", start.model_zip)
    weights = read_weights(saved)
    _check_shapes(weights, model.policy.state_dict())
    parameters: dict[str, Any] = model.get_parameters() | {"policy": weights}
    for name, own in parameters.items():
        if "param_groups" in own and start.usage:
            own["state"] = read_state(saved, name)["state"]
        elif "param_groups" not in own and name != "policy":
            own.update(read_state(saved, name))
    model.set_parameters(parameters)
    # Such as SAC's entropy coefficient, if both learn it. A fixed one is the spec's to set.
    for name in model._get_torch_save_params()[1]:
        own = recursive_getattr(model, name)
        if own is not None and own.requires_grad:
            with torch.no_grad():
                own.copy_(read_state(saved, "pytorch_variables").get(name, own))


def _check_shapes(given: dict[str, Tensor], own: dict[str, Tensor]) -> None:
    for name in own | given:
        theirs, ours = (list(each[name].shape) if name in each else None for each in (given, own))
        if theirs != ours:
            raise refuse(
                "init_from",
                f"its run does not fit: {name} is {theirs or 'absent'} there, and "
                f"{ours or 'absent'} in this study's network",
            )


def age_of(start: Start | None) -> tuple[int, int]:
    """The step of a built-in algorithm's own policy, and the updates that its optimisers count."""
    if not (start and start.usage):
        return 0, 0
    saved = read_model("The model to start from", start.model_zip)
    part = "critic.optimizer" if "buffer_size" in saved.settings else "policy.optimizer"
    counts = (int(each["step"]) for each in read_state(saved, part)["state"].values())
    return saved.settings["num_timesteps"], next(counts, 0)


def digest_of_weights(start: Start) -> bytes:
    """Equal for equal weights, whatever else their files say."""
    digest = sha256()
    for tensor in read_weights(read_model("The model to start from", start.model_zip)).values():
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.digest()
