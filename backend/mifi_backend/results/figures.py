"""Loads what a figure needs, and has the analysis draw it."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, Row

from mifi.analysis import Buckets, Diagnostics, StudyResults, figures
from mifi.analysis.figures import Figure, FigureName, FigureOptions
from mifi.analysis.hierarchy.figures import HierarchyFigureName
from mifi_backend.results import hierarchy
from mifi_backend.results.curves import load_curves
from mifi_backend.results.models import Diagnostic
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows
from mifi_backend.results.runs import list_diagnostics
from mifi_backend.results.statistics import load_several
from mifi_backend.results.summary import results_of
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import Run, Study

StudyFigureName = Literal[FigureName, HierarchyFigureName]
RunFigureName = Literal["curves", "diagnostics", HierarchyFigureName]
_COLUMNS = {"reward": "reward", "intrusions": "intrusion_steps", "drift": "mean_drift_rad"}
_NO_BUCKETS = Buckets(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def build_figure(
    connection: Connection, study_id: int, name: StudyFigureName, options: FigureOptions
) -> Figure:
    study = row_of(connection, Study, study_id)
    runs = run_rows(connection, study_id)
    if name == "generations" or name == "noise":
        return _hierarchy_figure(connection, study, runs, name, options)
    results = results_of(connection, study, runs)
    curves = _curves(connection, name, results, runs, options)
    return figures.study_figure(name, results, options, curves)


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
    curves = _curves(connection, "curves", results, [run], options)
    return figures.run_curve(results, options, curves.get(run_id, _NO_BUCKETS))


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
        raise ConflictError(f"Study {study.id} is a curriculum study; this is for hierarchy ones.")
    results = hierarchy.load_results(connection, study, runs)
    return hierarchy.build_figure(connection, results, name, options)


def _curves(
    connection: Connection,
    name: FigureName,
    results: StudyResults,
    runs: Sequence[Row[Any]],
    options: FigureOptions,
) -> dict[int, Buckets]:
    metric = _COLUMNS[options.metric] if name == "curves" else "reward"
    wanted = figures.wanted_episodes(name, results, options)
    return load_curves(connection, results.spec, runs, metric, wanted)


def _diagnostics(connection: Connection, run_id: int) -> Diagnostics:
    rows = list_diagnostics(connection, run_id)
    names = [name for name in Diagnostic.model_fields if name not in ("episode", "step")]
    return Diagnostics(
        step=np.array([row.step for row in rows], np.int64),
        values={name: np.array([getattr(row, name) for row in rows], float) for name in names},
    )
