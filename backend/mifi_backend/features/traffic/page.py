"""The page on which a study's policies fly a user's own traffic."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from mifi.formats.scenario_reader import MAX_BYTES
from mifi.sector.own_traffic import OwnTraffic
from mifi.sector.task import BaselineName
from mifi.spec import BASE_VARIANT, SpecError, StudySpec
from mifi_backend.features.studies.pages import study_page
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.features.traffic.queries import (
    TrafficDetail,
    list_traffic,
    read_own_traffic,
    read_traffic,
)
from mifi_backend.kinds.curriculum.flights import (
    BASELINE_NAMES,
    Pairing,
    chosen_run,
    pair_up,
    run_options,
)
from mifi_backend.results.models import Run
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store.tables import Study
from mifi_backend.web.dependencies import Reader

ROWS_SHOWN = 500

router = APIRouter()


class TrafficView(BaseModel):
    file: int | None = None
    ownship: str = ""
    run: int | BaselineName | None = None
    beside: str = ""
    shield: bool = False


@dataclass(frozen=True)
class Choice:
    file: TrafficDetail
    ownship: str
    flown: OwnTraffic | None
    """None if this ownship cannot be flown, for a reason that the player shows."""
    pilot: int | str
    pilots: dict[str, str]
    pairing: Pairing


@router.get("/studies/{study_id}/traffic")
def traffic_page(
    request: Request, connection: Reader, study_id: int, view: Annotated[TrafficView, Query()]
) -> HTMLResponse:
    spec = spec_of(row_of(connection, Study, study_id))
    return study_page(
        request,
        connection,
        study_id,
        "replays",
        template="study/traffic.html",
        files=list_traffic(connection),
        choice=None if view.file is None else _choose(connection, study_id, spec, view.file, view),
        view=view,
        max_bytes=MAX_BYTES,
        rows_shown=ROWS_SHOWN,
    )


def _choose(
    connection: Connection, study_id: int, spec: StudySpec, traffic_id: int, view: TrafficView
) -> Choice:
    file, listed = read_traffic(connection, traffic_id), list_runs(connection, study_id)
    ownship = view.ownship.upper() or file.aircraft[0].callsign
    runs = [run for run in listed if isinstance(run, Run) and run.eval_reward is not None]
    pilot: Run | str = "planner"
    if isinstance(view.run, str):
        pilot = view.run
    elif runs:
        pilot = chosen_run(runs, view.run)
    key, variant = (pilot, BASE_VARIANT) if isinstance(pilot, str) else (pilot.id, pilot.variant)
    try:
        flown = read_own_traffic(connection, study_id, traffic_id, ownship, variant)
    except SpecError:
        flown = None
    where = {"traffic_id": traffic_id, "ownship": ownship}
    pairing = pair_up(spec, pilot, runs, view.beside, view.shield, where)
    return Choice(file, ownship, flown, key, run_options(runs) | BASELINE_NAMES, pairing)
