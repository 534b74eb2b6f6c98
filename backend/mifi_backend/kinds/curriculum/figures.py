"""Loads what a figure of policies needs, and has the analysis draw it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from mifi.analysis import Buckets, Diagnostics, StudyResults, figures
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.figures.overlay import overlay, overlay_options
from mifi.analysis.figures.validation import VALIDATION_FIGURES
from mifi.analysis.figures.views import chosen_curve
from mifi.spec import StudySpec
from mifi_backend.results.curves import load_curves, with_logged_steps
from mifi_backend.results.diagnostics import list_diagnostics
from mifi_backend.results.loading import results_of, run_results
from mifi_backend.results.models import Diagnostic
from mifi_backend.results.validation import load_validations


def figure_of(
    connection: Connection, results: StudyResults, name: str, options: FigureOptions
) -> Figure:
    if name in VALIDATION_FIGURES:
        validations = load_validations(connection, results.runs, options.metric)
        return figures.study_figure(name, results, options, validations=validations)
    return figures.study_figure(name, results, options, _curves(connection, name, results, options))


def run_figure(
    connection: Connection, study: Row[Any], run: Row[Any], name: str, options: FigureOptions
) -> Figure:
    results = results_of(connection, study, run.id)
    if name == "diagnostics":
        return figures.diagnostics(results, options, _diagnostics(connection, run.id))
    if name == "lofi_share" or name in VALIDATION_FIGURES:
        return figure_of(connection, results, name, options)
    return figures.run_curve(results, options, _curves(connection, "curves", results, options))


def build_trial_curves(
    connection: Connection,
    spec: StudySpec,
    rows: Sequence[Row[Any]],
    options: FigureOptions,
    best: str | None,
) -> Figure:
    runs = run_results(connection, spec, [row.id for row in rows])
    trials = StudyResults(0, spec.name, None, runs)
    return figures.trial_curves(
        trials, options, _curves(connection, "curves", trials, options), best
    )


def build_overlay(
    connection: Connection, studies: Sequence[StudyResults], options: FigureOptions
) -> Figure:
    options = overlay_options(studies, options)
    curves: dict[int, Buckets] = {}
    for study in studies:
        curves |= _curves(connection, "curves", study, options)
    return overlay(studies, options, curves)


def _curves(
    connection: Connection, name: str, results: StudyResults, options: FigureOptions
) -> dict[int, Buckets]:
    metric = chosen_curve(results, options).name if name == "curves" else "reward"
    wanted = figures.wanted_episodes(name, results, options)
    curves = load_curves(connection, results.runs, metric, wanted)
    if name == "curves" and options.x == "steps":
        loaded = [run for run in results.runs if run.run_id in curves]
        return {
            run.run_id: with_logged_steps(connection, run, curves[run.run_id]) for run in loaded
        }
    return curves


def _diagnostics(connection: Connection, run_id: int) -> Diagnostics:
    rows = list_diagnostics(connection, run_id)
    names = [name for name in Diagnostic.model_fields if name not in ("episode", "step")]
    return Diagnostics(
        step=np.array([row.step for row in rows], np.int64),
        values={name: np.array([getattr(row, name) for row in rows], float) for name in names},
    )
