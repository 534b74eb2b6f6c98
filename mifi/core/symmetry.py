"""A task's mirror symmetry: left and right can be swapped, and the rewards stay the same."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Reflection:
    """Number i of a mirrored row is `signs[i]` times number `sources[i]` of the original."""

    signs: tuple[int, ...]
    sources: tuple[int, ...] = ()
    """By default every number stays in its place."""

    def __post_init__(self) -> None:
        size = len(self.signs)
        sources = tuple(map(int, self.sources)) or tuple(range(size))
        vars(self).update(signs=tuple(map(int, self.signs)), sources=sources)
        if set(self.signs) - {-1, 1} or sorted(sources) != [*range(size)]:
            raise ValueError("a reflection needs a sign of 1 or -1 for each number, and each once")
        row = np.arange(1, size + 1)
        if not np.array_equal(self(self(row)), row):
            raise ValueError("a reflection, made twice, should give the original again")

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        mirrored: np.ndarray = rows[..., self.sources] * np.array(self.signs, rows.dtype)
        return mirrored


@dataclass(frozen=True)
class Mirror:
    """How flat observations and continuous actions look in the mirror.

    An action's number is mirrored about the middle of its bounds.
    """

    observation: Reflection
    action: Reflection


def mirrored_samples(batch_size: int) -> slice:
    """Those of a batch that are mirrored. It is drawn at random, so its first half will do."""
    return slice(batch_size // 2)
