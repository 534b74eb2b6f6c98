"""The page that lists and uploads scenario sets, and shows what is made of one."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from mifi.formats.cutting import Cutting
from mifi.formats.scenario_sets import MAX_BYTES
from mifi_backend.features.scenarios.queries import list_sets, read_set, sets_of_study
from mifi_backend.features.studies.queries import read_study
from mifi_backend.web.dependencies import Reader
from mifi_backend.web.rendering import page

ROWS_SHOWN = 500

router = APIRouter()


@router.get("/scenarios")
def scenarios_page(
    request: Request, connection: Reader, name: str | None = None, study: int | None = None
) -> HTMLResponse:
    return page(
        request,
        "scenarios.html",
        sets=list_sets(connection),
        shown=None if name is None else read_set(connection, name),
        study=None if study is None else read_study(connection, study),
        of_study=[] if study is None else sets_of_study(connection, study),
        cutting=Cutting.model_fields,
        max_bytes=MAX_BYTES,
        rows_shown=ROWS_SHOWN,
    )
