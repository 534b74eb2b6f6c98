"""A search's trials, as figures and as the studies that they become."""

from typing import Literal

from sqlalchemy import Connection

from mifi.analysis.figures import Figure, FigureOptions
from mifi.spec import SearchSpec, StudySpec
from mifi.studies.search.analysis import best_trial, scores_by_value, scores_in_order
from mifi.studies.search.spec import trial_variant
from mifi_backend.kinds.curriculum.figures import build_trial_curves
from mifi_backend.kinds.search.trials import list_trials
from mifi_backend.results.rows import row_of, run_rows
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Study

SearchFigureName = Literal["scores", "hyperparameters", "trials"]


def build_figure(
    connection: Connection, study_id: int, name: SearchFigureName, options: FigureOptions
) -> Figure:
    spec, trials = _search(connection, study_id), list_trials(connection, study_id)
    if name == "scores":
        return scores_in_order(spec, trials, options)
    if name == "hyperparameters":
        return scores_by_value(spec, trials, options)
    best = best_trial(trials)
    runs = run_rows(connection, study_id)
    variant = trial_variant(best.number) if best else None
    return build_trial_curves(connection, spec.unsearched, runs, options, variant)


def study_of_trial(connection: Connection, study_id: int, number: int | None) -> StudySpec:
    """Without a number, of the best trial so far."""
    spec, trials = _search(connection, study_id), list_trials(connection, study_id)
    if number is not None and not 1 <= number <= len(trials):
        raise NotFoundError(f"Study {study_id} has no trial {number}.")
    trial = best_trial(trials) if number is None else trials[number - 1]
    if trial is None or trial.validation_reward is None or trial.hyperparameters is None:
        which = "No trial has a" if trial is None else f"Trial {number} has no"
        raise ConflictError(f"{which} score, so there is no study to make.")
    return spec.finishing_study(trial.number, trial.hyperparameters)


def _search(connection: Connection, study_id: int) -> SearchSpec:
    if not isinstance(spec := stored_spec(row_of(connection, Study, study_id)), SearchSpec):
        raise ConflictError(f"Study {study_id} is not a search, so it has no trials.")
    return spec
