"""Simulators and rewards that plug-ins add to the sector. Importing this needs no simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.plugins import HOW_TO_LIST, load_plugins

if TYPE_CHECKING:
    from mifi.sector.task import Task

NAMESPACE_MARK = "/"
"""A plug-in's simulator has one in its name, so a server can refuse a misspelt `lofi` at once."""

Start = TypeVar("Start", bound=Callable[..., Callable[[], None]])
Entry = TypeVar("Entry")


@dataclass(frozen=True)
class FlownStep:
    """What a reward is made from. Each array has a row for each environment."""

    task: "Task"
    actions: NDArray[np.float32]
    """The changes of heading and of speed, each from −1 to 1."""
    observations: NDArray[np.float32]
    """After the step."""
    drift_rad: NDArray[np.float64]
    intrusions: NDArray[np.int64]
    """The aircraft that are closer than the minimum."""
    rewards: NDArray[np.float32]
    """The task's own."""


Reward = Callable[[FlownStep], ArrayLike]


@dataclass(frozen=True)
class AddedSimulator:
    """A simulator of the sector that a plug-in has registered."""

    start: Callable[..., Callable[[], None]]
    on_sphere: bool


_simulators: dict[str, AddedSimulator] = {}
_rewards: dict[str, Reward] = {}


def register_simulator(name: str, on_sphere: bool = False) -> Callable[[Start], Start]:
    """Decorates `start(traffic, task, **parameters)`, which gives a function that flies a step."""
    if NAMESPACE_MARK not in name:
        raise ValueError(f"a simulator's name needs a namespace, such as mine/{name}")

    def register(start: Start) -> Start:
        _add(_simulators, "simulator", name, AddedSimulator(start, on_sphere))
        return start

    return register


def register_reward(name: str) -> Callable[[Reward], Reward]:
    """Decorates a function from a `FlownStep` to a reward for each environment."""

    def register(reward: Reward) -> Reward:
        _add(_rewards, "reward", name, reward)
        return reward

    return register


def added_simulator(name: str) -> AddedSimulator:
    """Raises `ValueError` if no plug-in registers it."""
    return _find(_simulators, "simulator", name)


def added_reward(name: str) -> Reward:
    """Raises `ValueError` if no plug-in registers it."""
    return _find(_rewards, "reward", name)


def _add(known: dict[str, Any], kind: str, name: str, entry: object) -> None:
    if known.setdefault(name, entry) != entry:
        raise ValueError(f"the sector has a {kind} named {name} already")


def _find(known: Mapping[str, Entry], kind: str, name: str) -> Entry:
    if name not in known:
        load_plugins()
    if name not in known:
        hint = f"they add {', '.join(known)}" if known else HOW_TO_LIST
        raise ValueError(f"no plug-in adds a {kind} named {name!r:.60} to the sector; {hint}")
    return known[name]
