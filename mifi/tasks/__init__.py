"""The built-in tasks. Importing this registers them, and loads no simulator."""

import mifi.hierarchy.task  # noqa: F401
from mifi.sector.task import Task

DEFAULT_TASK = Task()
