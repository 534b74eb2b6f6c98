"""Figures of a study, of a run, and of several studies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from mifi.analysis import figures
from mifi.analysis.figures import Figure, FigureOptions
from mifi_backend.features.studies.statistics import load_several
from mifi_backend.kinds.interface import StudyKind
from mifi_backend.kinds.registry import STUDY_KINDS, RunFigureName, kind_of
from mifi_backend.results.rows import row_of, wrong_kind
from mifi_backend.store.tables import Run, Study


def build_figure(
    connection: Connection, study_id: int, name: str, options: FigureOptions
) -> Figure:
    study = row_of(connection, Study, study_id)
    if (draw := _kind_that_draws(study, name).figures) is None:
        raise wrong_kind(study, "curriculum")
    return draw(connection, study, name, options)


def build_run_figure(
    connection: Connection, run_id: int, name: RunFigureName, options: FigureOptions
) -> Figure:
    run = row_of(connection, Run, run_id)
    study = row_of(connection, Study, run.study_id)
    return _kind_that_draws(study, name).run_figures(connection, study, run, name, options)


def build_comparison_figure(
    connection: Connection, study_ids: Sequence[int], options: FigureOptions
) -> Figure:
    return figures.comparison(load_several(connection, study_ids), options)


def _kind_that_draws(study: Row[Any], name: str) -> StudyKind:
    """The study's, unless the figure is another kind's."""
    kind = kind_of(study)
    owner = next((each for each, other in STUDY_KINDS.items() if name in other.own_figures), None)
    if name not in kind.own_figures and (owner or kind.own_figures):
        raise wrong_kind(study, owner or "curriculum")
    return kind
