"""What a `model.zip` shows of `VecNormalize`, whose statistics SB3 saves in another file."""

import base64
import pickletools
from collections.abc import Mapping

import numpy as np
from gymnasium.spaces import Box

from mifi.formats.sb3_model import SavedModel
from mifi.formats.sb3_spaces import parts_of

_ROUNDING = 1e-6


def used_vec_normalize(model: SavedModel) -> bool | None:
    """None if the file does not tell.

    An on-policy algorithm keeps an original observation only under `VecNormalize`. An off-policy
    one always does, so there the only sign is a last observation that has left its space's bounds.
    """
    last, original = (model.settings.get(key) for key in ("_last_obs", "_last_original_obs"))
    if last is None:
        return None
    if original is None:
        return False
    if "buffer_size" not in model.settings:
        return True
    if _is_within_bounds(model, original) and _is_within_bounds(model, last) is False:
        return True
    return None


def _is_within_bounds(model: SavedModel, saved: object) -> bool | None:
    """Of a pickled observation of each environment. None if its numbers cannot be found."""
    parts, n_envs = list(parts_of(model.observation_space).values()), model.settings.get("n_envs")
    if len(buffers := _array_buffers(saved)) != len(parts) or not isinstance(n_envs, int):
        return None
    for part, buffer in zip(parts, buffers, strict=True):
        if isinstance(part, Box) and part.dtype.kind == "f":
            if (width := len(buffer) / max(n_envs * part.low.size, 1)) not in (4, 8):
                return None
            numbers = np.frombuffer(buffer, f"<f{width:.0f}").reshape(-1, *part.shape)
            slack = _ROUNDING * (1 + np.abs(numbers))
            if ((numbers + slack < part.low) | (numbers - slack > part.high)).any():
                return False
    return True


def _array_buffers(saved: object) -> list[bytes]:
    """The runs of bytes in a pickle. Its instructions are only listed, and none is carried out."""
    try:
        content = base64.b64decode(saved[":serialized:"]) if isinstance(saved, Mapping) else b""
        arguments = [argument for _, argument, _ in pickletools.genops(content)]
    except (ValueError, TypeError, KeyError):
        return []
    return [
        bytes(each) for each in arguments if isinstance(each, bytes | bytearray) and each != b"b"
    ]
