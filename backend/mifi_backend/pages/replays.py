"""The replay page: which flights its address names, and the scenarios to choose from."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field

from mifi.analysis.wording import number, split_name
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.arrivals import choose_rollout
from mifi_backend.pages.study import Listing, study_page
from mifi_backend.results.hierarchy_models import TeamRun
from mifi_backend.results.models import Run
from mifi_backend.results.runs import ScenarioOrder, list_runs, list_scenarios

SCENARIOS_PER_PAGE = 15

router = APIRouter()


class ReplayListing(Listing):
    """`descending` puts the best first, whichever way the column's numbers run."""

    sort: ScenarioOrder = "reward"
    run: int | None = None
    scenario: int | None = Field(None, ge=0)
    beside: str = ""


@dataclass(frozen=True)
class Flight:
    label: str
    request: dict[str, Any]
    """The body of a replay request, but for its scenario."""


@dataclass(frozen=True)
class Choice:
    run: Run
    scenario: int
    beside: str
    runs: dict[int, str]
    companions: dict[str, str]
    flights: list[dict[str, Any]]


def _name(run: Run) -> str:
    return f"{run.algorithm} at {split_name(run.lofi_percent)}, seed {run.seed}"


def _companions(run: Run, runs: list[Run]) -> dict[str, Flight]:
    """What can be flown beside the run's final policy in BlueSky."""
    flights = {
        "lofi": Flight("The same policy in LoFi", {"run_id": run.id, "simulator": "lofi"}),
        "straight": Flight("Straight flight", {"baseline": "straight"}),
    }
    if run.has_switch_policy:
        flights["switch"] = Flight("Before fine-tuning", {"run_id": run.id, "stage": "switch"})
    others = (other for other in runs if other.seed == run.seed and other.id != run.id)
    return flights | {str(other.id): Flight(_name(other), {"run_id": other.id}) for other in others}


def _choose(run: Run, runs: list[Run], scenario: int, beside: str) -> Choice:
    companions = _companions(run, runs)
    flights = [Flight(f"{_name(run)}, in BlueSky", {"run_id": run.id})]
    flights += [companions[beside]] if beside in companions else []
    return Choice(
        run,
        scenario,
        beside,
        runs={r.id: f"{_name(r)} (reward {number(r.eval_reward or 0, 2)})" for r in runs},
        companions={"": "Nothing"} | {key: flight.label for key, flight in companions.items()},
        flights=[
            {"label": f.label, "request": f.request | {"scenario": scenario}} for f in flights
        ],
    )


@router.get("/studies/{study_id}/replays")
def replays_page(
    request: Request, connection: Reader, study_id: int, listing: Annotated[ReplayListing, Query()]
) -> HTMLResponse:
    listed = list_runs(connection, study_id)
    if teams := [run for run in listed if isinstance(run, TeamRun) and run.performance is not None]:
        rollout = choose_rollout(teams, listing.run, listing.scenario)
        return study_page(request, connection, study_id, "replays", choice=rollout)
    runs = [run for run in listed if isinstance(run, Run) and run.eval_reward is not None]
    if not runs:
        return study_page(request, connection, study_id, "replays", choice=None)
    # The run asked for, or else the best.
    run = max(runs, key=lambda run: (run.id == listing.run, run.eval_reward))
    offset = (listing.page - 1) * SCENARIOS_PER_PAGE
    scenarios = list_scenarios(
        connection, run.id, listing.sort, not listing.descending, offset, SCENARIOS_PER_PAGE
    )
    scenario = listing.scenario
    if scenario is None:
        scenario = next((row.scenario for row in scenarios.scenarios), 0)
    return study_page(
        request,
        connection,
        study_id,
        "replays",
        choice=_choose(run, runs, scenario, listing.beside),
        scenarios=scenarios,
        listing=listing,
        page_size=SCENARIOS_PER_PAGE,
    )
