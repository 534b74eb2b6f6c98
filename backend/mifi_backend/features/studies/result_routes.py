"""A study's results: numbers, figures and files."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from mifi.analysis import Ablation
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.tables import effects_csv, effects_latex
from mifi_backend.features.publishing.responses import IMAGE, IMAGE_ROUTE, Format, image_response
from mifi_backend.features.studies.figures import build_figure, has_metric
from mifi_backend.features.studies.statistics import read_ablation, read_statistics
from mifi_backend.features.studies.summary import read_summary, result_table
from mifi_backend.kinds.registry import AnyStatistics, AnySummary
from mifi_backend.results.loading import load_results
from mifi_backend.web.dependencies import ChosenTerms, Reader
from mifi_backend.web.downloads import CSV, as_word, download
from mifi_backend.web.openapi import gives

router = APIRouter(prefix="/studies/{study_id}", tags=["results"])

Options = Annotated[FigureOptions, Query()]


class PlotlyFigure(BaseModel):
    data: list[dict[str, Any]]
    layout: dict[str, Any]


def plotly_response(figure: Figure) -> Response:
    return Response(figure.json(), media_type="application/json")


@router.get("/summary")
def get_summary(connection: Reader, study_id: int, terms: ChosenTerms) -> AnySummary:
    """Every metric by algorithm, variant and split, or by mode and noise; or a search's trials.

    A curriculum's also has the `cheapest` cell that is no worse than pure HiFi.
    """
    return read_summary(connection, study_id, terms)


@router.get("/statistics")
def get_statistics(connection: Reader, study_id: int) -> AnyStatistics:
    """The best-scoring cell as `headline`, gains, ranks, and the verdicts on H1 to H4."""
    return read_statistics(connection, study_id)


@router.get("/variants")
def get_variants(connection: Reader, study_id: int) -> Ablation:
    """What each variant changes against base, paired by seed, with intervals."""
    return read_ablation(connection, study_id)


@router.get("/variants.csv", response_class=Response, responses=gives(CSV, "A row for each effect"))
def download_variants(connection: Reader, study_id: int) -> Response:
    table = effects_csv(read_ablation(connection, study_id))
    return download(table, CSV, f"study-{study_id}-variants.csv")


@router.get(
    "/variants.tex", response_class=Response, responses=gives("text/x-tex", "A LaTeX table")
)
def download_latex_variants(connection: Reader, study_id: int) -> Response:
    ablation = read_ablation(connection, study_id)
    table = effects_latex(load_results(connection, study_id), ablation)
    return download(table, "text/x-tex", f"study-{study_id}-variants.tex")


@router.get("/figures/{name:path}.csv", response_class=Response, responses=gives(CSV, "Its data"))
def download_figure(connection: Reader, study_id: int, name: str, options: Options) -> Response:
    figure = build_figure(connection, study_id, name, options)
    return download(figure.csv(), CSV, f"study-{study_id}-{as_word(name)}.csv")


@router.get("/figures/{name:path}" + IMAGE, **IMAGE_ROUTE)
def download_image(
    connection: Reader, study_id: int, name: str, image_format: Format, options: Options
) -> Response:
    if has_metric(connection, study_id, whole := f"{name}.{image_format}"):
        return get_figure(connection, study_id, whole, options)
    figure = build_figure(connection, study_id, name, options.on_paper())
    return image_response(figure, f"study-{study_id}-{as_word(name)}", image_format)


@router.get("/figures/{name:path}", response_model=PlotlyFigure)
def get_figure(connection: Reader, study_id: int, name: str, options: Options) -> Response:
    """`name` is one of the lab's figures, or a metric of the study's task for its heatmap."""
    return plotly_response(build_figure(connection, study_id, name, options))


@router.get("/table.tex", response_class=Response, responses=gives("text/x-tex", "A LaTeX table"))
def download_latex_table(connection: Reader, study_id: int) -> Response:
    table = result_table(connection, study_id, "tex")
    return download(table, "text/x-tex", f"study-{study_id}-table.tex")


@router.get("/table.csv", response_class=Response, responses=gives(CSV, "A row for each cell"))
def download_table(connection: Reader, study_id: int) -> Response:
    return download(result_table(connection, study_id, "csv"), CSV, f"study-{study_id}-table.csv")
