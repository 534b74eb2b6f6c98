"""The one writer of a hierarchy run's generations. `Run.episodes` counts them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, insert, update
from sqlmodel import Session, col, select

from mifi.hierarchy.interface import GenerationReport, TeamEvaluation
from mifi.studies.hierarchy.metrics import converged_generation
from mifi_backend.store.tables import Evaluation, Generation, Run


def write_generations(
    session: Session, runs: Mapping[int, Run], reports: Sequence[GenerationReport]
) -> None:
    """Append to these runs of a locked study, passing over what is already stored."""
    rows = []
    for report in reports:
        run = runs[report.run_id]
        if report.generation > run.episodes:
            raise ValueError(f"run {run.id} skips from {run.episodes} to {report.generation}")
        if report.generation == run.episodes:
            run.episodes += 1
            rows.append({"run_id": run.id, "generation": run.episodes, **dict(report.score)})
    if rows:
        session.connection().execute(insert(Generation), rows)


def rewind_generations(session: Session, runs: Mapping[int, Run], kept: Mapping[int, int]) -> bool:
    """Keep only each run's first so many; none of a run that is absent. True if any went."""
    ahead = [run for run in runs.values() if run.episodes > kept.get(run.id, 0)]
    for run in ahead:
        run.episodes = kept.get(run.id, 0)
        later = col(Generation.run_id) == run.id, col(Generation.generation) > run.episodes
        session.exec(delete(Generation).where(*later))
    return bool(ahead)


def read_convergence(connection: Connection, run_id: int) -> int | None:
    """The generation at which a run that has trained its whole budget converged, if it did."""
    own = select(Generation.performance).where(Generation.run_id == run_id)
    return converged_generation(connection.scalars(own.order_by(col(Generation.generation))).all())


def refresh_convergence(connection: Connection, study_id: int) -> None:
    """In the evaluations that an earlier release stored."""
    runs = select(Run.id).where(Run.study_id == study_id)
    stored = select(Evaluation).where(col(Evaluation.run_id).in_(runs))
    for row in connection.execute(stored).all():
        converged = {"converged_generation": read_convergence(connection, row.run_id)}
        team = TeamEvaluation.model_validate_json(row.scenarios).model_copy(update=converged)
        own = update(Evaluation).filter_by(run_id=row.run_id)
        connection.execute(own.values(scenarios=team.model_dump_json().encode()))
