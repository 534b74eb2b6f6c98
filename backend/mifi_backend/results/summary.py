"""A study's summary, and its result table."""

from typing import Any, Literal

from sqlalchemy import Connection, Row

from mifi import analysis
from mifi.analysis.hierarchy import tables as team_tables
from mifi.spec import BASE_VARIANT
from mifi_backend.results import hierarchy
from mifi_backend.results.hierarchy_models import HierarchySummary
from mifi_backend.results.loading import load_results
from mifi_backend.results.models import Summary
from mifi_backend.results.rows import is_hierarchy, row_of
from mifi_backend.store import tables


def read_summary(connection: Connection, study_id: int) -> Summary | HierarchySummary:
    study = row_of(connection, tables.Study, study_id)
    if is_hierarchy(study):
        return hierarchy.read_summary(connection, study)
    return summary_of(study, load_results(connection, study_id))


def summary_of(study: Row[Any], results: analysis.StudyResults) -> Summary:
    cells = analysis.summarise(results)
    return Summary(
        id=study.id,
        name=study.name,
        state=study.state,
        partial=any(cell.partial for cell in cells),
        wall_seconds=study.wall_seconds,
        cells=cells,
        baselines=results.baselines.get(BASE_VARIANT, {}),
        variant_baselines={
            variant: results.baselines_of(variant)
            for variant in results.variants
            if results.spec and results.task_owner(variant) != BASE_VARIANT
        },
    )


def result_table(connection: Connection, study_id: int, form: Literal["tex", "csv"]) -> str:
    study = row_of(connection, tables.Study, study_id)
    if is_hierarchy(study):
        teams = hierarchy.load_results(connection, study)
        return team_tables.results_latex(teams) if form == "tex" else team_tables.results_csv(teams)
    results = load_results(connection, study_id)
    return analysis.results_latex(results) if form == "tex" else analysis.results_csv(results)
