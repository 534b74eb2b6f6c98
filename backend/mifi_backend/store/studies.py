"""The lock under which a study's rows change, and the states that follow from them."""

from collections.abc import Sequence

from sqlalchemy import update
from sqlmodel import Session, col, select

from mifi_backend.store.errors import NotFoundError
from mifi_backend.store.tables import ENDED, ON_REQUEST, Job, Run, State, Study

MAX_ID = 2**31 - 1


def lock_study(session: Session, study_id: int, *, changing: bool = True) -> Study:
    """Every writer of a study's rows starts here, so they take turns and cannot deadlock."""
    study: Study | None = None
    if 0 < study_id <= MAX_ID:
        study = session.scalar(
            update(Study)
            .where(col(Study.id) == study_id)
            .values(revision=Study.revision + int(changing))
            .returning(Study)
        )
    if study is None:
        raise NotFoundError(f"There is no study {study_id}.")
    return study


def runs_of(session: Session, study_id: int) -> Sequence[Run]:
    return session.exec(select(Run).where(Run.study_id == study_id).order_by(col(Run.id))).all()


def jobs_of(session: Session, study_id: int) -> Sequence[Job]:
    """The jobs that the study needs in order to finish."""
    needed = col(Job.kind).not_in(ON_REQUEST)
    return session.exec(select(Job).where(Job.study_id == study_id, needed)).all()


def settle(session: Session, study: Study) -> None:
    """Derive the states of a locked study and its open runs from its jobs."""
    jobs, runs = jobs_of(session, study.id), runs_of(session, study.id)
    waiting = State.PAUSED if study.pause_requested else State.QUEUED
    running = {job.id for job in jobs if job.state == State.RUNNING}
    for run in runs:
        if run.state in ENDED:
            continue
        active = State.EVALUATING if run.weights_path else State.RUNNING
        run.state = active if run.job_id in running else waiting

    parts: list[Job | Run] = [*runs, *jobs]
    failures = [part.failure for part in parts if part.state == State.FAILED]
    study.failure = next(iter(failures), None)
    if not running:
        study.clocked_at = None
    if study.state == State.CANCELLED:
        return
    if running:
        study.state = State.RUNNING
    elif any(part.state not in ENDED for part in parts):
        study.state = waiting
    else:
        study.pause_requested, study.earlier_seeds = False, None
        study.earlier_spec = study.earlier_spec if failures else None
        study.state = State.FAILED if failures else State.FINISHED
