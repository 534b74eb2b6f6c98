"""Every episode or generation of a study as CSV, in constant memory."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Engine, Row, select
from sqlmodel import col

from mifi.analysis.tables import to_csv
from mifi.hierarchy.interface import Score
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows
from mifi_backend.store.tables import Episode, Generation, Run, Study

CHUNK_EPISODES = 5000
HEADER = (
    "run_id,algorithm,lofi_percent,seed,variant,"
    "episode,step,simulator,reward,intrusion_steps,mean_drift_rad\n"
)


def episodes_csv(engine: Engine, study_id: int) -> Iterator[str]:
    """Chunks of text, by run and episode, or for a hierarchy study by run and generation.

    An unknown study raises before the first.
    """
    with engine.connect() as connection:
        study = row_of(connection, Study, study_id)
        chunks = _generation_chunks if is_hierarchy(study) else _chunks
        return chunks(engine, run_rows(connection, study_id))


def _generation_chunks(engine: Engine, runs: Sequence[Row[Any]]) -> Iterator[str]:
    names = ["generation", *Score.model_fields]
    yield ",".join(["run_id", "mode", "seed", *names]) + "\n"
    for run in runs:
        for rows in _pages(engine, run, Generation, names, first=1):
            prefix = f"{run.id},{run.algorithm},{run.seed}"
            yield "".join([f"{prefix},{','.join(map(str, row))}\n" for row in rows])


def _pages(
    engine: Engine, run: Row[Any], table: type[Episode | Generation], names: list[str], first: int
) -> Iterator[Sequence[Any]]:
    """These columns of a run's rows, which the first of them numbers from `first`."""
    columns, end = [getattr(table, name) for name in names], first + run.episodes
    for low in range(first, end, CHUNK_EPISODES):
        high = min(low + CHUNK_EPISODES, end) - 1
        # A transaction for each chunk: a slow download must not hold the database's log open.
        with engine.connect() as connection:
            row_of(connection, Run, run.id)  # a study deleted meanwhile must not look complete
            rows = connection.execute(
                select(*columns)
                .where(col(table.run_id) == run.id, columns[0].between(low, high))
                .order_by(columns[0])
            ).all()
        yield rows


def _chunks(engine: Engine, runs: Sequence[Row[Any]]) -> Iterator[str]:
    yield HEADER
    names = HEADER.strip().split(",")
    for run in runs:
        identity = [run.id, run.algorithm, run.lofi_percent, run.seed, run.variant]
        prefix = to_csv(names[:5], [identity]).splitlines()[1]
        for rows in _pages(engine, run, Episode, names[5:], first=0):
            yield "".join(
                [
                    f"{prefix},{episode},{step},{simulator},{reward},{intrusions},{drift}\n"
                    for episode, step, simulator, reward, intrusions, drift in rows
                ]
            )
