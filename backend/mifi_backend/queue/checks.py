"""The job that checks a study whose spec may name a plug-in's code. All else waits for it."""

from typing import Any

from sqlalchemy import Exists, exists
from sqlmodel import Session, col

from mifi_backend.store.specs import launchable_spec
from mifi_backend.store.tables import Job, JobKind, Queue, State, Study


def add_first_job(session: Session, study: Study) -> None:
    """The study's check or, once it needs none, its baselines, which depend on its task."""
    from mifi_backend.kinds.registry import launch_of  # a fifth of a worker's imports

    spec = launchable_spec(study)
    if spec.needs_check:
        session.add(Job(study_id=study.id, kind=JobKind.CHECK, queue=Queue.SHORT))
    else:
        session.add_all(launch_of(spec).baseline_jobs(study, spec))


def is_unchecked(study_id: Any) -> Exists:
    """In SQL, for a column that holds studies' ids."""
    unfinished = col(Job.kind) == JobKind.CHECK, col(Job.state) != State.FINISHED
    return exists().where(col(Job.study_id) == study_id, *unfinished)
