"""A study's results, as the analysis takes them and as its summary."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi import analysis
from mifi.analysis.hierarchy import tables as team_tables
from mifi_backend.results import hierarchy
from mifi_backend.results.hierarchy_models import HierarchySummary
from mifi_backend.results.models import Baseline, Summary
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows, spec_of
from mifi_backend.store import scenarios, tables
from mifi_backend.store.rollups import read_transfers


def load_results(connection: Connection, study_id: int) -> analysis.StudyResults:
    study = row_of(connection, tables.Study, study_id)
    return results_of(connection, study, run_rows(connection, study_id))


def results_of(
    connection: Connection, study: Row[Any], runs: Sequence[Row[Any]]
) -> analysis.StudyResults:
    spec = spec_of(study)
    transfers = read_transfers(connection, [run.id for run in runs])
    baselines = connection.execute(
        select(col(tables.Baseline.name), col(tables.Baseline.eval_reward)).filter_by(
            study_id=study.id
        )
    )
    return analysis.StudyResults(
        id=study.id,
        spec=spec,
        runs=[
            analysis.RunResult(
                run_id=run.id,
                algorithm=run.algorithm,
                lofi_percent=run.lofi_percent,
                seed=run.seed,
                variant=run.variant,
                active=run.state not in tables.ENDED,
                trained=run.episodes == spec.episodes,
                eval_reward=run.eval_reward,
                conflict_free_share=run.conflict_free,
                step_seconds=run.step_seconds or None,
                transfer=transfers.get(run.id),
            )
            for run in runs
        ],
        baselines={row.name: row.eval_reward for row in baselines},
    )


def read_summary(connection: Connection, study_id: int) -> Summary | HierarchySummary:
    study = row_of(connection, tables.Study, study_id)
    if is_hierarchy(study):
        return hierarchy.read_summary(connection, study)
    cells = analysis.summarise(results_of(connection, study, run_rows(connection, study_id)))
    baselines = connection.execute(select(tables.Baseline).filter_by(study_id=study_id))
    return Summary(
        id=study.id,
        name=study.name,
        state=study.state,
        partial=any(cell.partial for cell in cells),
        wall_seconds=study.wall_seconds,
        cells=cells,
        baselines={row.name: _baseline(row) for row in baselines},
    )


def result_table(connection: Connection, study_id: int, form: Literal["tex", "csv"]) -> str:
    study = row_of(connection, tables.Study, study_id)
    if is_hierarchy(study):
        teams = hierarchy.load_results(connection, study)
        return team_tables.results_latex(teams) if form == "tex" else team_tables.results_csv(teams)
    results = load_results(connection, study_id)
    return analysis.results_latex(results) if form == "tex" else analysis.results_csv(results)


def _baseline(row: Row[Any]) -> Baseline:
    rewards = analysis.spread(scenarios.unpack(row.scenarios)["reward"].tolist())
    assert rewards is not None
    return Baseline(eval_reward=rewards, conflict_free_share=row.conflict_free)
