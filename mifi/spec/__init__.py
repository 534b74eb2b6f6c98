"""Study specs. Nothing here imports torch, Numba or BlueSky."""

from mifi.spec.errors import Problem, SpecError
from mifi.spec.fields import ALGORITHMS, OFF_POLICY, ON_POLICY, SIMULATORS, Algorithm, SimulatorName
from mifi.spec.parsing import parse_spec
from mifi.spec.presets import PRESETS
from mifi.spec.study import BASE_VARIANT, RunSpec, StudySpec
from mifi.spec.task import Task
from mifi.spec.text import read_text, write_text

__all__ = [
    "ALGORITHMS",
    "BASE_VARIANT",
    "OFF_POLICY",
    "ON_POLICY",
    "PRESETS",
    "SIMULATORS",
    "Algorithm",
    "Problem",
    "RunSpec",
    "SimulatorName",
    "SpecError",
    "StudySpec",
    "Task",
    "parse_spec",
    "read_text",
    "write_text",
]
