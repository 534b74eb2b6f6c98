"""A study as one HTML file that needs no server and no network."""

import hashlib
from base64 import b64encode
from datetime import UTC, datetime
from importlib.metadata import version
from typing import get_args

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from markupsafe import Markup
from sqlalchemy import Connection

from mifi.analysis import compare_variants
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.hierarchy.figures import HierarchyFigureName
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.assets import PLOTLY, read_asset
from mifi_backend.pages.outline import outline_of
from mifi_backend.pages.rendering import templates
from mifi_backend.results import search
from mifi_backend.results.figures import build_figure, figure_of
from mifi_backend.results.loading import load_results
from mifi_backend.results.origin import read_origin
from mifi_backend.results.statistics import read_statistics
from mifi_backend.results.studies import read_study
from mifi_backend.results.summary import read_summary

FIGURE_WIDTH_PX = 1100

router = APIRouter()


def render_report(connection: Connection, study_id: int) -> str:
    study, options = read_study(connection, study_id), FigureOptions(width=FIGURE_WIDTH_PX)
    outline = ablation = None
    figures: dict[str, Figure]
    if study.spec.kind == "hierarchy":
        names = get_args(HierarchyFigureName)
        figures = {name: build_figure(connection, study_id, name, options) for name in names}
    elif study.spec.kind == "search":
        names = get_args(search.SearchFigureName)
        figures = {name: search.build_figure(connection, study_id, name, options) for name in names}
    else:
        results = load_results(connection, study_id)
        outline, ablation = outline_of(results), compare_variants(results)
        figures = {name: figure_of(connection, results, name, options) for name in outline.figures}
    scripts = [read_asset(name) for name in (PLOTLY, "js/report.js")]
    hashes = (f"'sha256-{b64encode(hashlib.sha256(s).digest()).decode()}'" for s in scripts)
    return templates.get_template("report.html").render(
        study=study,
        summary=read_summary(connection, study_id),
        statistics=None if study.spec.kind == "search" else read_statistics(connection, study_id),
        outline=outline,
        ablation=ablation,
        origin=read_origin(connection, study_id),
        figures={name: figure.plotly() for name, figure in figures.items()},
        figure_width_px=FIGURE_WIDTH_PX,
        styles=Markup((read_asset("css/base.css") + read_asset("css/parts.css")).decode()),
        scripts=[Markup(script.decode()) for script in scripts],
        policy="default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; "
        f"script-src {' '.join(hashes)}",
        now=datetime.now(UTC),
        version=version("mifi-lab"),
    )


@router.get("/studies/{study_id}/report.html")
def download_report(connection: Reader, study_id: int) -> HTMLResponse:
    disposition = f'attachment; filename="study-{study_id}-report.html"'
    return HTMLResponse(
        render_report(connection, study_id), headers={"Content-Disposition": disposition}
    )
