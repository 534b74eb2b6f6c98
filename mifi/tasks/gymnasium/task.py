"""The task `gymnasium`: its settings, and which environments and wrappers a spec can name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np

from mifi.core.fields import ANY_CASE
from mifi.core.registry import register_task
from mifi.core.simulator import Simulator
from mifi.tasks.gymnasium.environment import RUNNING_STATISTICS, GymnasiumEnvironment
from mifi.tasks.hosted.names import module_of, not_registered, plugin_class, without_module
from mifi.tasks.hosted.task import DEFAULT_TIME_LIMIT_STEPS, Found, HostedTask, Wrap, Wrapper

WRAPPERS = (
    "AddRenderObservation",
    "AtariPreprocessing",
    "ClipReward",
    "DelayObservation",
    "DiscretizeAction",
    "DiscretizeObservation",
    "DtypeObservation",
    "FilterObservation",
    "FlattenObservation",
    "FrameStackObservation",
    "GrayscaleObservation",
    "MaxAndSkipObservation",
    "RepeatAction",
    "RescaleAction",
    "RescaleObservation",
    "ReshapeObservation",
    "ResizeObservation",
    "StickyAction",
    "TimeAwareObservation",
    "TimeLimit",
)
"""The others of Gymnasium's take code, write files, or undo what a batch relies on."""
_WHY_NOT = {
    "ClipAction": "is not needed, since every action is clipped",
    "NormalizeObservation": f"{RUNNING_STATISTICS}; RescaleObservation has fixed ones",
    "NormalizeReward": RUNNING_STATISTICS,
    "RecordEpisodeStatistics": "is not needed, since every episode is recorded",
}


@register_task
class GymnasiumTask(HostedTask):
    """The simulators are registered Gymnasium environments, such as `Pendulum-v1`."""

    name: Annotated[Literal["gymnasium"], ANY_CASE] = "gymnasium"
    """The task."""

    def find(self, simulator: Simulator, wraps: list[Wrap], drawn: bool) -> Found:
        name = without_module(simulator.name)
        if (spec := gymnasium.registry.get(name)) is None:
            raise not_registered(name, gymnasium.registry, "Gymnasium environment")
        # These go to the environment, so that `make` takes none of them for its own.
        parameters: dict[str, Any] = dict(simulator.parameters)
        limit = parameters.pop("max_episode_steps", None) or self.max_episode_steps
        limit = limit or spec.max_episode_steps
        spec = replace(
            spec,
            kwargs=spec.kwargs | parameters,
            max_episode_steps=limit or DEFAULT_TIME_LIMIT_STEPS,
        )
        module = module_of(spec.entry_point)
        return Found(
            partial(GymnasiumEnvironment, spec, wraps, self.metrics, drawn),
            module,
            is_the_librarys=module.startswith("gymnasium."),
            is_wrapped=bool(spec.additional_wrappers),
            has_vector_form=spec.vector_entry_point is not None,
            time_limit_steps=limit,
        )

    def find_wrapper(self, wrapper: Wrapper) -> Wrap:
        if found := plugin_class(wrapper.name, gymnasium.Wrapper):
            return partial(found, **wrapper.parameters)
        name = wrapper.name.removeprefix("gymnasium.wrappers.")
        if name in _WHY_NOT:
            raise ValueError(f"{name} {_WHY_NOT[name]}")
        if name not in WRAPPERS:
            known = ", ".join(WRAPPERS)
            raise ValueError(f"{name} is neither a plug-in's wrapper nor one of {known}")
        # They insist on an array for bounds and on a tuple for a shape, which YAML lacks.
        convert: Callable[[Any], object] = (
            partial(np.array, dtype=np.float32) if name.startswith("Rescale") else tuple
        )
        parameters = {
            key: convert(value) if isinstance(value, list) else value
            for key, value in wrapper.parameters.items()
        }
        return partial(getattr(gymnasium.wrappers, name), **parameters)
