"""The search. Its runs are policies, as a curriculum's are, and its results are its trials."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from sqlalchemy import Connection, Row

from mifi.analysis.tables import to_csv
from mifi.analysis.wording import count, digits, fine_decimals
from mifi.spec import ALGORITHMS, RunSpec, SearchSpec
from mifi.studies.search.analysis import trial_table
from mifi.studies.search.methods import search_methods
from mifi_backend.audience import for_owner
from mifi_backend.kinds.curriculum.kind import CURRICULUM
from mifi_backend.kinds.curriculum.work import cohort_work
from mifi_backend.kinds.interface import Context, Launch, Views, Work
from mifi_backend.kinds.search.figures import SearchFigureName, build_figure
from mifi_backend.kinds.search.trials import (
    SearchSummary,
    finishing_studies,
    list_trials,
    read_search_summary,
)
from mifi_backend.results.text import TextTable
from mifi_backend.store.specs import stored_as

_TEMPLATES = {"": "search/overview.html", "runs": "search/runs.html", "export": "study/export.html"}
_BEST_TRIALS = 10


def _work(spec: SearchSpec, runs: Sequence[RunSpec]) -> Work:
    """Scoring is in low fidelity, and costs next to nothing."""
    return replace(cohort_work(spec.unsearched, spec.unsearched.runs()), evaluation_steps=0)


def _table(connection: Connection, study: Row[Any]) -> str:
    return to_csv(*trial_table(stored_as(SearchSpec, study), list_trials(connection, study.id)))


def _grid(spec: SearchSpec) -> str:
    size = f"{count(spec.trials, 'trial')} × {count(len(spec.seeds), 'seed')}"
    return f"A search for {spec.algorithm}: {size}, {spec.unsearched.budget_steps:,} steps each"


def _summary_text(summary: SearchSummary) -> Iterator[str | TextTable]:
    scores = [(t.validation_reward, t) for t in summary.trials if t.validation_reward is not None]
    if not scores:
        yield (f"No trial has a score. {summary.left_out}".strip())
        return
    scores.sort(key=lambda pair: -pair[0])
    rows = [
        (
            trial.number,
            digits(score, fine_decimals(score)),
            ", ".join(f"{path}: {value}" for path, value in (trial.hyperparameters or {}).items()),
        )
        for score, trial in scores[:_BEST_TRIALS]
    ]
    yield TextTable(["Trial", "Validation reward", "Hyperparameters"], rows)
    if len(rows) < len(scores):
        yield (f"The best {len(rows)} of {count(len(scores), 'scored trial')}.")
    if summary.left_out:
        yield (summary.left_out)
    yield (f"Launch the best with: mifi finish {summary.id}")


def _views(connection: Connection, study: Row[Any], tab: str) -> Views:
    if tab:
        return Views(_TEMPLATES, {})
    summary = read_search_summary(connection, study)
    finishing = for_owner(finishing_studies(connection, study, summary.trials), {})
    return Views(_TEMPLATES, {"summary": summary, "finishing": finishing})


def _run_view(connection: Connection, study: Row[Any], run: Row[Any]) -> Context:
    [trial] = (trial for trial in list_trials(connection, study.id) if run.id in trial.run_ids)
    return CURRICULUM.run_view(connection, study, run) | {"trial": trial}


def _methods(connection: Connection, study: Row[Any]) -> Iterator[str]:
    return search_methods(stored_as(SearchSpec, study), list_trials(connection, study.id))


def _report(connection: Connection, study: Row[Any]) -> Context:
    names = get_args(SearchFigureName)
    figures = {name: partial(build_figure, connection, study.id, name) for name in names}
    return {"summary": read_search_summary(connection, study), "figures": figures}


SEARCH = replace(
    CURRICULUM,
    launch=Launch(learners=ALGORITHMS, work=_work, has_trials=True),
    summary=lambda connection, study, terms: read_search_summary(connection, study),
    statistics=None,
    tables={"csv": _table},
    figures=None,
    evaluations=None,
    validations=None,
    grid=_grid,
    summary_text=_summary_text,
    methods=_methods,
    folder="search",
    views=_views,
    run_view=_run_view,
    replay_view=None,
    report=_report,
)
