"""Study specs. Nothing here imports torch, Numba or BlueSky."""

from mifi.core.errors import Problem, SpecError
from mifi.core.fields import ALGORITHMS, OFF_POLICY, ON_POLICY, SIMULATORS, Algorithm, SimulatorName
from mifi.sector.task import Task
from mifi.spec.kinds import AnySpec, LaunchSpec, open_spec
from mifi.spec.parsing import parse_spec
from mifi.spec.presets import PRESETS
from mifi.spec.study import RunSpec, StudySpec
from mifi.spec.text import read_text, write_text
from mifi.spec.variants import BASE_VARIANT
from mifi.studies.hierarchy.spec import HierarchySpec
from mifi.studies.search.spec import SearchSpec

__all__ = [
    "ALGORITHMS",
    "BASE_VARIANT",
    "OFF_POLICY",
    "ON_POLICY",
    "PRESETS",
    "SIMULATORS",
    "Algorithm",
    "AnySpec",
    "HierarchySpec",
    "LaunchSpec",
    "Problem",
    "RunSpec",
    "SearchSpec",
    "SimulatorName",
    "SpecError",
    "StudySpec",
    "Task",
    "open_spec",
    "parse_spec",
    "read_text",
    "write_text",
]
