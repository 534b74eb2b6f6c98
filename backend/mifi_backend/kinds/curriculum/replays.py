"""The replay page: which flights its address names, and the scenarios to choose from."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from mifi.spec import StudySpec, Task
from mifi_backend.kinds.curriculum.flights import Pairing, chosen_run, pair_up, run_options
from mifi_backend.kinds.curriculum.recordings import pair_recordings, simulator_choices
from mifi_backend.kinds.curriculum.results import read_policies
from mifi_backend.kinds.interface import Context
from mifi_backend.results.listings import ReplayListing
from mifi_backend.results.models import Run
from mifi_backend.results.rows import run_rows, spec_of
from mifi_backend.results.scenarios import list_scenarios

SCENARIOS_PER_PAGE = 15


@dataclass(frozen=True)
class Choice:
    run: Run
    spec: StudySpec
    """Of the run's variant."""
    scenario: int
    runs: dict[str, str]
    pairing: Pairing


def replay_view(connection: Connection, study: Row[Any], listing: ReplayListing) -> Context:
    listed = read_policies(connection, study, run_rows(connection, study.id))
    if not (runs := [run for run in listed if run.eval_reward is not None]):
        return {"choice": None}
    spec, run = spec_of(study), chosen_run(runs, listing.run)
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
    return {
        "template": template,
        "choice": Choice(run, own, scenario, run_options(runs), pairing),
        "simulators": simulator_choices(own),
        "scenarios": scenarios,
        "listing": listing,
        "page_size": SCENARIOS_PER_PAGE,
    }
