"""The state of all studies and workers, in a form that shows cheaply what has changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Connection, bindparam, func, select
from sqlmodel import col

from mifi_backend.features.studies.queries import read_study
from mifi_backend.features.workers.queries import list_workers
from mifi_backend.queue.waits import Waits
from mifi_backend.results.models import Study, Worker
from mifi_backend.store import tables
from mifi_backend.store.tables import ENDED, Baseline, PairedTransfer, Run, State, Transfer

Change = Literal["episodes", "results", "runs"]
_AGE_STEP_SECONDS = 5
_RECOVERIES = (
    select(col(Transfer.recovery), col(PairedTransfer.recovery), func.count())
    .select_from(Run)
    .filter_by(study_id=bindparam("id"))
    .outerjoin(Transfer, col(Transfer.run_id) == Run.id)
    .outerjoin(PairedTransfer, col(PairedTransfer.run_id) == Run.id)
    .group_by(col(Transfer.recovery), col(PairedTransfer.recovery))
)


@dataclass(frozen=True)
class StudyState:
    study: Study
    versions: Mapping[Change, object]
    """Values that differ whenever that part of the study does."""

    def changes_since(self, before: "StudyState | None") -> list[Change]:
        return [
            part
            for part, version in self.versions.items()
            if not before or before.versions[part] != version
        ]


@dataclass(frozen=True)
class Snapshot:
    """A part that has not changed is the very object of the snapshot before."""

    studies: Mapping[int, StudyState] = field(default_factory=dict)
    workers: list[Worker] | None = None


def take_snapshot(connection: Connection, before: Snapshot | None) -> Snapshot:
    before = before or Snapshot()
    columns = select(
        col(tables.Study.id),
        col(tables.Study.revision),
        col(tables.Study.rewinds),
        col(tables.Study.state),
    )
    studies, waits = {}, Waits(connection)
    for study_id, revision, rewinds, state in connection.execute(columns).all():
        known = before.studies.get(study_id)
        # An open study also changes with no write, when its last worker falls silent.
        if not known or known.study.revision != revision or state in (State.QUEUED, State.RUNNING):
            study = read_study(connection, study_id, waits)
            if not known or known.study != study:
                known = StudyState(study, _versions(connection, study, rewinds))
        studies[study_id] = known
    workers = list_workers(connection)
    if before.workers is not None and _coarse(before.workers) == _coarse(workers):
        workers = before.workers
    return Snapshot(studies, workers)


def _coarse(workers: list[Worker]) -> list[Worker]:
    """A silent worker's age is news now and then, not at every poll."""
    return [
        worker.model_copy(
            update={"heartbeat_age_seconds": worker.heartbeat_age_seconds // _AGE_STEP_SECONDS}
        )
        for worker in workers
    ]


def _versions(connection: Connection, study: Study, rewinds: int) -> dict[Change, object]:
    transfers = connection.execute(_RECOVERIES, {"id": study.id})
    baselines = connection.scalar(select(func.count()).where(col(Baseline.study_id) == study.id))
    progress = study.progress
    ended = [progress.runs_by_state.get(state) for state in ENDED]
    return {
        "episodes": (progress.episodes, progress.fraction, rewinds),
        "results": (progress.runs, ended, set(map(tuple, transfers)), baselines, rewinds),
        "runs": progress.runs_by_state,
    }
