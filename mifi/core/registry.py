"""The tasks that this process knows, by name."""

from typing import TypeVar

from mifi.core.task import BaseTask

TaskType = TypeVar("TaskType", bound=BaseTask)
TASKS: dict[str, type[BaseTask]] = {}


def register_task(task: type[TaskType]) -> type[TaskType]:
    """Let specs choose this task by the default of its `name`. It also works as a decorator."""
    name = task.model_fields["name"].default
    if not isinstance(name, str) or name != name.strip().lower():
        raise ValueError(f"{task.__name__}.name needs a default, in lower case")
    if capitals := [field for field in task.model_fields if field != field.lower()]:
        raise ValueError(f"{task.__name__}.{capitals[0]} needs a name in lower case")
    if TASKS.setdefault(name, task) is not task:
        raise ValueError(f"there is a task named {name} already")
    return task
