"""The template environment, and the response that every page is."""

from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mifi.analysis import METRICS
from mifi.analysis.figures import FIGURES
from mifi.analysis.figures.catalogue import HEATMAPS
from mifi.analysis.figures.style import THEMES
from mifi.analysis.remarks import WEAK_MARK
from mifi_backend.audience import is_owner, shared_studies
from mifi_backend.kinds.registry import STUDY_KINDS
from mifi_backend.queue.priorities import MAX_PRIORITY
from mifi_backend.web.assets import FRONTEND, asset_url
from mifi_backend.web.cell_values import cell_value
from mifi_backend.web.filters import FILTERS, is_imported, is_trained_elsewhere

# Plotly styles its figures inline, and draws heatmaps and exports through data and blob URLs.
CONTENT_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def _with_query(request: Request, **changes: object) -> str:
    """This page's address with some keys changed, or removed by `None`."""
    kept = {key: value for key, value in changes.items() if value is not None}
    url = request.url.remove_query_params([*changes, "revision"])
    return f"{url.path}?{'&'.join(filter(None, (url.query, urlencode(kept))))}"


def _algorithm_colour(name: str) -> str:
    return f"light-dark({THEMES['light'].algorithm(name)}, {THEMES['dark'].algorithm(name)})"


templates = Environment(
    loader=FileSystemLoader(FRONTEND / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= FILTERS | {"cell_value": cell_value}
templates.tests["imported"] = is_imported
templates.tests["trained_elsewhere"] = is_trained_elsewhere
for _kind in STUDY_KINDS.values():
    templates.globals |= _kind.template_globals
templates.globals |= {
    "FIGURES": FIGURES,
    "HEATMAPS": HEATMAPS,
    "MAX_PRIORITY": MAX_PRIORITY,
    "METRICS": METRICS
    | {name: measure for kind in STUDY_KINDS.values() for name, measure in kind.measures.items()},
    "WEAK_MARK": WEAK_MARK,
    "algorithm_colour": _algorithm_colour,
    "asset": asset_url,
    "is_owner": is_owner,
    "quote": quote,
    "shared_studies": shared_studies.get,
    "with_query": _with_query,
    "zip": zip,
}


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = templates.get_template(template).render(request=request, status=status, **context)
    headers = {"Content-Security-Policy": CONTENT_POLICY, "Cache-Control": "no-store"}
    return HTMLResponse(html, status, headers)


def sign_in_page(request: Request, problem: str = "") -> HTMLResponse:
    return page(request, "sign_in.html", HTTPStatus.UNAUTHORIZED, problem=problem)


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    heading = HTTPStatus(status).phrase.capitalize()
    return page(request, "error.html", status, heading=heading, message=message)
