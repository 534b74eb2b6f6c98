"""Derives today's figures from the episodes and generations that an earlier release stored."""

from sqlalchemy import Connection, select, update
from sqlmodel import col

from mifi.hierarchy.interface import TeamEvaluation
from mifi.spec import AnySpec, HierarchySpec, StudySpec, Task
from mifi_backend.store import pairs, records
from mifi_backend.store.generations import read_convergence
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Evaluation, Run, Study
from mifi_backend.store.upgrades import name_sector_metrics


def refresh_studies(connection: Connection) -> None:
    for study in connection.execute(select(Study)).all():
        refresh_study(connection, study.id, stored_spec(study))


def refresh_study(connection: Connection, study_id: int, spec: AnySpec) -> None:
    """It changes nothing in a study that is up to date."""
    runs = select(col(Run.id)).filter_by(study_id=study_id)
    if not isinstance(spec, HierarchySpec):
        _refresh_records(connection, study_id, spec)
        return
    stored = select(Evaluation).where(col(Evaluation.run_id).in_(runs))
    for row in connection.execute(stored).all():
        converged = {"converged_generation": read_convergence(connection, row.run_id)}
        team = TeamEvaluation.model_validate_json(row.scenarios).model_copy(update=converged)
        own = update(Evaluation).filter_by(run_id=row.run_id)
        connection.execute(own.values(scenarios=team.model_dump_json().encode()))


def _refresh_records(connection: Connection, study_id: int, spec: records.EpisodicSpec) -> None:
    runs = connection.execute(select(Run).filter_by(study_id=study_id)).all()
    courses = records.read_courses(connection, spec, runs)
    for run in runs:
        if courses[run.id].record.episodes != run.episodes:
            courses[run.id] = course = records.recounted(connection, run.id, courses[run.id])
            records.write_records(connection, {run.id: course})
            connection.execute(update(Run).filter_by(id=run.id).values(steps=course.record.steps))
    if isinstance(spec, StudySpec):
        if isinstance(spec.task, Task):
            name_sector_metrics(connection, study_id)
        pairs.extend(connection, spec, courses)
