"""The views of one study, and the page of one run."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from mifi.spec import Algorithm
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.rendering import page
from mifi_backend.results.hierarchy_models import TeamRun
from mifi_backend.results.models import Run
from mifi_backend.results.runs import list_runs, read_log, read_run
from mifi_backend.results.statistics import read_statistics
from mifi_backend.results.studies import read_study
from mifi_backend.results.summary import read_summary
from mifi_backend.store.errors import NotFoundError
from mifi_backend.store.tables import State

TABS = {
    "": "Overview",
    "curves": "Curves",
    "transfer": "Transfer",
    "heatmaps": "Heatmaps",
    "statistics": "Statistics",
    "runs": "Runs",
    "replays": "Replays",
    "export": "Export",
}
HIERARCHY_TEMPLATES = {
    "": "hierarchy/overview.html",
    "runs": "hierarchy/runs.html",
    "replays": "hierarchy/replays.html",
    "export": "study/export.html",
}
"""By tab. A hierarchy study has only these."""
RUNS_PER_PAGE = 250
LOG_TAIL_CHARACTERS = 20_000

router = APIRouter()


class Listing(BaseModel):
    """A sorted table's place in the address."""

    descending: bool = False
    page: int = Field(1, ge=1)


class RunListing(Listing):
    sort: Literal[
        "id",
        "state",
        "episodes",
        "eval_reward",
        "conflict_free_share",
        "transfer_penalty",
        "train_seconds",
        "generations",
        "performance",
        "violations",
        "delay",
        "clean_share",
        "hifi_calls",
        "converged_generation",
    ] = "id"
    algorithm: list[Algorithm] = []
    lofi_percent: list[float] = []
    state: State | None = None

    def shows(self, run: Run | TeamRun) -> bool:
        in_cells = isinstance(run, TeamRun) or (
            (not self.algorithm or run.algorithm in self.algorithm)
            and (not self.lofi_percent or run.lofi_percent in self.lofi_percent)
        )
        return in_cells and self.state in (None, run.state)


def study_page(
    request: Request, connection: Connection, study_id: int, tab: str, **context: Any
) -> HTMLResponse:
    study = read_study(connection, study_id)
    template, tabs = f"study/{tab or 'overview'}.html", TABS
    if study.spec.kind == "hierarchy":
        if tab not in HIERARCHY_TEMPLATES:
            raise NotFoundError(f"Study {study_id} is a hierarchy study, which has no such view.")
        template, tabs = (
            HIERARCHY_TEMPLATES[tab],
            {name: TABS[name] for name in HIERARCHY_TEMPLATES},
        )
    return page(request, template, study=study, tab=tab, TABS=tabs, **context)


@router.get("/studies/{study_id}")
def overview_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    summary, statistics = read_summary(connection, study_id), read_statistics(connection, study_id)
    return study_page(request, connection, study_id, "", summary=summary, statistics=statistics)


@router.get("/studies/{study_id}/curves")
@router.get("/studies/{study_id}/transfer")
@router.get("/studies/{study_id}/export")
def plain_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    return study_page(request, connection, study_id, request.url.path.rpartition("/")[2])


@router.get("/studies/{study_id}/heatmaps")
def heatmaps_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    summary = read_summary(connection, study_id)
    return study_page(request, connection, study_id, "heatmaps", summary=summary)


@router.get("/studies/{study_id}/statistics")
def statistics_page(request: Request, connection: Reader, study_id: int) -> HTMLResponse:
    statistics = read_statistics(connection, study_id)
    return study_page(request, connection, study_id, "statistics", statistics=statistics)


@router.get("/studies/{study_id}/runs")
def runs_page(
    request: Request, connection: Reader, study_id: int, listing: Annotated[RunListing, Query()]
) -> HTMLResponse:
    runs = [run for run in list_runs(connection, study_id) if listing.shows(run)]

    def key(run: Run | TeamRun) -> Any:
        return getattr(run, listing.sort, None)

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
    template = "hierarchy/run.html" if isinstance(run, TeamRun) else "run.html"
    return page(request, template, run=run, study=study, log=log)
