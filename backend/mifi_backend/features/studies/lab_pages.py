"""Pages about the whole lab: its studies, a comparison of them, and its workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from mifi.analysis import compare_studies
from mifi.analysis.figures.outcomes import compared_measures
from mifi_backend.features.studies.comparison_routes import MAX_STUDIES
from mifi_backend.features.studies.queries import list_studies
from mifi_backend.features.studies.statistics import load_several
from mifi_backend.features.workers.queries import list_workers
from mifi_backend.store.reserve import full_disk_reason
from mifi_backend.web.dependencies import Reader
from mifi_backend.web.rendering import page

router = APIRouter()


@router.get("/")
def studies_page(request: Request, connection: Reader) -> HTMLResponse:
    return page(request, "studies.html", studies=list_studies(connection))


@router.get("/compare")
def compare_page(
    request: Request,
    connection: Reader,
    study: Annotated[tuple[int, ...], Query(max_length=MAX_STUDIES)] = (),
) -> HTMLResponse:
    studies = [listed for listed in list_studies(connection) if listed.spec.has_cells]
    compared = load_several(connection, study) if len(set(study)) > 1 else []
    return page(
        request,
        "compare.html",
        studies=studies,
        chosen=[listed for listed in studies if listed.id in study],
        comparison=compare_studies(compared) if compared else None,
        measures={name: measure.label for name, measure in compared_measures(compared).items()},
    )


@router.get("/workers")
def workers_page(request: Request, connection: Reader) -> HTMLResponse:
    workers, full_disk = list_workers(connection), full_disk_reason(connection)
    return page(request, "workers.html", workers=workers, full_disk=full_disk)
