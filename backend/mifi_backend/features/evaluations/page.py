"""The page that uploads a model."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from mifi.formats.sb3_model import MAX_MODEL_BYTES
from mifi_backend.web.rendering import page

router = APIRouter()


@router.get("/evaluate")
def evaluate_page(request: Request) -> HTMLResponse:
    return page(request, "evaluate.html", max_bytes=MAX_MODEL_BYTES)
