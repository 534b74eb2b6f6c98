"""The built-in tasks. Importing this registers them, and loads no simulator."""

from mifi.sector.task import Task

DEFAULT_TASK = Task()
