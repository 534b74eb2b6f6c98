"""Plotly figures, the same for pages and reports, each with its data as a table."""

from collections.abc import Mapping
from typing import Literal

from mifi.analysis.figures.canvas import FIGURES, Figure, FigureInfo
from mifi.analysis.figures.curves import diagnostics, learning_curves, run_curve
from mifi.analysis.figures.heatmaps import heatmap
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.outcomes import comparison, gain_intervals, pareto
from mifi.analysis.figures.transfer import aligned_views, transfer_view
from mifi.analysis.figures.views import curve_views
from mifi.analysis.inputs import Buckets, StudyResults

__all__ = [
    "FIGURES",
    "Figure",
    "FigureInfo",
    "FigureName",
    "FigureOptions",
    "comparison",
    "diagnostics",
    "run_curve",
    "study_figure",
    "wanted_episodes",
]

FigureName = Literal[
    "curves",
    "transfer",
    "eval_reward",
    "transfer_penalty",
    "train_seconds",
    "recovery",
    "conflict_free_share",
    "pareto",
    "gains",
]


def wanted_episodes(
    name: FigureName, study: StudyResults, options: FigureOptions
) -> dict[int, range]:
    """By run id, the episodes that `study_figure` needs as buckets."""
    if name not in ("curves", "transfer"):
        return {}
    views = (curve_views if name == "curves" else aligned_views)(study, options)
    return {run.run_id: view.episodes() for view in views.values() for run in view.runs}


def study_figure(
    name: FigureName,
    study: StudyResults,
    options: FigureOptions,
    curves: Mapping[int, Buckets] | None = None,
) -> Figure:
    """`curves` holds `options.metric` by run id, or the reward for the transfer view."""
    match name:
        case "curves":
            return learning_curves(study, options, curves or {})
        case "transfer":
            return transfer_view(study, options, curves or {})
        case "pareto":
            return pareto(study, options)
        case "gains":
            return gain_intervals(study, options)
        case _:
            return heatmap(name, study, options)
