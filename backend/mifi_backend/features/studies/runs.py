"""Runs: their results, provenance, logs and evaluation scenarios."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, or_, select
from sqlmodel import col

from mifi_backend.audience import for_owner, is_owner
from mifi_backend.features.energy.queries import Ledger
from mifi_backend.kinds.registry import AnyListedRun, AnyRunDetail, kind_of
from mifi_backend.results.head_starts import head_starts
from mifi_backend.results.models import Provenance
from mifi_backend.results.rows import row_of
from mifi_backend.store import tables
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.policy_tables import EarlierResult
from mifi_backend.store.specs import stored_spec


def list_runs(connection: Connection, study_id: int) -> Sequence[AnyListedRun]:
    study = row_of(connection, tables.Study, study_id)
    return kind_of(study).runs(connection, study)


def read_run(connection: Connection, run_id: int) -> AnyRunDetail:
    row = row_of(connection, tables.Run, run_id)
    study = row_of(connection, tables.Study, row.study_id)
    cohort = [run_id]
    if row.job_id is not None:
        members = connection.scalars(select(col(tables.Run.id)).filter_by(job_id=row.job_id))
        cohort = sorted(members)
    files = connection.scalar(select(col(ImportedRun.files)).filter_by(run_id=run_id)) or []
    hidden = {} if is_owner() else {"host": "not shown"}
    provenance = Provenance(
        spec=stored_spec(study).variant(row.variant),
        cohort=cohort,
        attempts=[
            ({"extension": number} if number else {}) | attempt | hidden
            for number, job in enumerate(_jobs_of(connection, row))
            for attempt in job.provenance
        ],
        init_from=head_starts(connection, study).get(row.variant),
        files=for_owner(files, []),
    )
    detail: AnyRunDetail = kind_of(study).run_detail(connection, study, row, provenance)
    return detail.model_copy(update={"energy": Ledger(connection, study).of_run(run_id)})


def read_log(connection: Connection, run_id: int) -> str:
    """The logs of the jobs that have trained the run, which its cohort shares."""
    return "".join(job.log for job in _jobs_of(connection, row_of(connection, tables.Run, run_id)))


def _jobs_of(connection: Connection, run: Row[Any]) -> Sequence[Row[Any]]:
    """Oldest first. Each extension has its own."""
    earlier = select(col(EarlierResult.job_id)).filter_by(run_id=run.id)
    own = or_(col(tables.Job.id) == run.job_id, col(tables.Job.id).in_(earlier))
    return connection.execute(select(tables.Job).where(own).order_by(col(tables.Job.id))).all()


def read_failed_logs(connection: Connection, study_id: int) -> str:
    """The logs of the study's failed jobs. A baseline's has no run to show it."""
    row_of(connection, tables.Study, study_id)
    jobs = connection.execute(
        select(col(tables.Job.id), col(tables.Job.kind), col(tables.Job.log))
        .filter_by(study_id=study_id, state=tables.State.FAILED)
        .order_by(col(tables.Job.id))
    )
    return "\n".join(f"Job {job_id}, {kind}:\n{log}" for job_id, kind, log in jobs)
