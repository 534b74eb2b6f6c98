"""Figures of a study, of a run, and of several studies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from mifi.analysis import figures
from mifi.analysis.figures import Figure, FigureOptions
from mifi.analysis.figures.overlay import OVERLAY
from mifi_backend.features.studies.statistics import load_several
from mifi_backend.kinds.curriculum.figures import build_overlay
from mifi_backend.kinds.interface import StudyKind
from mifi_backend.kinds.registry import STUDY_KINDS, RunFigureName, kind_of
from mifi_backend.results.rows import row_of, wrong_kind
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import ENDED, Run, State, Study

_ENDINGS = {
    State.FINISHED: "It has finished without any such result.",
    State.FAILED: "It failed before it came this far, and its log says why.",
    State.CANCELLED: "It was cancelled before it came this far.",
}


def build_figure(
    connection: Connection, study_id: int, name: str, options: FigureOptions
) -> Figure:
    study = row_of(connection, Study, study_id)
    if (draw := _kind_that_draws(study, name).figures) is None:
        raise wrong_kind(study, "curriculum")
    return concluded(draw(connection, study, name, options), study.state)


def has_metric(connection: Connection, study_id: int, name: str) -> bool:
    """In any variant. Its name may end as that of an image does."""
    spec = stored_spec(row_of(connection, Study, study_id)).evaluated_as
    tasks = [spec.variant(variant).description for variant in spec.variant_names] if spec else []
    return any(metric.name == name for task in tasks for metric in task.metrics)


def build_run_figure(
    connection: Connection, run_id: int, name: RunFigureName, options: FigureOptions
) -> Figure:
    run = row_of(connection, Run, run_id)
    study = row_of(connection, Study, run.study_id)
    figure = _kind_that_draws(study, name).run_figures(connection, study, run, name, options)
    return concluded(figure, run.state)


def build_comparison_figure(
    connection: Connection, study_ids: Sequence[int], options: FigureOptions
) -> Figure:
    studies = load_several(connection, study_ids)
    if options.measure == OVERLAY:
        return build_overlay(connection, studies, options)
    return figures.comparison(studies, options)


def concluded(figure: Figure, state: State) -> Figure:
    """Once a study, a run or a job has ended, an empty figure of it promises nothing more."""
    if not (figure.awaited and state in ENDED):
        return figure
    return figure.saying(f"There is nothing to show.<br>{_ENDINGS[state]}")


def _kind_that_draws(study: Row[Any], name: str) -> StudyKind:
    """The study's, unless the figure is another kind's."""
    kind = kind_of(study)
    owner = next((each for each, other in STUDY_KINDS.items() if name in other.own_figures), None)
    if name not in kind.own_figures and (owner or kind.own_figures):
        raise wrong_kind(study, owner or "curriculum")
    return kind
