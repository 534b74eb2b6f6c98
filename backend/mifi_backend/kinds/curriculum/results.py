"""The summary and the runs of a study whose runs are policies."""

from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import ColumnElement, Connection, Row, select
from sqlmodel import col

from mifi import analysis
from mifi.analysis import RunResult, StudyResults
from mifi.analysis.cheapest import Terms, find_cheapest
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.summary import SPREADS, has_short_window
from mifi.spec import BASE_VARIANT, AnySpec
from mifi_backend.audience import told_failure
from mifi_backend.kinds.interface import Share
from mifi_backend.results.calibrations import read_calibrations
from mifi_backend.results.earlier import earlier_cells, earlier_runs
from mifi_backend.results.loading import results_of
from mifi_backend.results.models import Provenance, Run, RunDetail, Summary
from mifi_backend.results.validation import validation_use
from mifi_backend.store import tables
from mifi_backend.store.tables import State

_STANDING = select(
    *map(col, (tables.Run.failure, tables.Run.study_id, tables.Run.variant, tables.Run.state)),
    col(tables.Run.policy_step),
    col(tables.Run.model_path).is_not(None),
    col(tables.Run.switch_weights_path).is_not(None),
    col(tables.Run.switch_model_path).is_not(None),
).order_by(col(tables.Run.id))
"""What a listed run has besides its results, as `_listed` takes it."""
_READ: WeakKeyDictionary[Any, dict[int, StudyResults]] = WeakKeyDictionary()
"""By transaction and study."""


def read_results(connection: Connection, study: Row[Any]) -> StudyResults:
    """Once for each snapshot, as several parts of a page ask. A writer needs `results_of`."""
    read = _READ.setdefault(connection.get_transaction() or connection.begin(), {})
    if study.id not in read:
        read[study.id] = results_of(connection, study)
    return read[study.id]


def read_policies(connection: Connection, study: Row[Any]) -> list[Run]:
    return _policies(
        connection, results_of(connection, study), col(tables.Run.study_id) == study.id
    )


def read_policy(
    connection: Connection, study: Row[Any], row: Row[Any], provenance: Provenance
) -> RunDetail:
    results = results_of(connection, study, row.id)
    (result,) = results.runs
    ends = earlier_runs(connection, col(tables.Run.id) == row.id)[row.id]
    return RunDetail(
        **dict(*_policies(connection, results, col(tables.Run.id) == row.id)),
        earlier_results=ends,
        usage=[use for use in result.course.record.usage if use.simulator],
        calibration=row.calibration,
        validation=validation_use(connection, results.runs),
        step_seconds=row.step_seconds,
        provenance=provenance,
    )


def read_summary(connection: Connection, study: Row[Any], terms: Terms) -> Summary:
    summary = summary_of(connection, study, results := read_results(connection, study))
    return summary.model_copy(update={"cheapest": find_cheapest(results, terms)})


def summary_of(connection: Connection, study: Row[Any], results: analysis.StudyResults) -> Summary:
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
        earlier_cells=earlier_cells(connection, results),
        init_from=dict(results.head_starts),
        calibrations=read_calibrations(connection, study.id),
        variant_baselines={
            variant: results.baselines_of(variant)
            for variant in results.variants
            if results.spec and results.task_owner(variant) != BASE_VARIANT
        },
    )


def _policies(
    connection: Connection, results: StudyResults, which: ColumnElement[bool]
) -> list[Run]:
    """`which` chooses the runs that `results` has."""
    rows, metrics = connection.execute(_STANDING.where(which)).all(), tuple(results.metrics)
    ends = earlier_runs(connection, which)
    return [
        _listed(
            run,
            metrics,
            tuple([end.steps for end in ends[run.run_id]]),
            told_failure(row.failure),
            *row[1:],
        )
        for run, row in zip(results.runs, rows, strict=True)
    ]


@lru_cache(maxsize=2048)
def _listed(
    result: RunResult,
    metrics: tuple[str, ...],
    extended_at: tuple[int, ...],
    failure: str | None,
    study_id: int,
    variant: str,
    state: State,
    policy_step: int | None,
    has_model: bool,
    has_switch_policy: bool,
    has_switch_model: bool,
) -> Run:
    """A run that has not changed is loaded as the very same `result`."""
    algorithm, lofi_percent, _ = result.key.stated()
    course = result.course
    handover = result.handover if course.is_settled else None
    recoveries: dict[str, Any] = {}
    for metric in RECOVERIES:
        own = result.transfer_behind(metric)
        recoveries[metric] = own.recovery if own else None
        recoveries[f"{metric}_episodes"] = own.recovery_episodes if own else None
    return Run(
        id=result.run_id,
        study_id=study_id,
        algorithm=algorithm,
        lofi_percent=lofi_percent,
        seed=result.seed,
        variant=variant,
        state=state,
        error=failure,
        episodes=result.episodes,
        total_episodes=course.episodes if course.is_counted else None,
        steps=course.record.steps,
        total_steps=course.steps,
        switch_episode=result.switch if course.is_settled else None,
        handover_episodes=(handover.start, handover.stop) if handover else None,
        fidelity_gap_error=result.fidelity_gap_error,
        short_window=has_short_window(result),
        hifi_steps=course.hifi_steps,
        clock_seconds=result.clock_seconds,
        metrics={name: result.metrics.get(name) for name in metrics},
        extended_at=extended_at,
        policy_step=policy_step,
        has_model=has_model,
        has_switch_policy=has_switch_policy,
        has_switch_model=has_switch_model,
        **{metric: getattr(result, metric) for metric in SPREADS},
        **recoveries,
    )


def share(spec: AnySpec, tally: Row[Any]) -> Share:
    runs, episodes, done = int(tally.runs), int(tally.episodes), int(tally.steps)
    if (own := spec.variant(tally.variant).curriculum) is None:
        return Share(done, done, episodes)
    may_end_early = own.schedule == "adaptive"
    whole = done if may_end_early and tally.state == State.FINISHED else runs * own.budget_steps
    if own.description.episode_steps and not may_end_early:
        return Share(done, whole, runs * own.episodes)
    return Share(done, whole, episodes if done == whole else None)
