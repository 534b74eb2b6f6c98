"""The views of one study, and the page of one run."""

from operator import attrgetter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from mifi.spec import Algorithm
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.rendering import page
from mifi_backend.results.runs import list_runs, read_log, read_run
from mifi_backend.results.statistics import read_statistics
from mifi_backend.results.studies import read_study
from mifi_backend.results.summary import read_summary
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
    ] = "id"
    algorithm: list[Algorithm] = []
    lofi_percent: list[float] = []
    state: State | None = None


def study_page(
    request: Request, connection: Connection, study_id: int, tab: str, **context: Any
) -> HTMLResponse:
    study = read_study(connection, study_id)
    template = f"study/{tab or 'overview'}.html"
    return page(request, template, study=study, tab=tab, TABS=TABS, **context)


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
    runs = [
        run
        for run in list_runs(connection, study_id)
        if (not listing.algorithm or run.algorithm in listing.algorithm)
        and (not listing.lofi_percent or run.lofi_percent in listing.lofi_percent)
        and listing.state in (None, run.state)
    ]
    key = attrgetter(listing.sort)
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
    return page(request, "run.html", run=run, study=study, log=log)
