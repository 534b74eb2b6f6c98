"""What every kind of study has: a stored form, and runs to share out as jobs."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import ceil
from typing import Any, Literal

from mifi.core.errors import refuse
from mifi.spec.cohorts import PROCESS_BYTES, cohort_memory_bytes, plan_cohorts
from mifi.spec.hierarchy import HierarchyRun, HierarchySpec
from mifi.spec.imported import ImportedSpec
from mifi.spec.lineage import trained_steps
from mifi.spec.merging import SIMULATOR_FIELDS
from mifi.spec.search import SearchSpec
from mifi.spec.study import RunSpec, StudySpec
from mifi.spec.tasks import TaskSpec, read_descriptions

LaunchSpec = StudySpec | HierarchySpec | SearchSpec
AnySpec = LaunchSpec | ImportedSpec
TrainingSpec = StudySpec | HierarchySpec
"""What a job trains by. A search has one for each trial."""
AnyRun = RunSpec | HierarchyRun
StudyKind = Literal["curriculum", "hierarchy", "search"]
KINDS: Mapping[str, type[LaunchSpec]] = {
    "curriculum": StudySpec,
    "hierarchy": HierarchySpec,
    "search": SearchSpec,
}
"""Those that can be launched."""

MAX_EVOLUTIONS_PER_JOB = 10
_MEMBER_BYTES = 2048
"""A network and its record, with the copies that breeding and a checkpoint make."""


def open_spec(stored: Mapping[str, Any], descriptions: Mapping[str, Any] | None = None) -> AnySpec:
    """From `model_dump(mode="json")`, with the descriptions that `check_spec` gave, if it has."""
    if stored["kind"] == "imported":
        return ImportedSpec.model_validate(stored)
    return KINDS[stored["kind"]].model_validate(stored, context=read_descriptions(descriptions))


def needs_check(spec: AnySpec) -> bool:
    """Whether a worker must call `check_spec` before the study is planned."""
    return isinstance(spec, TaskSpec) and spec.needs_check


def essentials(spec: LaunchSpec) -> dict[str, Any]:
    """The fewest values from which `parse_spec` gives this spec again."""
    values = spec.model_dump(mode="json", exclude_defaults=True)
    if not isinstance(spec, HierarchySpec) and not spec.task.default_simulators:
        # Its own may be named as the sector's defaults are.
        values |= spec.model_dump(mode="json", include={*SIMULATOR_FIELDS, "finish"})
    return values if isinstance(spec, StudySpec) else {"kind": spec.kind, **values}


def plan_jobs(
    spec: LaunchSpec, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
) -> Sequence[Sequence[AnyRun]]:
    """Split the spec's `runs` into jobs, longest first, each of one learner, mode or trial."""
    if isinstance(spec, StudySpec):
        return plan_cohorts(spec, runs, workers, memory_bytes, gpu)
    if isinstance(spec, SearchSpec):
        if (needed_bytes := job_memory_bytes(spec, runs)) > memory_bytes:
            reason = f"its largest trial needs about {needed_bytes / 2**30:.1f} GiB and a worker"
            raise refuse("space", f"{reason} has {memory_bytes / 2**30:.1f}")
        return [list(trial) for _, trial in groupby(runs, lambda run: run.variant)]
    fitting = (memory_bytes - PROCESS_BYTES) // _evolution_bytes(spec)
    if fitting < 1:
        needed = job_memory_bytes(spec, runs[:1]) / 2**30
        reason = f"one run needs about {needed:.1f} GiB and a worker has {memory_bytes / 2**30:.1f}"
        raise refuse("population", reason)
    # Small enough for every worker to get a job.
    size = min(max(len(runs) // max(workers, 1), 1), fitting, MAX_EVOLUTIONS_PER_JOB)
    jobs = []
    for mode in spec.modes:
        own = [run for run in runs if run.mode == mode]
        count = ceil(len(own) / size)
        jobs += [own[first::count] for first in range(count)]
    return sorted(jobs, key=len, reverse=True)


def job_memory_bytes(spec: LaunchSpec, runs: Sequence[Any]) -> int:
    if isinstance(spec, StudySpec):
        return cohort_memory_bytes(spec, runs)
    if isinstance(spec, SearchSpec):
        return cohort_memory_bytes(spec.largest, spec.largest.runs())
    return PROCESS_BYTES + len(runs) * _evolution_bytes(spec)


def job_steps(spec: LaunchSpec, runs: Sequence[Any]) -> int:
    """A job's work: steps that are really simulated, or for a hierarchy study, rollouts."""
    if isinstance(spec, StudySpec):
        return sum(trained_steps(spec, runs).values())
    if isinstance(spec, SearchSpec):
        return len(runs) * spec.unsearched.budget_steps
    return len(runs) * spec.generations * spec.population


def _evolution_bytes(spec: HierarchySpec) -> int:
    return spec.population * spec.aircraft * _MEMBER_BYTES
