"""Simulators. Each only moves aircraft; the rest of the task is common to all."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

from mifi.core.fields import SIMULATORS, SimulatorName
from mifi.core.simulator import Simulator
from mifi.sector.extensions import NAMESPACE_MARK, added_simulator
from mifi.sector.task import Task
from mifi.sector.traffic import Traffic

SimulatorChoice = SimulatorName | Simulator
"""A built-in one by its name, or any as a spec holds it."""


class Motion(NamedTuple):
    """Each module of this package has a `start` and an `ON_SPHERE`."""

    start: Callable[[Traffic, Task], Callable[[], None]]
    """Gives a function that flies `traffic.commands` for one step and updates `traffic.state`."""
    on_sphere: bool


def load_simulator(choice: SimulatorChoice) -> Motion:
    """Import a simulator on first use, since BlueSky takes seconds."""
    simulator = Simulator.model_validate(choice)
    if NAMESPACE_MARK in simulator.name:
        added = added_simulator(simulator.name)
        return Motion(partial(added.start, **simulator.parameters), added.on_sphere)
    if simulator.name not in SIMULATORS:
        raise ValueError(f"unknown simulator {choice!r}; choose from {', '.join(SIMULATORS)}")
    module = import_module(f"{__name__}.{simulator.name}")
    return Motion(module.start, module.ON_SPHERE)
