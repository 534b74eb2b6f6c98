"""The built-in tasks. Importing this registers them, and loads no simulator."""

from typing import get_args

from mifi.hierarchy.task import ArrivalsTask
from mifi.sector.task import Task
from mifi.tasks.airspace.task import AirspaceTask
from mifi.tasks.gymnasium.task import GymnasiumTask
from mifi.tasks.pettingzoo.task import PettingZooTask

BuiltInTask = Task | AirspaceTask | ArrivalsTask | GymnasiumTask | PettingZooTask
BUILT_IN_NAMES: list[str] = [task.model_fields["name"].default for task in get_args(BuiltInTask)]
DEFAULT_TASK = Task()
