"""The settings and checks of a task whose simulators are environments from a registry."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, cast

from pydantic import Field, field_validator

from mifi.core.episodes import MAX_EPISODE_STEPS, Environments
from mifi.core.errors import refuse, refusing
from mifi.core.fields import COUNT, ONE_OR_MANY, Number, check_distinct, or_name
from mifi.core.metrics import Metric
from mifi.core.simulator import Configured, Simulator
from mifi.core.spaces import Spaces
from mifi.core.task import BaseTask, TaskDescription
from mifi.core.trial import opening, random_steps, try_briefly
from mifi.tasks.hosted.batch import HostedBatch
from mifi.tasks.hosted.environment import Environment, Host, Recipe
from mifi.tasks.hosted.generators import OwnGenerators
from mifi.tasks.hosted.in_process import InProcess
from mifi.tasks.hosted.info import SHAPING_SETTINGS, InfoMetric
from mifi.tasks.hosted.names import refuse_import_paths
from mifi.tasks.hosted.processes import MAX_PROCESSES, Processes

DEFAULT_TIME_LIMIT_STEPS = 10_000
Wrap = partial[Any]
"""A wrapper's class with its parameters."""


class Wrapper(Configured):
    """A wrapper of every environment. A spec gives just the name of one that has no parameters."""


@dataclass(frozen=True)
class Found:
    """An environment in its library's registry."""

    make: Callable[[], Environment]
    module: str
    is_the_librarys: bool
    """Such a one keeps no global state, and draws only from its own generator."""
    is_wrapped: bool = False
    """The registry adds wrappers, which may run anybody's code."""
    has_vector_form: bool = False
    """Then many are known to work side by side in one process."""
    time_limit_steps: int | None = None
    """One that the registry or the simulator's parameters give."""


class HostedTask(BaseTask):
    """A task whose simulators are single environments. A subclass finds them in its library."""

    hung_after_seconds = math.inf  # each environment has its own limit

    metrics: Annotated[list[Annotated[InfoMetric, or_name(InfoMetric)]], ONE_OR_MANY] = Field(
        [], max_length=32
    )
    """Keys of `info` to record for each episode."""
    wrappers: Annotated[list[Annotated[Wrapper, or_name(Wrapper)]], ONE_OR_MANY] = Field(
        [], max_length=16
    )
    """Put around every environment, the first one innermost."""
    max_episode_steps: Annotated[int, Field(ge=1, le=MAX_EPISODE_STEPS), COUNT] | None = None
    """The time limit. By default it is the registered one, or else 10,000."""
    shared_process: bool = False
    """Run all environments in the trainer's process: faster, if they keep no global state."""
    timeout_seconds: Number = Field(60, gt=0, le=86_400)
    """A step or a reset that takes longer than this has hung."""

    @abstractmethod
    def find(self, simulator: Simulator, wraps: list[Wrap], drawn: bool) -> Found:
        """Raises `ValueError` for a name that the library does not know."""

    @abstractmethod
    def find_wrapper(self, wrapper: Wrapper) -> Wrap:
        """Raises `ValueError` for one that a spec cannot use."""

    def check_simulator(self, simulator: Simulator) -> Simulator:
        if simulator.parameters.get("render_mode") not in (None, "rgb_array"):
            raise ValueError("its render_mode can only be rgb_array, since a worker has no screen")
        return simulator

    def episode_metrics(self) -> tuple[Metric, ...]:
        return tuple(metric.as_metric() for metric in self.metrics)

    def describe(self, simulator: Simulator) -> TaskDescription:
        described = super().describe(simulator)
        limit = self.find(simulator, [], False).time_limit_steps or self.max_episode_steps
        return replace(described, reward_defined_by=SHAPING_SETTINGS, time_limit_steps=limit)

    def spaces(self, simulator: Simulator) -> Spaces:
        with closing(self.make_batch(simulator, 1)) as batch:
            return batch.host.spaces()

    def make_batch(self, simulator: Simulator, size: int) -> HostedBatch:
        return self._batch(simulator, drawn=False)

    def make_drawn_batch(self, simulator: Simulator, size: int) -> HostedBatch:
        return self._batch(simulator, drawn=True)

    def varies_parameters(self, simulator: Simulator) -> bool:
        return True

    def evaluation_rows(self, simulator: Simulator) -> int:
        return 2 if self._hosting(simulator)[0] is Processes else 64

    def inspect(self, simulator: Simulator, judges: bool) -> TaskDescription:
        with closing(batch := self.make_batch(simulator, 1)), ExitStack() as stack:
            host, names = batch.host, [metric.name for metric in self.metrics]
            opened = Environments(simulator.label, lambda: (host.spaces(), batch), 1, names)
            stack.enter_context(opened)
            if obstacle := host.call("obstacle", [0])[0]:
                raise ValueError(f"{simulator.label} {obstacle}")
            if judges:
                self._check_seeding(opened, simulator)
            try_briefly(opened)
            if judges and self.metrics:
                self._look_for_metrics(opened, host)
            return replace(
                self.describe(simulator),
                environment_bytes=host.environment_bytes(),
                most_environments=MAX_PROCESSES if isinstance(host, Processes) else None,
            )

    def _check_seeding(self, unused: Environments, simulator: Simulator) -> None:
        """An environment that has no chance in it passes, and so does one that no seed repeats."""
        if (first := opening(unused, episode=0)) == opening(unused, episode=0):
            return
        with self.open(simulator, 1) as another:
            if opening(another, episode=1) == first:
                raise ValueError(
                    f"{unused.label} ignores the seed that its `reset` is given, and each copy of "
                    "it goes through the same episodes. An evaluation would count them several "
                    "times, and they would be those of the training. Choose each episode by its "
                    "seed, such as with `self.np_random` after `super().reset(seed=seed)`"
                )

    def _look_for_metrics(self, opened: Environments, host: Host) -> None:
        """Some keys come only as an episode ends, or only in some episodes."""
        for episodes, seconds in random_steps(opened):
            (seen,) = host.call("info_keys", [0])
            missing = [metric.info_key for metric in self.metrics if metric.info_key not in seen]
            if not missing or (seconds > 30 and not episodes):
                return
            if episodes >= 50 or (episodes and seconds > 3):
                keys = ", ".join(sorted(map(str, seen))[:30]) or "none"
                raise refuse(
                    "task.metrics",
                    f"{opened.label} gave no {', '.join(missing)} in the info of its steps; "
                    f"the keys that it gave are {keys}",
                )

    def _batch(self, simulator: Simulator, drawn: bool) -> HostedBatch:
        host_type, recipe = self._hosting(simulator, drawn)
        names = [metric.name for metric in self.metrics]
        return HostedBatch(
            host_type(recipe), names, simulator, lambda own: self._hosting(own, drawn)[1]
        )

    def _hosting(
        self, simulator: Simulator, drawn: bool = False
    ) -> tuple[Callable[[Recipe], Host], Recipe]:
        with refusing("task.wrappers"):
            for wrapper in self.wrappers:
                refuse_import_paths(wrapper.parameters)
            wraps = list(map(self.find_wrapper, self.wrappers))
        refuse_import_paths(simulator.parameters)
        found = self.find(simulator, wraps, drawn)
        own_wrappers = all(wrap.func.__module__.startswith("gymnasium.") for wrap in wraps)
        make = found.make
        if found.is_wrapped or not (found.is_the_librarys and own_wrappers):
            make = cast(Callable[[], Environment], partial(OwnGenerators, make))
        shares = found.is_the_librarys or found.has_vector_form or self.shared_process
        recipe = Recipe(simulator.label, make, found.module, self.timeout_seconds)
        return InProcess if shares else Processes, recipe

    @field_validator("metrics")
    @classmethod
    def _check_distinct(cls, metrics: list[InfoMetric]) -> list[InfoMetric]:
        check_distinct([metric.name for metric in metrics])
        return metrics
