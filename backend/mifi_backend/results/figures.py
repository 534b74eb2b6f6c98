"""Loads what a figure needs, and has the analysis draw it."""

from collections.abc import Sequence
from typing import Any, Literal, cast, get_args

import numpy as np
from sqlalchemy import Connection, Row

from mifi.analysis import Buckets, Diagnostics, StudyResults, figures
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.figures.views import chosen_curve
from mifi.analysis.hierarchy.figures import HierarchyFigureName
from mifi.spec import StudySpec
from mifi_backend.results import hierarchy
from mifi_backend.results.curves import load_curves
from mifi_backend.results.loading import load_results, results_of, run_results
from mifi_backend.results.models import Diagnostic
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows, wrong_kind
from mifi_backend.results.runs import list_diagnostics
from mifi_backend.results.statistics import load_several
from mifi_backend.store.tables import Run, Study

RunFigureName = Literal["curves", "diagnostics", "lofi_share", HierarchyFigureName]


def build_figure(
    connection: Connection, study_id: int, name: str, options: FigureOptions
) -> Figure:
    if name in get_args(HierarchyFigureName):
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        return _hierarchy_figure(connection, study, runs, cast(HierarchyFigureName, name), options)
    return figure_of(connection, load_results(connection, study_id), name, options)


def figure_of(
    connection: Connection, results: StudyResults, name: str, options: FigureOptions
) -> Figure:
    return figures.study_figure(name, results, options, _curves(connection, name, results, options))


def build_run_figure(
    connection: Connection, run_id: int, name: RunFigureName, options: FigureOptions
) -> Figure:
    run = row_of(connection, Run, run_id)
    study = row_of(connection, Study, run.study_id)
    if name == "generations" or name == "noise":
        return _hierarchy_figure(connection, study, [run], name, options)
    results = results_of(connection, study, [run])
    if name == "diagnostics":
        return figures.diagnostics(results, options, _diagnostics(connection, run_id))
    if name == "lofi_share":
        return figures.study_figure(name, results, options)
    return figures.run_curve(results, options, _curves(connection, "curves", results, options))


def build_trial_curves(
    connection: Connection,
    spec: StudySpec,
    rows: Sequence[Row[Any]],
    options: FigureOptions,
    best: str | None,
) -> Figure:
    trials = StudyResults(0, spec.name, None, run_results(connection, spec, rows))
    return figures.trial_curves(
        trials, options, _curves(connection, "curves", trials, options), best
    )


def build_comparison_figure(
    connection: Connection, study_ids: Sequence[int], options: FigureOptions
) -> Figure:
    return figures.comparison(load_several(connection, study_ids), options)


def _hierarchy_figure(
    connection: Connection,
    study: Row[Any],
    runs: Sequence[Row[Any]],
    name: HierarchyFigureName,
    options: FigureOptions,
) -> Figure:
    if not is_hierarchy(study):
        raise wrong_kind(study, "hierarchy")
    results = hierarchy.load_results(connection, study, runs)
    return hierarchy.build_figure(connection, results, name, options)


def _curves(
    connection: Connection, name: str, results: StudyResults, options: FigureOptions
) -> dict[int, Buckets]:
    metric = chosen_curve(results, options).name if name == "curves" else "reward"
    wanted = figures.wanted_episodes(name, results, options)
    return load_curves(connection, results.runs, metric, wanted)


def _diagnostics(connection: Connection, run_id: int) -> Diagnostics:
    rows = list_diagnostics(connection, run_id)
    names = [name for name in Diagnostic.model_fields if name not in ("episode", "step")]
    return Diagnostics(
        step=np.array([row.step for row in rows], np.int64),
        values={name: np.array([getattr(row, name) for row in rows], float) for name in names},
    )
