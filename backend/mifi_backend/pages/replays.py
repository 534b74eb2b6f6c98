"""The replay page: which flights its address names, and the scenarios to choose from."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field, FiniteFloat

from mifi.sector.conditions import Conditions
from mifi.spec import StudySpec, Task
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.arrivals import choose_rollout
from mifi_backend.pages.flights import Pairing, chosen_run, pair_up, run_options
from mifi_backend.pages.recordings import pair_recordings, simulator_choices
from mifi_backend.pages.study import Listing, study_page
from mifi_backend.results.hierarchy_models import TeamRun
from mifi_backend.results.models import Run
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.results.runs import list_runs, list_scenarios
from mifi_backend.store.tables import Study

SCENARIOS_PER_PAGE = 15

router = APIRouter()


class ReplayListing(Listing):
    """`descending` puts the best first, whichever way the column's numbers run.

    The conditions are checked by the request for the replay, whose refusal the player shows.
    """

    sort: str = "reward"
    run: int | None = None
    scenario: int | None = Field(None, ge=0)
    beside: str = ""
    simulator: str = ""
    shield: bool = False
    density_factor: FiniteFloat | None = None
    separation_nm: FiniteFloat | None = None
    wind_kt: FiniteFloat | None = None
    wind_from_deg: FiniteFloat | None = None

    @property
    def conditions(self) -> dict[str, float]:
        return self.model_dump(include=set(Conditions.model_fields), exclude_none=True)


@dataclass(frozen=True)
class Choice:
    run: Run
    spec: StudySpec
    """Of the run's variant."""
    scenario: int
    runs: dict[str, str]
    pairing: Pairing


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
    spec, run = spec_of(row_of(connection, Study, study_id)), chosen_run(runs, listing.run)
    offset = (listing.page - 1) * SCENARIOS_PER_PAGE
    scenarios = list_scenarios(
        connection, run.id, listing.sort, not listing.descending, offset, SCENARIOS_PER_PAGE
    )
    scenario = listing.scenario
    if scenario is None:
        scenario = next((row.scenario for row in scenarios.scenarios), 0)
    own, template = spec.variant(run.variant), None
    if isinstance(own.task, Task):
        where = {"scenario": scenario, "conditions": listing.conditions}
        pairing = pair_up(spec, run, runs, listing.beside, listing.shield, where)
    else:
        template = "study/recordings.html"
        pairing = pair_recordings(spec, run, runs, listing.simulator, listing.beside, scenario)
    return study_page(
        request,
        connection,
        study_id,
        "replays",
        template=template,
        choice=Choice(run, own, scenario, run_options(runs), pairing),
        simulators=simulator_choices(own),
        scenarios=scenarios,
        listing=listing,
        page_size=SCENARIOS_PER_PAGE,
    )
