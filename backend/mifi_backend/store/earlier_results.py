"""A run's results are put aside when its study is extended, and put back if that is cancelled."""

from collections.abc import Collection

from sqlalchemy import delete, insert
from sqlmodel import Session, col, select

from mifi_backend.store.policy_tables import EarlierResult
from mifi_backend.store.tables import (
    Evaluation,
    FidelityGap,
    PairedTransfer,
    Run,
    RunRecord,
    State,
    Transfer,
)

_DERIVED = (Transfer, PairedTransfer, FidelityGap)
_OWN_COLUMNS = {"job_id", "weights_path", "model_path", "policy_step", "eval_reward", "metrics"}


def put_aside(session: Session, run: Run) -> None:
    """The finished run then waits to train on."""
    connection, evaluation = session.connection(), session.get_one(Evaluation, run.id)
    rows = {
        str(table.__tablename__): connection.execute(select(table).filter_by(run_id=run.id)).first()
        for table in _DERIVED
    }
    session.add(
        EarlierResult(
            run_id=run.id,
            usage=session.get_one(RunRecord, run.id).usage,
            scenarios=evaluation.scenarios,
            derived={name: row._asdict() for name, row in rows.items() if row},
            **run.model_dump(include={"steps", "episodes", "lofi_percent", *_OWN_COLUMNS}),
        )
    )
    session.delete(evaluation)
    if run.lofi_percent == 100:  # its gap is that of its last weights, not of those at a switch
        connection.execute(delete(FidelityGap).filter_by(run_id=run.id))
    run.sqlmodel_update(dict.fromkeys(_OWN_COLUMNS) | {"metrics": {}, "state": State.QUEUED})


def put_back(session: Session, run: Run, earlier: EarlierResult) -> None:
    """Call it once the run has been rewound to the episodes of `earlier`."""
    connection = session.connection()
    for table in _DERIVED:
        connection.execute(delete(table).filter_by(run_id=run.id))
        if row := earlier.derived.get(str(table.__tablename__)):
            connection.execute(insert(table), row | {"run_id": run.id})
    session.merge(Evaluation(run_id=run.id, scenarios=earlier.scenarios))
    run.sqlmodel_update(earlier.model_dump(include=_OWN_COLUMNS))
    run.state, run.failure = State.FINISHED, None
    session.delete(earlier)


def latest_results(session: Session, run_ids: Collection[int]) -> dict[int, EarlierResult]:
    """What each of these runs goes on from, if it has been extended."""
    own = select(EarlierResult).where(col(EarlierResult.run_id).in_(run_ids))
    return {row.run_id: row for row in session.exec(own.order_by(col(EarlierResult.steps)))}


def jobs_that_trained(session: Session, runs: Collection[Run]) -> set[int | None]:
    """The jobs of these runs, with those from before an extension."""
    own = col(EarlierResult.run_id).in_([run.id for run in runs])
    return {*session.exec(select(EarlierResult.job_id).where(own)), *(run.job_id for run in runs)}
