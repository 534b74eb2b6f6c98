"""The part of an observation that is a set, such as the other aircraft, in any order."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, Space, flatdim
from numpy.typing import NDArray

MEMBERS_KEY, MASK_KEY = "others", "mask"


@dataclass(frozen=True)
class SetLayout:
    """Where a flat observation holds its set. All its other numbers are the agent's own."""

    start: int
    places: int
    """The most members that it can hold. They follow each other from `start` on."""
    size: int
    """The numbers that describe one member."""
    mask_start: int | None = None
    """Where a flag for each place begins, which is 0 for an empty one. None if none ever is."""

    @classmethod
    def of(cls, space: Space[Any]) -> Self | None:
        """That of a Dict with `others` of the shape (places, size), and perhaps a `mask`."""
        if not isinstance(space, Dict):
            return None
        members, mask = space.get(MEMBERS_KEY), space.get(MASK_KEY)
        if not isinstance(members, Box) or len(members.shape) != 2:
            return None
        places, size = map(int, members.shape)
        if mask is not None and not (
            isinstance(mask, Box | MultiBinary) and mask.shape == (places,)
        ):
            return None
        starts = dict(zip(space, accumulate(map(flatdim, space.values()), initial=0), strict=False))
        return cls(starts[MEMBERS_KEY], places, size, starts.get(MASK_KEY))

    @property
    def members(self) -> slice:
        return slice(self.start, self.start + self.places * self.size)

    @property
    def mask(self) -> slice:
        """Empty if there is none."""
        start = self.mask_start
        return slice(0, 0) if start is None else slice(start, start + self.places)

    def widths(self, observation_size: int) -> tuple[int, int]:
        """The agent's own numbers, and a member's. An encoder's weights depend on no more."""
        flag = self.mask_start is not None
        return observation_size - self.places * (self.size + flag), self.size

    def own_columns(self, observation_size: int) -> NDArray[np.int64]:
        """Those of a flat observation that are neither the set's members nor its mask."""
        return np.delete(np.arange(observation_size), np.r_[self.members, self.mask])
