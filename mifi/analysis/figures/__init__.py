"""Plotly figures, the same for pages and reports, each with its data as a table."""

from typing import Literal, get_args

from mifi.analysis.ablation import effect_measures, shown_measures
from mifi.analysis.differences import variant_cautions
from mifi.analysis.figures.canvas import NO_MATCH, Figure, filtered
from mifi.analysis.figures.catalogue import FIGURES, FigureInfo
from mifi.analysis.figures.curves import diagnostics, learning_curves, run_curve
from mifi.analysis.figures.heatmaps import heatmap
from mifi.analysis.figures.intervals import effect_intervals, gain_intervals, gap_and_penalty
from mifi.analysis.figures.mismatch import by_mismatch
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.outcomes import comparison, pareto
from mifi.analysis.figures.paging import page_of
from mifi.analysis.figures.shares import lofi_shares, mixes
from mifi.analysis.figures.trade_off import trade_off
from mifi.analysis.figures.transfer import aligned_views, transfer_view
from mifi.analysis.figures.trials import trial_curves
from mifi.analysis.figures.validation import VALIDATION_FIGURES, validation_curves
from mifi.analysis.figures.views import Curves, curve_views
from mifi.analysis.inputs import StudyResults
from mifi.analysis.metrics import PAIRED, RAW
from mifi.analysis.mismatch import sweeps_of
from mifi.analysis.validation import Validations
from mifi.core.errors import refuse
from mifi.core.metrics import EFFECT_PREFIX
from mifi.spec import BASE_VARIANT

__all__ = [
    "FIGURES",
    "Figure",
    "FigureInfo",
    "FigureName",
    "FigureOptions",
    "comparison",
    "diagnostics",
    "figure_names",
    "figures_of",
    "run_curve",
    "study_figure",
    "trial_curves",
    "wanted_episodes",
]

FigureName = Literal[
    "curves",
    "validation",
    "validation_steps",
    "transfer",
    "lofi_share",
    "eval_reward",
    "paired_penalty",
    "transfer_penalty",
    "fidelity_gap",
    "fidelity",
    "train_seconds",
    "paired_recovery",
    "recovery",
    "pareto",
    "gains",
]
"""Those of every study. `figure_names` adds the rest."""


def figure_names(study: StudyResults) -> list[str]:
    """All that can be asked for, empty ones too."""
    effects = (EFFECT_PREFIX + measure for measure in effect_measures(study))
    own = ["trade_off"] if study.trade_off else []
    own += ["by_mismatch"] if sweeps_of(study.spec) else []
    return [*get_args(FigureName), *own, *study.metrics, *effects]


def figures_of(study: StudyResults) -> list[str]:
    """Those that have something to show, or will have once the study has trained."""
    planned, switches = study.spec is not None, any(run.course.switch for run in study.runs)
    gaps = planned and any(
        run.course.hifi_start and study.switches(run.key.variant) for run in study.runs
    )
    varied = [name for name in study.variants if planned and name != BASE_VARIANT]
    effects = {measure for name in varied for measure in shown_measures(study, name)}
    possible = {
        "curves": True,
        "validation": study.is_validated and (not study.is_hifi_alone if planned else switches),
        "validation_steps": study.is_validated,
        **dict.fromkeys(["transfer", *RAW], switches),
        **dict.fromkeys(PAIRED, switches and study.is_paired),
        **dict.fromkeys(["fidelity_gap", "fidelity"], gaps),
        "by_mismatch": not study.is_hifi_alone,
        "lofi_share": any(map(mixes, study.runs)),
        "train_seconds": planned or any(run.train_seconds is not None for run in study.runs),
        "gains": planned and not study.is_hifi_alone,
        "pareto": planned and (len(study.by_cell) > 1 or not study.is_hifi_alone),
        **{EFFECT_PREFIX + measure: measure in effects for measure in effect_measures(study)},
    }
    return [name for name in figure_names(study) if possible.get(name, planned)]


def wanted_episodes(name: str, study: StudyResults, options: FigureOptions) -> dict[int, range]:
    """By run id, the episodes that `study_figure` needs as buckets."""
    if name not in ("curves", "transfer"):
        return {}
    options = page_of(name, study, options).options
    views = (curve_views if name == "curves" else aligned_views)(study, options)
    return {
        run.run_id: episodes
        for view in views.values()
        for track in view.tracks
        for episodes in [track.episodes(view.smoothing)]
        for run in track.runs
    }


def study_figure(
    name: str,
    study: StudyResults,
    options: FigureOptions,
    curves: Curves | None = None,
    validations: Validations | None = None,
) -> Figure:
    """`curves` and `validations` hold `options.metric`, or the reward for the transfer view."""
    if name not in (names := figure_names(study)):
        raise refuse("name", f"should be one of {', '.join(names)} (got {name!r:.60})")
    options, pages = page_of(name, study, options)
    if name in VALIDATION_FIGURES:
        figure = validation_curves(name, study, options, validations or {})
    else:
        figure = _draw(name, study, options, curves or {})
    if not (figure.data or filtered(study, options).runs):
        figure = figure.saying(NO_MATCH)
    if pages:
        figure.layout["meta"]["pages"] = pages
    # That figure is about unlike simulators, and compares no result across them.
    if figure.data and (study.has_variants or study.head_starts) and name != "by_mismatch":
        meta = figure.layout["meta"]
        compared = study if name.startswith(EFFECT_PREFIX) else filtered(study, options)
        meta["note"] = " ".join([meta["note"], *variant_cautions(compared)]).strip()
    return figure


def _draw(name: str, study: StudyResults, options: FigureOptions, curves: Curves) -> Figure:
    match name:
        case "curves":
            return learning_curves(study, options, curves)
        case "transfer":
            return transfer_view(study, options, curves)
        case "lofi_share":
            return lofi_shares(study, options)
        case "fidelity":
            return gap_and_penalty(study, options)
        case "by_mismatch":
            return by_mismatch(study, options)
        case "pareto":
            return pareto(study, options)
        case "trade_off":
            return trade_off(study, options)
        case "gains":
            return gain_intervals(study, options)
        case _ if name.startswith(EFFECT_PREFIX):
            return effect_intervals(name.removeprefix(EFFECT_PREFIX), study, options)
        case _:
            return heatmap(name, study, options)
