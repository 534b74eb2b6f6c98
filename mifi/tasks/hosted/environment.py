"""One environment as a batch needs it, whichever library it is written for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.episodes import SimulatorError
from mifi.core.spaces import Spaces

MIN_START_SECONDS = 120.0
"""Making an environment may load a simulator, and so take much longer than a step."""


class Environment(Protocol):
    """With several agents, observations, rewards and flags have an entry for each place."""

    def spaces(self) -> Spaces: ...

    def obstacle(self) -> str | None:
        """Why a study of it would give wrong results, in words that follow its name."""

    def reset(self, seed: int) -> tuple[ArrayLike, ArrayLike]:
        """The flat observations, and who is present."""

    def step(self, action: Any) -> tuple[ArrayLike, ...]:
        """The fields of a `Step`, of which `joined` may be left out."""

    def metrics(self) -> list[float]: ...

    def info_keys(self) -> set[str]:
        """Those that its steps have given so far, if there is a metric to look for."""

    def picture(self) -> NDArray[np.uint8] | None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Recipe:
    """How to make an environment, here or in another process."""

    label: str
    make: Callable[[], Environment]
    module: str
    """The one that defines it."""
    timeout_seconds: float

    @property
    def start_seconds(self) -> float:
        return max(self.timeout_seconds, MIN_START_SECONDS)

    def hung(self, doing: str, seconds: float) -> SimulatorError:
        return SimulatorError(
            f"{self.label} hung in {doing} for {seconds:g} s; if it is only slow, raise "
            "task.timeout_seconds"
        )


class Host(Protocol):
    """Holds a batch's environments, and makes each when it is first called."""

    def call(self, method: str, rows: Sequence[int], *arguments: Any) -> list[Any]:
        """An `Environment`'s method in each row. Each of `arguments` has an entry for each row."""

    def replace(self, row: int, make: Callable[[], Environment]) -> None:
        """Close the row's environment. Its next one is made in this way, and not the recipe's."""

    def spaces(self) -> Spaces: ...

    def environment_bytes(self) -> int: ...

    def close(self) -> None: ...
