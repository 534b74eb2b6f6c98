"""Replays, from the request to the recorded flight."""

from typing import Any

from sqlalchemy import Connection, Row

from mifi_backend.jobs.fleet import replay_waiting_reason
from mifi_backend.results.models import ReplayJob
from mifi_backend.results.rows import row_of
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.tables import ENDED, Job, Kind, State


def read_replay(connection: Connection, replay_id: int) -> ReplayJob:
    job = _job(connection, replay_id)
    reason = None if job.state in ENDED else replay_waiting_reason(connection)
    return ReplayJob(
        id=job.id,
        study_id=job.study_id,
        state=job.state,
        error=job.failure,
        waiting_for_worker=reason is not None,
        waiting_reason=reason,
        **job.request,
    )


def flight_path(connection: Connection, replay_id: int) -> str:
    job = _job(connection, replay_id)
    if job.state != State.FINISHED:
        raise ConflictError(f"Replay {replay_id} is {job.state}, so it has no flight yet.")
    return str(job.result_path)


def _job(connection: Connection, replay_id: int) -> Row[Any]:
    job = row_of(connection, Job, replay_id, "replay")
    if job.kind != Kind.REPLAY:
        raise NotFoundError(f"There is no replay {replay_id}.")
    return job
