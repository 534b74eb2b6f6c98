"""The summary and the runs of a study whose runs are policies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from mifi import analysis
from mifi.analysis import RunResult, StudyResults
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.summary import SPREADS, has_short_window
from mifi.spec import BASE_VARIANT, AnySpec
from mifi_backend.kinds.interface import Share
from mifi_backend.results.loading import results_of
from mifi_backend.results.models import Provenance, Run, RunDetail, Summary
from mifi_backend.results.rows import run_rows


def read_results(connection: Connection, study: Row[Any]) -> StudyResults:
    return results_of(connection, study, run_rows(connection, study.id))


def read_policies(connection: Connection, study: Row[Any], rows: Sequence[Row[Any]]) -> list[Run]:
    results = results_of(connection, study, rows)
    return [_run(results, *pair) for pair in zip(rows, results.runs, strict=True)]


def read_policy(
    connection: Connection, study: Row[Any], row: Row[Any], provenance: Provenance
) -> RunDetail:
    results = results_of(connection, study, [row])
    (result,) = results.runs
    return RunDetail(
        **dict(_run(results, row, result)),
        usage=[use for use in result.course.record.usage if use.simulator],
        step_seconds=row.step_seconds,
        provenance=provenance,
    )


def summary_of(study: Row[Any], results: analysis.StudyResults) -> Summary:
    cells = analysis.summarise(results)
    return Summary(
        id=study.id,
        name=study.name,
        state=study.state,
        partial=any(cell.partial for cell in cells),
        wall_seconds=study.wall_seconds,
        metrics=list(results.metrics.values()),
        cells=cells,
        baselines=results.baselines.get(BASE_VARIANT, {}),
        variant_baselines={
            variant: results.baselines_of(variant)
            for variant in results.variants
            if results.spec and results.task_owner(variant) != BASE_VARIANT
        },
    )


def _run(study: StudyResults, row: Row[Any], result: RunResult) -> Run:
    course = result.course
    # A run that was abandoned in LoFi never switches.
    switches = course.is_settled and (result.active or course.has_left_lofi)
    handover = course.handover if course.is_settled else None
    recoveries: dict[str, Any] = {}
    for metric in RECOVERIES:
        own = result.transfer_behind(metric)
        recoveries[metric] = own.recovery if own else None
        recoveries[f"{metric}_episodes"] = own.recovery_episodes if own else None
    return Run(
        id=row.id,
        study_id=row.study_id,
        algorithm=row.algorithm,
        lofi_percent=row.lofi_percent,
        seed=row.seed,
        variant=row.variant,
        state=row.state,
        error=row.failure,
        episodes=row.episodes,
        total_episodes=course.episodes if course.is_counted else None,
        steps=row.steps,
        total_steps=course.steps,
        switch_episode=course.switch if switches else None,
        handover_episodes=(handover.start, handover.stop) if handover else None,
        fidelity_gap_error=result.fidelity_gap_error,
        short_window=has_short_window(result),
        hifi_steps=course.hifi_steps,
        has_model=row.model_path is not None,
        has_switch_policy=row.switch_weights_path is not None,
        metrics={name: result.metrics.get(name) for name in study.metrics},
        **{metric: getattr(result, metric) for metric in SPREADS},
        **recoveries,
    )


def share(spec: AnySpec, tally: Row[Any]) -> Share:
    runs, episodes, done = int(tally.runs), int(tally.episodes), int(tally.steps)
    if (own := spec.variant(tally.variant).curriculum) is None:
        return Share(done, done, episodes)
    whole = runs * own.budget_steps
    if own.description.episode_steps:
        return Share(done, whole, runs * own.episodes)
    return Share(done, whole, episodes if done == whole else None)
