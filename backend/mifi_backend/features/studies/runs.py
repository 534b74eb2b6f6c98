"""Runs: their results, provenance, logs and evaluation scenarios."""

from collections.abc import Sequence

from sqlalchemy import Connection, select
from sqlmodel import col

from mifi_backend.kinds.registry import AnyListedRun, AnyRunDetail, kind_of
from mifi_backend.results.models import Provenance
from mifi_backend.results.rows import row_of, run_rows
from mifi_backend.store import tables
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.specs import stored_spec


def list_runs(connection: Connection, study_id: int) -> Sequence[AnyListedRun]:
    study = row_of(connection, tables.Study, study_id)
    return kind_of(study).runs(connection, study, run_rows(connection, study_id))


def read_run(connection: Connection, run_id: int) -> AnyRunDetail:
    row = row_of(connection, tables.Run, run_id)
    study = row_of(connection, tables.Study, row.study_id)
    cohort, attempts = [run_id], []
    if row.job_id is not None:
        members = connection.scalars(select(col(tables.Run.id)).filter_by(job_id=row.job_id))
        cohort, attempts = sorted(members), row_of(connection, tables.Job, row.job_id).provenance
    provenance = Provenance(
        spec=stored_spec(study).variant(row.variant),
        cohort=cohort,
        attempts=attempts,
        files=connection.scalar(select(col(ImportedRun.files)).filter_by(run_id=run_id)) or [],
    )
    detail: AnyRunDetail = kind_of(study).run_detail(connection, study, row, provenance)
    return detail


def read_log(connection: Connection, run_id: int) -> str:
    """The log of the job that trains the run, which its cohort shares."""
    job_id = row_of(connection, tables.Run, run_id).job_id
    return "" if job_id is None else row_of(connection, tables.Job, job_id).log


def read_failed_logs(connection: Connection, study_id: int) -> str:
    """The logs of the study's failed jobs. A baseline's has no run to show it."""
    row_of(connection, tables.Study, study_id)
    jobs = connection.execute(
        select(col(tables.Job.id), col(tables.Job.kind), col(tables.Job.log))
        .filter_by(study_id=study_id, state=tables.State.FAILED)
        .order_by(col(tables.Job.id))
    )
    return "\n".join(f"Job {job_id}, {kind}:\n{log}" for job_id, kind, log in jobs)


def model_path(connection: Connection, run_id: int) -> str:
    path: str | None = row_of(connection, tables.Run, run_id).model_path
    if path is None:
        logged = connection.scalar(select(col(ImportedRun.run_id)).filter_by(run_id=run_id))
        reason = "it was imported from a log" if logged else "its training has not ended"
        raise ConflictError(f"Run {run_id} has no model: {reason}.")
    return path
