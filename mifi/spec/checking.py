"""The check that only a process with the plug-ins can make. It tries simulators and learners."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from mifi.core.episodes import SimulatorError
from mifi.core.errors import SpecError, refuse
from mifi.core.plugins import PluginError, load_plugins
from mifi.core.scenario_sets import SetReport
from mifi.core.task import TaskDescription
from mifi.spec.tasks import TaskInUse, TaskSpec, write_descriptions
from mifi.spec.variants import BASE_VARIANT

Spec = TypeVar("Spec", bound=TaskSpec)
_Tried = dict[object, TaskDescription]
"""Each simulator is tried once, however many variants use it."""


@dataclass(frozen=True)
class CheckedSpec:
    """Plain values, which a process without the plug-ins can unpickle and store as JSON."""

    spec: dict[str, Any]
    descriptions: dict[str, Any]
    """By variant. `open_spec` takes both."""
    plugins: dict[str, str]
    """The version of each that was loaded."""
    scenario_reports: dict[str, SetReport]


def check_spec(spec: TaskSpec) -> CheckedSpec:
    """Load the plug-ins, and try what the spec names. Raises `SpecError`, which names the field."""
    plugins = _load_plugins()
    checked = _checked(spec)
    described = write_descriptions(checked.descriptions)
    return CheckedSpec(
        checked.model_dump(mode="json"), described, plugins, checked.scenario_reports()
    )


def ready_to_run(spec: Spec) -> Spec:
    """The spec with its real task in place of a stand-in, and checked if it has not been yet."""
    if not spec.needs_plugins:
        return spec
    _load_plugins()
    if spec.needs_check:
        return _checked(spec)
    return spec.described(spec.descriptions) if spec.task_needs_plugins else spec


def _load_plugins() -> dict[str, str]:
    try:
        return load_plugins()
    except PluginError as error:
        raise refuse("", str(error)) from error


def _checked(spec: Spec) -> Spec:
    real, by_variant = spec.described({}), {}
    tried: _Tried = {}
    for name, use in real.tasks_in_use.items():
        with _under_variant(name):
            by_variant[name] = _describe(use, tried)
    # Variants train in one cohort only if their descriptions are equal.
    most_bytes = max(each.environment_bytes for each in tried.values())
    most = min(filter(None, (each.most_environments for each in tried.values())), default=None)
    described = real.described(
        {
            name: replace(each, environment_bytes=most_bytes, most_environments=most)
            for name, each in by_variant.items()
        }
    )
    _check_networks(described)
    if not described.learners_of_plugins:
        return described
    from mifi.learning.inspection import inspect_learner

    return described.with_learners_inspected(inspect_learner)


def _check_networks(spec: TaskSpec) -> None:
    from mifi.learning.sb3.default_network import check_default_network

    if not (study := spec.curriculum):  # it trains nothing
        return
    for name in study.variant_names:
        if (own := study.variant(name)).task_needs_plugins:
            with _under_variant(name):
                spaces = own.task.spaces(own.high_fidelity)
                for algorithm in own.algorithms:
                    check_default_network(own, algorithm, spaces)


def _describe(use: TaskInUse, tried: _Tried) -> TaskDescription:
    """That of its highest simulator, once the others have been found to agree."""
    task, found = use.task, list[TaskDescription]()
    *_, judge = use.simulators.values()
    with_extremes = [
        (field, each)
        for field, written in reversed(list(use.simulators.items()))
        for each in (written.with_values({}), *written.extremes())
    ]
    for field, simulator in with_extremes:
        with _blaming(field):
            if (key := (task.model_dump_json(), simulator, simulator == judge)) not in tried:
                tried[key] = (
                    task.inspect(simulator, judges=simulator == judge)
                    if use.needs_plugins
                    else task.describe(simulator)
                )
            found.append(tried[key])
            if found[-1].spaces_digest != found[0].spaces_digest:
                difference = task.spaces(simulator).difference_from(task.spaces(judge))
                raise ValueError(f"{simulator} {difference} as {judge} has")
            if found[-1].episode_steps != found[0].episode_steps:
                raise ValueError(f"{simulator} has other episode_steps than {judge}")
    return found[0]


@contextmanager
def _under_variant(name: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise error.under("" if name == BASE_VARIANT else f"variants.{name}") from error


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except SpecError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error.__cause__, SpecError):
            raise error.__cause__ from None
        explained = type(error) in (ValueError, SimulatorError)
        message = str(error) if explained else f"{type(error).__name__}: {error}"
        raise refuse(field, message) from error
