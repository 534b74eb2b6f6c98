"""Simulators. Each only moves aircraft; the rest of the task is common to all."""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, cast

from mifi.core.fields import SIMULATORS, SimulatorName
from mifi.sector.task import Task
from mifi.sector.traffic import Traffic


class Simulator(Protocol):
    """What each module of this package provides."""

    ON_SPHERE: bool

    def start(self, traffic: Traffic, task: Task) -> Callable[[], None]:
        """A function that flies `traffic.commands` for one step and updates `traffic.state`."""


def load_simulator(name: SimulatorName) -> Simulator:
    """Import a simulator on first use, since BlueSky takes seconds."""
    if name not in SIMULATORS:
        raise ValueError(f"unknown simulator {name!r}; choose from {', '.join(SIMULATORS)}")
    return cast(Simulator, import_module(f"{__name__}.{name}"))
