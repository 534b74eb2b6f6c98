"""What is the same in making an `Environment` of either library's."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space, flatten
from numpy.typing import NDArray

from mifi.tasks.hosted.info import InfoMetric, InfoTally
from mifi.tasks.hosted.task import Wrap


class Adapter:
    """If it is to be `drawn`, the environment gets the mode `rgb_array` where it has one."""

    def __init__(
        self,
        make: Callable[..., Any],
        wraps: Sequence[Wrap],
        metrics: Sequence[InfoMetric],
        drawn: bool,
    ) -> None:
        self._env = _make_drawn(make) if drawn else make()
        for wrap in wraps:
            self._env = wrap(self._env)
        self._tally, self._has_metrics = InfoTally(metrics), bool(metrics)

    def obstacle(self) -> str | None:
        return None

    def metrics(self) -> list[float]:
        return self._tally.results()

    def info_keys(self) -> set[str]:
        return self._tally.keys_seen

    def picture(self) -> NDArray[np.uint8] | None:
        """Some environments claim the mode `rgb_array`, and have no `render`."""
        try:
            drawn = getattr(self._env.unwrapped, "render_mode", None) == "rgb_array"
            picture = self._env.render() if drawn else None
        except NotImplementedError:
            return None
        return None if picture is None else np.asarray(picture, np.uint8)

    def close(self) -> None:
        self._env.close()


def _make_drawn(make: Callable[..., Any]) -> Any:
    """Making one just to ask for its modes would start a global simulator twice."""
    try:
        return make(render_mode="rgb_array")
    except (TypeError, ValueError, AssertionError):  # the ways in which they refuse a mode
        return make()


def layers_of(env: Any) -> list[Any]:
    """Its wrappers from the outermost in, and then the environment itself."""
    layers = [env]
    while getattr(env, "unwrapped", env) is not env and hasattr(env, "env"):
        layers.append(env := env.env)
    return layers


def space_seeder(
    env: Any, spaces_of: Callable[[Any], Iterable[Space[Any]]]
) -> Callable[[int], None]:
    """Environments and their wrappers sample their spaces, which a reset does not seed."""
    spaces = {id(space): space for layer in reversed(layers_of(env)) for space in spaces_of(layer)}

    def seed_all(seed: int) -> None:
        # Their draws must repeat neither each other's nor those of `np_random`.
        for number, space in enumerate(spaces.values(), 1):
            space.seed(seed + number * 2**32)

    return seed_all


def flattener(space: Space[Any]) -> Callable[[Any], Any]:
    """`gymnasium.spaces.flatten`, less what the batch does anyway for all rows at once."""
    if isinstance(space, Box):
        return np.asarray
    return partial(flatten, space)
