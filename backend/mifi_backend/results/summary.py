"""A study's summary, and its result table."""

from typing import Any, Literal

from sqlalchemy import Connection, Row

from mifi import analysis
from mifi.analysis.hierarchy import tables as team_tables
from mifi.analysis.search import trial_table
from mifi.analysis.tables import to_csv
from mifi.spec import BASE_VARIANT, SearchSpec
from mifi_backend.results import hierarchy
from mifi_backend.results.hierarchy_models import HierarchySummary
from mifi_backend.results.loading import load_results
from mifi_backend.results.models import Summary
from mifi_backend.results.rows import is_hierarchy, row_of
from mifi_backend.results.trials import SearchSummary, list_trials, read_search_summary
from mifi_backend.store import tables
from mifi_backend.store.specs import stored_as

AnySummary = Summary | HierarchySummary | SearchSummary


def read_summary(connection: Connection, study_id: int) -> AnySummary:
    study = row_of(connection, tables.Study, study_id)
    if is_hierarchy(study):
        return hierarchy.read_summary(connection, study)
    if study.spec["kind"] == "search":
        return read_search_summary(connection, study)
    return summary_of(study, load_results(connection, study_id))


def summary_of(study: Row[Any], results: analysis.StudyResults) -> Summary:
    cells = analysis.summarise(results)
    return Summary(
        id=study.id,
        name=study.name,
        state=study.state,
        partial=any(cell.partial for cell in cells),
        wall_seconds=study.wall_seconds,
        metrics=list(results.metrics.values()),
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
    if study.spec["kind"] == "search" and form == "csv":
        table = trial_table(stored_as(SearchSpec, study), list_trials(connection, study_id))
        return to_csv(table.columns, table.rows())
    results = load_results(connection, study_id)
    return analysis.results_latex(results) if form == "tex" else analysis.results_csv(results)
