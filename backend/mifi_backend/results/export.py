"""Every episode of a study as CSV, in constant memory."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Engine, Row, select
from sqlmodel import col

from mifi.analysis.tables import to_csv
from mifi_backend.results.rows import row_of, run_rows
from mifi_backend.store.tables import Episode, Run, Study

CHUNK_EPISODES = 5000
HEADER = (
    "run_id,algorithm,lofi_percent,seed,variant,"
    "episode,step,simulator,reward,intrusion_steps,mean_drift_rad\n"
)


def episodes_csv(engine: Engine, study_id: int) -> Iterator[str]:
    """Chunks of text, by run and episode. An unknown study raises before the first."""
    with engine.connect() as connection:
        row_of(connection, Study, study_id)
        return _chunks(engine, run_rows(connection, study_id))


def _chunks(engine: Engine, runs: Sequence[Row[Any]]) -> Iterator[str]:
    yield HEADER
    names = HEADER.strip().split(",")
    columns = [getattr(Episode, name) for name in names[5:]]
    for run in runs:
        identity = [run.id, run.algorithm, run.lofi_percent, run.seed, run.variant]
        prefix = to_csv(names[:5], [identity]).splitlines()[1]
        for first in range(0, run.episodes, CHUNK_EPISODES):
            last = min(first + CHUNK_EPISODES, run.episodes) - 1
            # A transaction for each chunk: a slow download must not hold the database's log open.
            with engine.connect() as connection:
                row_of(connection, Run, run.id)  # a study deleted meanwhile must not look complete
                rows = connection.execute(
                    select(*columns)
                    .where(col(Episode.run_id) == run.id, col(Episode.episode).between(first, last))
                    .order_by(col(Episode.episode))
                ).all()
            yield "".join(
                [
                    f"{prefix},{episode},{step},{simulator},{reward},{intrusions},{drift}\n"
                    for episode, step, simulator, reward, intrusions, drift in rows
                ]
            )
