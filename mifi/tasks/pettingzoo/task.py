"""The task `pettingzoo`: its settings, and what a spec can name. This imports no PettingZoo."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any, Literal

from pydantic import Field

from mifi.core.errors import refuse
from mifi.core.fields import ANY_CASE, COUNT
from mifi.core.plugins import plugin_modules
from mifi.core.registry import register_task
from mifi.core.simulator import Simulator
from mifi.tasks.hosted.names import module_of, not_registered, plugin_class, without_module
from mifi.tasks.hosted.task import DEFAULT_TIME_LIMIT_STEPS, Found, HostedTask, Wrap, Wrapper
from mifi.tasks.pettingzoo.environment import PettingZooEnvironment


@register_task
class PettingZooTask(HostedTask):
    """The simulators are PettingZoo parallel environments, whose agents share one policy."""

    name: Annotated[Literal["pettingzoo"], ANY_CASE] = "pettingzoo"
    """The task."""
    max_agents: Annotated[int, Field(ge=1, le=4096), COUNT] | None = None
    """The most agents at once. By default it is the number of `possible_agents`."""

    def find(self, simulator: Simulator, wraps: list[Wrap], drawn: bool) -> Found:
        spec = _registered(simulator.name)
        make = replace(spec, kwargs=spec.kwargs | simulator.parameters).make
        limit = self.max_episode_steps or DEFAULT_TIME_LIMIT_STEPS
        module = module_of(spec.entry_point)
        return Found(
            partial(
                PettingZooEnvironment, make, wraps, self.metrics, drawn, limit, self.max_agents
            ),
            module,
            is_the_librarys=module.startswith("pettingzoo."),
        )

    def find_wrapper(self, wrapper: Wrapper) -> Wrap:
        if found := plugin_class(wrapper.name, _library().utils.BaseParallelWrapper):
            return partial(found, **wrapper.parameters)
        raise ValueError(f"no plug-in defines a BaseParallelWrapper named {wrapper.name}")


def _registered(name: str) -> Any:
    """The `EnvSpec` of a registered id, or of a plug-in's module that has a `parallel_env`."""
    library = _library()
    module = plugin_modules().get(name.removesuffix(":parallel_env"))
    if module and "parallel_env" in vars(module):
        return library.EnvSpec("Unregistered", module.parallel_env)
    name = without_module(name)
    for known in (name, "-v".join(name.rsplit("_v", 1))):
        if known in library.parallel_registry:
            return library.parallel_registry[known]
    raise not_registered(name, library.parallel_registry, "PettingZoo parallel environment")


def _library() -> ModuleType:
    try:
        return import_module("pettingzoo")
    except ImportError:
        raise refuse("task.name", "needs PettingZoo: pip install '.[pettingzoo]'") from None
