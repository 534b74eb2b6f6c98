"""The kinds of study, as the science knows them. A new one is listed here."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from mifi.spec.hierarchy import HierarchyRun, HierarchySpec
from mifi.spec.imported import ImportedSpec
from mifi.spec.search import SearchSpec
from mifi.spec.study import RunSpec, StudySpec
from mifi.spec.tasks import read_descriptions

LaunchSpec = StudySpec | HierarchySpec | SearchSpec
AnySpec = LaunchSpec | ImportedSpec
TrainingSpec = StudySpec | HierarchySpec
"""What a job trains by. A search has one for each trial."""
AnyRun = RunSpec | HierarchyRun
KindName = Literal["curriculum", "hierarchy", "search"]

_STORED: Mapping[str, type[AnySpec]] = {
    model.model_fields["kind"].default: model for model in get_args(AnySpec)
}
KINDS: Mapping[str, type[LaunchSpec]] = {
    name: model for name, model in _STORED.items() if issubclass(model, LaunchSpec)
}
"""Those that can be launched."""


def open_spec(stored: Mapping[str, Any], descriptions: Mapping[str, Any] | None = None) -> AnySpec:
    """From `model_dump(mode="json")`, with the descriptions that `check_spec` gave, if it has."""
    return _STORED[stored["kind"]].model_validate(stored, context=read_descriptions(descriptions))


def needs_check(spec: AnySpec) -> bool:
    return isinstance(spec, LaunchSpec) and spec.needs_check


def plan_jobs(
    spec: LaunchSpec, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
) -> Sequence[Sequence[AnyRun]]:
    return spec.plan_jobs(runs, workers, memory_bytes, gpu)


def job_memory_bytes(spec: LaunchSpec, runs: Sequence[Any]) -> int:
    return spec.job_memory_bytes(runs)


def job_steps(spec: LaunchSpec, runs: Sequence[Any]) -> int:
    return spec.job_steps(runs)
