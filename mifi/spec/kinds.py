"""What every kind of study has: a stored form, and runs to share out as jobs."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, Literal

from mifi.spec.cohorts import PROCESS_BYTES, cohort_memory_bytes, plan_cohorts, trained_steps
from mifi.spec.errors import refuse
from mifi.spec.hierarchy import HierarchyRun, HierarchySpec
from mifi.spec.study import RunSpec, StudySpec

AnySpec = StudySpec | HierarchySpec
AnyRun = RunSpec | HierarchyRun
StudyKind = Literal["curriculum", "hierarchy"]
KINDS: Mapping[str, type[AnySpec]] = {"curriculum": StudySpec, "hierarchy": HierarchySpec}
BASELINES = {"curriculum": "straight", "hierarchy": "direct"}
"""The name of each kind's reference, which flies without any policy."""

MAX_EVOLUTIONS_PER_JOB = 10
_MEMBER_BYTES = 2048
"""A network and its record, with the copies that breeding and a checkpoint make."""


def open_spec(stored: Mapping[str, Any]) -> AnySpec:
    """From `model_dump(mode="json")`."""
    return KINDS[stored["kind"]].model_validate(stored)


def essentials(spec: AnySpec) -> dict[str, Any]:
    """The fewest values from which `parse_spec` gives this spec again."""
    values = spec.model_dump(mode="json", exclude_defaults=True)
    return values if isinstance(spec, StudySpec) else {"kind": spec.kind, **values}


def plan_jobs(
    spec: AnySpec, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
) -> Sequence[Sequence[AnyRun]]:
    """Split the spec's `runs` into jobs, longest first, each of one algorithm or mode."""
    if isinstance(spec, StudySpec):
        return plan_cohorts(spec, runs, workers, memory_bytes, gpu)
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


def job_memory_bytes(spec: AnySpec, runs: Sequence[Any]) -> int:
    if isinstance(spec, StudySpec):
        return cohort_memory_bytes(spec, runs)
    return PROCESS_BYTES + len(runs) * _evolution_bytes(spec)


def job_steps(spec: AnySpec, runs: Sequence[Any]) -> int:
    """A job's work: steps that are really simulated, or for a hierarchy study, rollouts."""
    if isinstance(spec, StudySpec):
        return sum(trained_steps(spec, runs).values())
    return len(runs) * spec.generations * spec.population


def _evolution_bytes(spec: HierarchySpec) -> int:
    return spec.population * spec.aircraft * _MEMBER_BYTES
