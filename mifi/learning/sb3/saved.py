"""The tensors of a `model.zip` that is not trusted."""

import io
from typing import Any

import torch
from torch import Tensor

from mifi.formats.sb3_model import MAX_MODEL_BYTES, SavedModel
from mifi.formats.sources import FormatError


def read_state(model: SavedModel, part: str) -> Any:
    """Tensors in plain containers: `pytorch_variables`, or an optimiser like `actor.optimizer`."""
    content = model.tensor_file(part)
    try:
        return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception:  # torch raises a dozen kinds, and its message advises an unsafe load
        cause = f"has a {part}.pth that is damaged, or holds objects other than tensors"
        raise FormatError(model.name, cause) from None


def read_weights(model: SavedModel) -> dict[str, Tensor]:
    """The `state_dict` of its policy, with the critics and their targets."""
    weights = read_state(model, "policy")
    if not isinstance(weights, dict) or not all(
        isinstance(name, str) and isinstance(each, Tensor) and each.layout == torch.strided
        for name, each in weights.items()
    ):
        raise FormatError(model.name, "has a policy.pth that is not a network's weights")
    # A few stored numbers can stand for a tensor of any size.
    if (size := sum(each.nbytes for each in weights.values())) > MAX_MODEL_BYTES:
        limit = f"{MAX_MODEL_BYTES:,}"
        raise FormatError(model.name, f"has {size:,} bytes of weights, over the limit of {limit}")
    if broken := [name for name, each in weights.items() if not each.isfinite().all()]:
        raise FormatError(model.name, f"has weights that are NaN or infinite, in {broken[0]:.100}")
    return dict(weights)
