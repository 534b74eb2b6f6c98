"""A spec's `task` and simulators: read by the task's name, and described once they are checked."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationError

from mifi.core.errors import SpecError, explain, refuse
from mifi.core.fields import SimulatorName, fold_keys, lower
from mifi.core.registry import TASKS
from mifi.core.simulator import Simulator
from mifi.core.task import BaseTask, TaskDescription
from mifi.tasks import DEFAULT_TASK

Descriptions = Mapping[str, TaskDescription]
"""What a worker found on opening each variant's task, by variant."""


def read_task(given: object) -> BaseTask:
    """From its settings, of which `name` chooses the task."""
    if isinstance(given, BaseTask):
        return given
    if not isinstance(given, Mapping | None):
        raise ValueError("should be the task's settings, such as {name: sector}")
    settings = fold_keys(given or {})
    name = lower(settings.get("name", DEFAULT_TASK.name))
    if not isinstance(name, str) or name not in TASKS:
        raise refuse("name", f"should be one of {', '.join(TASKS)} (got {name!r:.60})")
    try:
        return TASKS[name].model_validate(settings | {"name": name})
    except ValidationError as error:
        raise explain(error, TASKS[name]) from None


def settle_simulator(task: BaseTask, field: str, simulator: Simulator) -> Simulator:
    """As the task would have it stored. Raises `SpecError`."""
    try:
        return task.check_simulator(simulator)
    except SpecError:
        raise
    except ValueError as error:
        raise refuse(field, str(error)) from None


def _write_task(task: BaseTask, info: SerializationInfo) -> dict[str, Any]:
    settings = task.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)
    return settings if task.name == DEFAULT_TASK.name else {"name": task.name} | settings


def _read_simulator(given: object) -> Simulator:
    try:
        return Simulator.model_validate(given)
    except ValidationError as error:
        raise explain(error, Simulator) from None


AnyTask = Annotated[
    BaseTask,
    PlainValidator(read_task, json_schema_input_type=type(DEFAULT_TASK)),
    PlainSerializer(_write_task),
]
AnySimulator = Annotated[
    Simulator,
    PlainValidator(_read_simulator, json_schema_input_type=SimulatorName),
    PlainSerializer(Simulator.model_dump, return_type=Any),
]
