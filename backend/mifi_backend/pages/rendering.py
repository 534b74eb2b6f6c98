"""The template environment, and the response that every page is."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mifi.analysis import METRICS
from mifi.analysis.figures import FIGURES
from mifi.analysis.figures.catalogue import HEATMAPS
from mifi.analysis.figures.style import THEMES
from mifi.analysis.hierarchy.metrics import MODE_NAMES, TEAM_METRICS
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.remarks import WEAK_MARK
from mifi.spec.hierarchy import Mode
from mifi_backend.pages.assets import FRONTEND, asset_url
from mifi_backend.pages.filters import FILTERS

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


def _mode_colour(mode: Mode) -> str:
    return f"light-dark({THEMES['light'].modes[mode]}, {THEMES['dark'].modes[mode]})"


templates = Environment(
    loader=FileSystemLoader(FRONTEND / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= FILTERS
templates.globals |= {
    "FIGURES": FIGURES,
    "HEATMAPS": HEATMAPS,
    "METRICS": METRICS | TEAM_METRICS,
    "MODE_NAMES": MODE_NAMES,
    "RECOVERIES": RECOVERIES,
    "WEAK_MARK": WEAK_MARK,
    "algorithm_colour": _algorithm_colour,
    "asset": asset_url,
    "mode_colour": _mode_colour,
    "quote": quote,
    "with_query": _with_query,
    "zip": zip,
}


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = templates.get_template(template).render(request=request, status=status, **context)
    headers = {"Content-Security-Policy": CONTENT_POLICY, "Cache-Control": "no-store"}
    return HTMLResponse(html, status, headers)
