"""The views of one study, and the page of one run."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from mifi.analysis import CellKey, StudyResults, analyse, compare_variants
from mifi.analysis.differences import variant_cautions
from mifi.analysis.hierarchy.metrics import TEAM_METRICS
from mifi.analysis.summary import SPREADS
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.outline import outline_of
from mifi_backend.pages.rendering import page
from mifi_backend.results.hierarchy_models import TeamRun
from mifi_backend.results.loading import load_results, results_of
from mifi_backend.results.models import Run
from mifi_backend.results.origin import read_origin
from mifi_backend.results.rows import has_cells, is_hierarchy, row_of
from mifi_backend.results.runs import list_runs, read_log, read_run
from mifi_backend.results.statistics import read_statistics
from mifi_backend.results.studies import read_study
from mifi_backend.results.summary import read_summary, summary_of
from mifi_backend.results.trials import list_trials
from mifi_backend.store import tables
from mifi_backend.store.errors import NotFoundError
from mifi_backend.store.tables import State

TABS = {
    "": "Overview",
    "curves": "Curves",
    "transfer": "Transfer",
    "heatmaps": "Heatmaps",
    "statistics": "Statistics",
    "variants": "Variants",
    "runs": "Runs",
    "replays": "Replays",
    "stress": "Stress",
    "export": "Export",
}
HIERARCHY_TEMPLATES = {
    "": "hierarchy/overview.html",
    "runs": "hierarchy/runs.html",
    "replays": "hierarchy/replays.html",
    "export": "study/export.html",
}
SEARCH_TEMPLATES = {
    "": "search/overview.html",
    "runs": "search/runs.html",
    "export": "study/export.html",
}
OWN_TEMPLATES = {"hierarchy": HIERARCHY_TEMPLATES, "search": SEARCH_TEMPLATES}
"""By kind and tab. These kinds of study have no other views."""
RUN_ORDERS = {"id", "state", "episodes", "generations", *SPREADS, *TEAM_METRICS}
RUNS_PER_PAGE = 250
LOG_TAIL_CHARACTERS = 20_000

router = APIRouter()


class Listing(BaseModel):
    """A sorted table's place in the address."""

    descending: bool = False
    page: int = Field(1, ge=1)


class RunListing(Listing):
    sort: str = "id"
    """One of `RUN_ORDERS`, or a metric of the task."""
    algorithm: list[str] = []
    lofi_percent: list[float] = []
    variant: list[str] = []
    state: State | None = None

    def shows(self, run: Run | TeamRun) -> bool:
        in_cells = isinstance(run, TeamRun) or CellKey.of(
            run.algorithm, run.lofi_percent, run.variant
        ).among(self.algorithm, self.lofi_percent, self.variant)
        return in_cells and self.state in (None, run.state)


def study_page(
    request: Request,
    connection: Connection,
    study_id: int,
    tab: str,
    loaded: StudyResults | None = None,
    /,
    template: str | None = None,
    **context: Any,
) -> HTMLResponse:
    """`loaded` saves reading the study's results again, and `template` replaces the tab's own."""
    study, outline = read_study(connection, study_id), None
    views = OWN_TEMPLATES.get(study.spec.kind)
    if views is None:
        outline = outline_of(loaded or load_results(connection, study_id))
        views = {name: f"study/{name or 'overview'}.html" for name in TABS if outline.has_tab(name)}
    if tab not in views:
        raise NotFoundError(f"Study {study_id} has no such view, as it has nothing to show there.")
    tabs = {name: TABS[name] for name in views}
    return page(
        request, template or views[tab], study=study, outline=outline, tab=tab, TABS=tabs, **context
    )


@router.get("/studies/{study_id}")
def overview_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    row, results = row_of(connection, tables.Study, study_id), None
    context: dict[str, Any] = {}
    if has_cells(row):
        results = load_results(connection, study_id)
        context = {"summary": summary_of(row, results), "statistics": analyse(results)}
        context["origin"] = None if results.spec else read_origin(connection, study_id)
    else:
        context["summary"] = read_summary(connection, study_id)
        if is_hierarchy(row):
            context["statistics"] = read_statistics(connection, study_id)
    return study_page(request, connection, study_id, "", results, **context)


@router.get("/studies/{study_id}/curves")
def curves_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    return study_page(request, connection, study_id, "curves")


@router.get("/studies/{study_id}/export")
def export_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    origin = read_origin(connection, study_id)
    return study_page(request, connection, study_id, "export", origin=origin)


@router.get("/studies/{study_id}/transfer")
@router.get("/studies/{study_id}/heatmaps")
@router.get("/studies/{study_id}/statistics")
@router.get("/studies/{study_id}/variants")
def results_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    row, tab = row_of(connection, tables.Study, study_id), request.url.path.rpartition("/")[2]
    if not has_cells(row):
        return study_page(request, connection, study_id, tab)
    results = load_results(connection, study_id)
    context: dict[str, Any]
    match tab:
        case "statistics":
            context = {"statistics": analyse(results)}
        case "variants":
            context = {"ablation": compare_variants(results), "cautions": variant_cautions(results)}
        case _:
            context = {"summary": summary_of(row, results)}
    return study_page(request, connection, study_id, tab, results, **context)


@router.get("/studies/{study_id}/runs")
def runs_page(
    request: Request, connection: Reader, study_id: int, listing: Annotated[RunListing, Query()]
) -> HTMLResponse:
    runs = [run for run in list_runs(connection, study_id) if listing.shows(run)]

    def key(run: Run | TeamRun) -> Any:
        if isinstance(run, Run) and listing.sort in run.metrics:
            return run.metrics[listing.sort]
        return getattr(run, listing.sort, None) if listing.sort in RUN_ORDERS else None

    known = sorted((r for r in runs if key(r) is not None), key=key, reverse=listing.descending)
    runs = known + [run for run in runs if key(run) is None]
    return study_page(
        request,
        connection,
        study_id,
        "runs",
        runs=runs[(listing.page - 1) * RUNS_PER_PAGE :][:RUNS_PER_PAGE],
        total=len(runs),
        page_size=RUNS_PER_PAGE,
        listing=listing,
        states={"": "Any"} | {state.value: state.capitalize() for state in State},
    )


@router.get("/runs/{run_id}")
def run_page(request: Request, connection: Reader, run_id: int) -> HTMLResponse:
    run = read_run(connection, run_id)
    study = read_study(connection, run.study_id)
    log = read_log(connection, run_id)[-LOG_TAIL_CHARACTERS:]
    if isinstance(run, TeamRun):
        return page(request, "hierarchy/run.html", run=run, study=study, log=log)
    rows = row_of(connection, tables.Study, study.id), [row_of(connection, tables.Run, run_id)]
    outline = outline_of(results_of(connection, *rows))
    trials = list_trials(connection, study.id) if study.spec.kind == "search" else []
    trial = next((trial for trial in trials if run_id in trial.run_ids), None)
    return page(request, "run.html", run=run, study=study, log=log, outline=outline, trial=trial)
