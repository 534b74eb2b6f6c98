"""Mirrored samples for a cohort's batches."""

import torch
from torch import Tensor

from mifi.core.symmetry import Reflection, mirrored_samples


class HalfMirror:
    """Mirrors half of each member's batch (members, batch, numbers), in place."""

    def __init__(self, reflection: Reflection, device: torch.device) -> None:
        self._signs = torch.tensor(reflection.signs, dtype=torch.float32, device=device)
        self._sources = torch.tensor(reflection.sources, device=device)
        self._moves_numbers = reflection.sources != tuple(sorted(reflection.sources))

    def __call__(self, batch: Tensor) -> None:
        half = batch[:, mirrored_samples(batch.shape[1])]
        if self._moves_numbers:
            half.copy_(half.gather(-1, self._sources.expand(half.shape)))
        half.mul_(self._signs)
