"""Evaluations of 0.1.0 and 0.2.0, which knew only the sector, with their metrics by name."""

from sqlalchemy import Connection, select, update
from sqlmodel import col

from mifi_backend.store import scenarios
from mifi_backend.store.tables import Baseline, Evaluation, Run


def name_sector_metrics(connection: Connection, study_id: int) -> None:
    """It changes nothing in a study that is up to date."""
    runs = (
        select(col(Run.id), col(Run.metrics)).join(Evaluation).where(col(Run.study_id) == study_id)
    )
    for run_id in [run.id for run in connection.execute(runs) if not run.metrics]:
        stored = select(col(Evaluation.scenarios)).filter_by(run_id=run_id)
        packed = _completed(connection.execute(stored).scalar_one())
        connection.execute(update(Evaluation).filter_by(run_id=run_id).values(scenarios=packed))
        metrics = scenarios.summarise(packed)["metrics"]
        connection.execute(update(Run).filter_by(id=run_id).values(metrics=metrics))
    for row in connection.execute(select(Baseline).filter_by(study_id=study_id)).all():
        own = update(Baseline).filter_by(study_id=study_id, name=row.name, variant=row.variant)
        connection.execute(own.values(scenarios=_completed(row.scenarios)))


def _completed(packed: bytes) -> bytes:
    columns = scenarios.columns_of(packed)
    if "conflict_free_share" in columns:
        return packed
    return scenarios.pack(columns | {"conflict_free_share": columns["intrusion_steps"] == 0})
