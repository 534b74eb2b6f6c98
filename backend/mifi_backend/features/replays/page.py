"""The replay page."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from mifi_backend.features.studies.pages import study_page
from mifi_backend.kinds.registry import kind_of
from mifi_backend.results.listings import ReplayListing
from mifi_backend.results.rows import row_of
from mifi_backend.store.tables import Study
from mifi_backend.web.dependencies import Reader

router = APIRouter()


@router.get("/studies/{study_id}/replays")
def replays_page(
    request: Request, connection: Reader, study_id: int, listing: Annotated[ReplayListing, Query()]
) -> HTMLResponse:
    study = row_of(connection, Study, study_id)
    choose = kind_of(study).replay_view
    context = choose(connection, study, listing) if choose else {}
    return study_page(request, connection, study_id, "replays", **context)
