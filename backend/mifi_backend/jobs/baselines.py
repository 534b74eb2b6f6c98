"""The job that flies a study's baselines."""

from hashlib import sha256

from pydantic_core import to_json

from mifi.spec import HierarchySpec, StudySpec
from mifi_backend.store.tables import Job, Kind, Queue, Study

SHARED_KEY = "tasks:"
"""Begins the key of a job whose results other studies can copy. Equal keys have equal results."""
MAX_SHORT_DIRECT_STEPS = 300_000
"""Direct flight is flown in one go, so a longer one goes where it holds up no replay."""


def baseline_jobs(study: Study, spec: StudySpec | HierarchySpec) -> list[Job]:
    """One, unless its tasks have no baselines."""
    if isinstance(spec, HierarchySpec):
        is_short = spec.eval_starts * spec.task.max_steps <= MAX_SHORT_DIRECT_STEPS
        queue, key = Queue.SHORT if is_short else Queue.TRAIN, "direct"
    elif owners := baseline_owners(spec):
        judged = [(own.task, own.evaluated_in) for own in owners.values()]
        queue, key = Queue.SHORT, SHARED_KEY + fingerprint(judged, spec.eval_episodes)
    else:
        return []
    return [Job(study_id=study.id, kind=Kind.BASELINE, queue=queue, key=key)]


def baseline_owners(spec: StudySpec) -> dict[str, StudySpec]:
    """The first variant of each task that has baselines, by name."""
    owners = map(spec.task_owner, spec.variant_names)
    return {name: own for name in owners if (own := spec.variant(name)).description.baselines}


def fingerprint(*values: object) -> str:
    """Equal for equal values, each of which JSON can hold or is a pydantic model."""
    return sha256(to_json(values)).hexdigest()
