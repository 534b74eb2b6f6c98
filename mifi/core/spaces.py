"""What an agent sees and does, in Gymnasium's terms, and as the flat rows that learners take."""

import math
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, flatdim
from numpy.typing import NDArray

from mifi.core.sets import SetLayout
from mifi.core.symmetry import Mirror

Singles = NDArray[np.float32]
ActionKind = Literal["continuous", "discrete", "binary"]


@dataclass(frozen=True)
class Spaces:
    """Those of one agent. All of an environment's agents have the same, and share one policy."""

    observation: Space[Any]
    action: Space[Any]
    agents: int = 1
    """The most that an environment holds at once."""
    others: SetLayout | None = None
    """What the `set` and `attention` encoders pool. A Dict's key `others` needs no declaring."""
    mirror: Mirror | None = None
    """Lets off-policy algorithms learn from mirrored samples."""

    def __post_init__(self) -> None:
        for space in (*self._observed, self.action):
            role = "action" if space is self.action else "observation"
            if not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
                raise ValueError(
                    f"its {role} space has a {type(space).__name__}, which no algorithm takes; "
                    "a wrapper can flatten it"
                )
            if np.any(getattr(space, "start", 0)):
                raise ValueError(f"its {role} space {space} should count from 0")
            is_binary_action = space is self.action and isinstance(space, MultiBinary)
            needs_one_axis = isinstance(space, MultiDiscrete) or is_binary_action
            if needs_one_axis and len(space.shape or ()) != 1:
                raise ValueError(
                    f"its {role} space has a {type(space).__name__} of the shape {space.shape}, "
                    "and algorithms take only one axis; a wrapper can flatten it"
                )
        if isinstance(self.action, Box) and not self.action.is_bounded():
            raise ValueError(f"its action space {self.action} should have finite bounds")
        vars(self)["others"] = others = self.others or SetLayout.of(self.observation)
        if others and max(others.members.stop, others.mask.stop) > self.observation_size:
            raise ValueError(f"its set reaches past the {self.observation_size} numbers observed")
        if mirror := self.mirror:
            sizes = len(mirror.observation.signs), len(mirror.action.signs)
            if sizes != (self.observation_size, self.action_size):
                raise ValueError("its mirror should have a sign for each number seen and done")

    @property
    def set_widths(self) -> tuple[int, int] | None:
        return self.others.widths(self.observation_size) if self.others else None

    @cached_property
    def observation_size(self) -> int:
        """The length of an observation that `gymnasium.spaces.flatten` has made a row of."""
        return flatdim(self.observation)

    @property
    def action_size(self) -> int:
        """Numbers in one action. A discrete choice is one number."""
        return math.prod(self.action.shape or ())

    @property
    def action_kind(self) -> ActionKind:
        if isinstance(self.action, Box):
            return "continuous"
        return "binary" if isinstance(self.action, MultiBinary) else "discrete"

    @property
    def action_bounds(self) -> tuple[Singles, Singles]:
        """The lowest and the highest continuous action, as rows."""
        assert isinstance(self.action, Box)
        return self.action.low.ravel().astype("f"), self.action.high.ravel().astype("f")

    @property
    def choices(self) -> list[int]:
        """For each number of a discrete action, how many values it can take."""
        if isinstance(self.action, Discrete):
            return [int(self.action.n)]
        return self.action.nvec.ravel().tolist() if isinstance(self.action, MultiDiscrete) else []

    @property
    def has_images(self) -> bool:
        """Whether an observation holds a picture, as Stable-Baselines3 tells one."""
        return any(map(is_image, self._observed))

    @property
    def digest(self) -> str:
        """Equal where `difference_from` finds none."""
        layouts = [self._observation_layout, self._action_layout, self.agents]
        return sha256(repr(layouts).encode()).hexdigest()[:16]

    def difference_from(self, other: "Spaces") -> str | None:
        """Why one policy cannot serve both, if so. The bounds of observations may differ."""
        if self._observation_layout != other._observation_layout:
            return f"has the observation space {self.observation}, not {other.observation}"
        if self._action_layout != other._action_layout:
            return f"has the action space {self.action}, not {other.action}"
        if self.agents != other.agents:
            return f"has {self.agents} agents, not {other.agents}"
        return None

    def as_actions(self, rows: Singles) -> NDArray[Any]:
        """(n, action_size) as n actions within the space. NaN becomes its lowest value."""
        actions = rows.reshape(-1, *(self.action.shape or ()))
        if isinstance(self.action, Box):
            actions = np.fmin(np.fmax(actions, self.action.low), self.action.high)
            if self.action.dtype.kind != "f":  # a cast would round towards zero
                actions = np.rint(actions)
        return actions.astype(self.action.dtype, copy=False)

    def as_observations(self, rows: Singles) -> Any:
        """(n, observation_size) as n observations: an array, or a dict of arrays.

        A `Box` that is no image stays float32, since a LoFi may give what its dtype cannot hold.
        """
        ends = np.cumsum([flatdim(space) for space in self._observed])
        parts = map(_unflatten, self._observed, np.split(rows, ends[:-1], axis=1))
        if isinstance(self.observation, Dict):
            return dict(zip(self.observation.keys(), parts, strict=True))
        return next(parts)

    @property
    def _observation_layout(self) -> list[object]:
        keys = list(self.observation.keys()) if isinstance(self.observation, Dict) else None
        return [keys, self.has_images, *map(_layout, self._observed)]

    @property
    def _action_layout(self) -> list[object]:
        bounds = np.array(self.action_bounds) + 0.0 if isinstance(self.action, Box) else np.empty(0)
        return [_layout(self.action), bounds.tolist()]

    @cached_property
    def _observed(self) -> list[Space[Any]]:
        seen = self.observation
        return list(seen.values()) if isinstance(seen, Dict) else [seen]


def is_image(space: Space[Any]) -> bool:
    """Whether Stable-Baselines3 takes the space for a picture."""
    return (
        isinstance(space, Box)
        and len(space.shape) == 3
        and space.dtype == np.uint8
        and (space.low.max(), space.high.min()) == (0, 255)
    )


def _layout(space: Space[Any]) -> list[object]:
    """Without its precision, since learners see float32 and simulators get their own."""
    choices = np.array(getattr(space, "n", getattr(space, "nvec", 0)))
    return [type(space).__name__, list(map(int, space.shape or ())), choices.tolist()]


def _unflatten(space: Space[Any], rows: Singles) -> NDArray[Any]:
    """`gymnasium.spaces.unflatten`, for many rows at once."""
    if isinstance(space, Discrete | MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)
        rows = np.stack([hot.argmax(1) for hot in np.split(rows, sizes.cumsum()[:-1], axis=1)], 1)
    dtype = np.float32 if isinstance(space, Box) and not is_image(space) else space.dtype
    return rows.reshape(-1, *(space.shape or ())).astype(dtype)
