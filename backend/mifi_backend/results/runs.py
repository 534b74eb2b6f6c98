"""Runs: their results, provenance, logs and evaluation scenarios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.analysis import RunResult, StudyResults
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.summary import SPREADS, has_short_window
from mifi.core.errors import refuse
from mifi.core.metrics import Metric
from mifi.spec import HierarchySpec, StudySpec
from mifi_backend.results import hierarchy
from mifi_backend.results.hierarchy_models import TeamRun, TeamRunDetail
from mifi_backend.results.loading import results_of
from mifi_backend.results.models import Diagnostic, Provenance, Run, RunDetail, Scenario, Scenarios
from mifi_backend.results.rows import is_hierarchy, row_of, run_rows, spec_of
from mifi_backend.store import scenarios, tables
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.specs import stored_as, stored_spec


def list_runs(connection: Connection, study_id: int) -> Sequence[Run | TeamRun]:
    study, rows = row_of(connection, tables.Study, study_id), run_rows(connection, study_id)
    if is_hierarchy(study):
        return hierarchy.list_runs(connection, stored_as(HierarchySpec, study), rows)
    results = results_of(connection, study, rows)
    return [_run(results, *pair) for pair in zip(rows, results.runs, strict=True)]


def read_run(connection: Connection, run_id: int) -> RunDetail | TeamRunDetail:
    row = row_of(connection, tables.Run, run_id)
    study = row_of(connection, tables.Study, row.study_id)
    spec = stored_spec(study)
    cohort, attempts = [run_id], []
    if row.job_id is not None:
        members = connection.scalars(select(col(tables.Run.id)).filter_by(job_id=row.job_id))
        cohort, attempts = sorted(members), row_of(connection, tables.Job, row.job_id).provenance
    provenance = Provenance(
        spec=spec.variant(row.variant) if isinstance(spec, StudySpec) else spec,
        cohort=cohort,
        attempts=attempts,
        files=connection.scalar(select(col(ImportedRun.files)).filter_by(run_id=run_id)) or [],
    )
    if isinstance(spec, HierarchySpec):
        [team] = hierarchy.list_runs(connection, spec, [row])
        return TeamRunDetail(**dict(team), provenance=provenance)
    results = results_of(connection, study, [row])
    (result,) = results.runs
    return RunDetail(
        **dict(_run(results, row, result)),
        usage=[use for use in result.course.record.usage if use.simulator],
        step_seconds=row.step_seconds,
        provenance=provenance,
    )


def read_log(connection: Connection, run_id: int) -> str:
    """The log of the job that trains the run, which its cohort shares."""
    job_id = row_of(connection, tables.Run, run_id).job_id
    return "" if job_id is None else row_of(connection, tables.Job, job_id).log


def read_failed_logs(connection: Connection, study_id: int) -> str:
    """The logs of the study's failed jobs. A baseline's has no run to show it."""
    row_of(connection, tables.Study, study_id)
    jobs = connection.execute(
        select(col(tables.Job.id), col(tables.Job.kind), col(tables.Job.log))
        .filter_by(study_id=study_id, state=tables.State.FAILED)
        .order_by(col(tables.Job.id))
    )
    return "\n".join(f"Job {job_id}, {kind}:\n{log}" for job_id, kind, log in jobs)


def model_path(connection: Connection, run_id: int) -> str:
    path: str | None = row_of(connection, tables.Run, run_id).model_path
    if path is None:
        logged = connection.scalar(select(col(ImportedRun.run_id)).filter_by(run_id=run_id))
        reason = "it was imported from a log" if logged else "its training has not ended"
        raise ConflictError(f"Run {run_id} has no model: {reason}.")
    return path


def list_diagnostics(connection: Connection, run_id: int) -> list[Diagnostic]:
    row_of(connection, tables.Run, run_id)
    rows = connection.execute(
        select(tables.Diagnostic).filter_by(run_id=run_id).order_by(col(tables.Diagnostic.step))
    )
    return [Diagnostic.model_validate(row, from_attributes=True) for row in rows]


def list_scenarios(
    connection: Connection,
    run_id: int,
    sort: str = "reward",
    worst_first: bool = True,
    offset: int = 0,
    limit: int = 50,
) -> Scenarios:
    """A page of a run's evaluation, which is empty until it is evaluated.

    `gain` is the reward above the first baseline's. Where neither way is better, as by `scenario`,
    the lowest counts as the worst. Episodes that did not measure the metric come last.
    """
    run = row_of(connection, tables.Run, run_id)
    spec = spec_of(row_of(connection, tables.Study, run.study_id))
    task = spec.variant(run.variant).description
    field, good = _order(sort, task.metrics)
    stored = connection.scalar(select(col(tables.Evaluation.scenarios)).filter_by(run_id=run_id))
    if stored is None:
        return Scenarios(total=0, scenarios=[])
    columns = scenarios.columns_of(stored)
    total = len(columns["reward"])
    first = select(col(tables.Baseline.scenarios)).where(
        col(tables.Baseline.name).in_(task.baselines[:1])
    )
    baseline = connection.scalar(
        first.filter_by(study_id=run.study_id, variant=spec.task_owner(run.variant))
    )
    reference = None if baseline is None else scenarios.unpack(baseline)["reward"]
    merit = good * columns[field] if field in columns else np.arange(total)
    if sort == "gain" and reference is not None:
        merit = merit - reference
    order = np.argsort(merit if worst_first else -merit, kind="stable")[offset : offset + limit]
    shown = {name: scenarios.listed(values[order]) for name, values in columns.items()}
    return Scenarios(
        total=total,
        scenarios=[
            Scenario(
                scenario=index,
                reward=shown["reward"][at],
                metrics={
                    m.name: shown[m.name][at] if m.name in shown else None for m in task.metrics
                },
                baseline_reward=None if reference is None else reference[index].item(),
            )
            for at, index in enumerate(order.tolist())
        ],
    )


def _order(sort: str, metrics: Sequence[Metric]) -> tuple[str, int]:
    """The field behind it, and the direction in which that is good. A unit may be left off."""
    orders = {"reward": ("reward", 1), "gain": ("reward", 1), "scenario": ("", 1)}
    orders |= {m.name: (m.name, -1 if m.better == "lower" else 1) for m in metrics}
    short = {m.name.removesuffix(f"_{m.unit.lower()}"): orders[m.name] for m in metrics}
    if found := (short | orders).get(sort):
        return found
    raise refuse("sort", f"should be one of {', '.join(orders)} (got {sort!r:.60})")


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
