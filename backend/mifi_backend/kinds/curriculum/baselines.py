"""The job that flies a study's baselines."""

from mifi.spec import StudySpec
from mifi_backend.queue.keys import SHARED_KEY, fingerprint
from mifi_backend.store.tables import Job, JobKind, Queue, Study


def baseline_jobs(study: Study, spec: StudySpec) -> list[Job]:
    """One, unless its tasks have no baselines."""
    if not (owners := baseline_owners(spec)):
        return []
    judged = [(own.task, own.evaluated_in) for own in owners.values()]
    key = SHARED_KEY + fingerprint(judged, spec.evaluation_key)
    return [Job(study_id=study.id, kind=JobKind.BASELINE, queue=Queue.SHORT, key=key)]


def baseline_owners(spec: StudySpec) -> dict[str, StudySpec]:
    """The first variant of each task that has baselines, by name."""
    owners = map(spec.task_owner, spec.variant_names)
    return {name: own for name in owners if (own := spec.variant(name)).description.baselines}
