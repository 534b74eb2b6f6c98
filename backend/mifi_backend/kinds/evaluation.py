"""The evaluation of a model that was trained elsewhere. Its one run is a cell of unknown split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from sqlalchemy import Connection, Row

from mifi.analysis import analyse
from mifi.analysis.paper.methods import evaluation_words, task_words
from mifi.analysis.tables import spread_in
from mifi.analysis.wording import count, scale_of
from mifi.studies.evaluation.spec import EvaluationSpec
from mifi_backend.kinds.curriculum.baselines import baseline_jobs
from mifi_backend.kinds.curriculum.kind import CURRICULUM
from mifi_backend.kinds.curriculum.outline import outline_of
from mifi_backend.kinds.curriculum.requests import resolve_replay
from mifi_backend.kinds.curriculum.results import read_results, summary_of
from mifi_backend.kinds.interface import Context, Launch, Share, Views, Work
from mifi_backend.results.models import Summary
from mifi_backend.results.text import TextTable, plain_spread
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.specs import stored_as
from mifi_backend.store.tables import State

_TEMPLATES = {
    "": "evaluation/overview.html",
    "runs": "evaluation/runs.html",
    "replays": "study/replays.html",
    "stress": "study/stress.html",
    "export": "study/export.html",
}


def _work(spec: EvaluationSpec, runs: Sequence[object]) -> Work:
    judged = spec.evaluated_as
    return Work(judged.task.name, "", "", 0, 1, judged.eval_episodes * judged.round_length)


def _grid(spec: EvaluationSpec) -> str:
    episodes = count(spec.eval_episodes, "evaluation episode")
    return f"{spec.model.algorithm or 'A model'} from {spec.model.file}, on {episodes}"


def _summary_text(summary: Summary) -> Iterator[str | TextTable]:
    (cell,) = summary.cells
    pilots = [cell, *summary.baselines.values()]
    measures: list[tuple[str, str, float]] = [("Evaluation reward", "eval_reward", 1)]
    measures += [(metric.heading, metric.name, metric.factor) for metric in summary.metrics]
    decimals = {metric.name: metric.decimals for metric in summary.metrics}

    def mean(pilot: Any, name: str, factor: float) -> str:
        value = spread_in(pilot, name)
        alone = value and value.model_copy(update={"std": None})
        scale = scale_of(spread_in(cell, name) for cell in summary.cells)
        return plain_spread(alone, decimals.get(name), factor, scale)

    yield TextTable(
        [
            "Mean per episode",
            cell.algorithm or "The model",
            *(each.label for each in summary.baselines.values()),
        ],
        [
            [label, *(mean(each, name, factor) for each in pilots)]
            for label, name, factor in measures
        ],
    )


def _methods(connection: Connection, study: Row[Any]) -> Iterator[str]:
    spec, results = stored_as(EvaluationSpec, study), read_results(connection, study)
    model, is_done = spec.model, results.runs[0].eval_reward is not None
    yield (
        f"The {model.algorithm or 'trained'} model in {model.file}, saved by Stable-Baselines3 "
        f"{model.sb3_version}, {'was' if is_done else 'is yet to be'} evaluated deterministically "
        f"on {task_words(spec.task)}, {evaluation_words(spec.evaluated_as, results)}."
    )
    yield "It was trained elsewhere, so we cannot tell whether it had met those episodes."
    if spec.normalises_observations:
        yield "Its observations were normalised by its saved statistics."


def _answer(connection: Connection, study: Row[Any]) -> Context:
    results = read_results(connection, study)
    return {
        "outline": outline_of(results),
        "summary": summary_of(connection, study, results),
        "statistics": analyse(results),
    }


def _views(connection: Connection, study: Row[Any], tab: str) -> Views:
    context = _answer(connection, study)
    has_tab = context["outline"].has_tab
    return Views({name: each for name, each in _TEMPLATES.items() if has_tab(name)}, context)


def _no_figures(connection: Connection, study: Row[Any], *_: object) -> NoReturn:
    raise ConflictError(f"Study {study.id} evaluates a model, so it has no training to draw.")


EVALUATION = replace(
    CURRICULUM,
    launch=Launch(
        learners=(),
        trains=False,
        work=_work,
        baseline_jobs=lambda study, spec: baseline_jobs(study, spec.evaluated_as),
        resolve_replay=lambda session, spec, request, run: resolve_replay(
            session, spec.evaluated_as, request, run
        ),
    ),
    share=lambda spec, tally: Share(int(tally.state == State.FINISHED), 1, 0),
    figures=_no_figures,
    validations=None,
    run_figures=_no_figures,
    grid=_grid,
    summary_text=_summary_text,
    run_text=lambda run: f"{run.algorithm or 'A model'}, trained elsewhere",
    methods=_methods,
    folder="evaluation",
    views=_views,
    report=lambda connection, study: _answer(connection, study) | {"figures": {}},
)
