"""The records, curves and pairs of runs that an earlier release stored."""

from sqlalchemy import Connection, select, update
from sqlmodel import col

from mifi.spec import AnySpec, StudySpec, Task
from mifi_backend.store import pairs, records, tiles
from mifi_backend.store.episodes import remake_tiles
from mifi_backend.store.tables import Run, Study
from mifi_backend.store.upgrades import name_sector_metrics


def refresh_records(connection: Connection, study_id: int, spec: AnySpec) -> None:
    runs = connection.execute(select(Run).filter_by(study_id=study_id)).all()
    courses = records.read_courses(connection, spec, runs)
    for run in runs:
        if courses[run.id].record.episodes != run.episodes:
            courses[run.id] = course = records.recounted(connection, run.id, courses[run.id])
            records.write_records(connection, {run.id: course})
            connection.execute(update(Run).filter_by(id=run.id).values(steps=course.record.steps))
    # Release 0.3.0 could mix up the curves of runs that went back to an episode together.
    went_back = connection.scalar(select(col(Study.rewinds)).filter_by(id=study_id))
    for run_id, course in courses.items():
        if went_back or tiles.has_uncounted_gaps(connection, run_id):
            remake_tiles(connection, run_id, course)
    if isinstance(spec, StudySpec):
        if isinstance(spec.task, Task):
            name_sector_metrics(connection, study_id)
        pairs.extend(connection, spec, courses)
