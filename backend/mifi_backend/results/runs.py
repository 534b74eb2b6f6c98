"""Runs: their results, provenance, logs and evaluation scenarios."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.analysis import RunResult
from mifi.analysis.metrics import RECOVERIES
from mifi.analysis.summary import SPREADS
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

ScenarioOrder = Literal[
    "reward",
    "intrusion_steps",
    "mean_drift_rad",
    "losses",
    "closest",
    "extra_distance",
    "gain",
    "scenario",
]
_MERITS = {
    "reward": ("reward", 1),
    "gain": ("reward", 1),
    "intrusion_steps": ("intrusion_steps", -1),
    "mean_drift_rad": ("mean_drift_rad", -1),
    "losses": ("losses", -1),
    "closest": ("closest_nm", 1),
    "extra_distance": ("extra_distance_nm", -1),
}
"""The field behind each order, and the direction in which it is good."""


def list_runs(connection: Connection, study_id: int) -> Sequence[Run | TeamRun]:
    study, rows = row_of(connection, tables.Study, study_id), run_rows(connection, study_id)
    if is_hierarchy(study):
        return hierarchy.list_runs(connection, stored_as(HierarchySpec, study), rows)
    return list(map(_run, rows, results_of(connection, study, rows).runs))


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
    run = _run(row, *results_of(connection, study, [row]).runs)
    return RunDetail(**dict(run), step_seconds=row.step_seconds, provenance=provenance)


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
        select(tables.Diagnostic).filter_by(run_id=run_id).order_by(col(tables.Diagnostic.episode))
    )
    return [Diagnostic.model_validate(row, from_attributes=True) for row in rows]


def list_scenarios(
    connection: Connection,
    run_id: int,
    sort: ScenarioOrder = "reward",
    worst_first: bool = True,
    offset: int = 0,
    limit: int = 50,
) -> Scenarios:
    """A page of a run's evaluation, which is empty until it is evaluated.

    `gain` is the reward above straight flight's. By `scenario`, the lowest counts as the worst,
    as it does by a figure that the evaluation lacks.
    """
    run = row_of(connection, tables.Run, run_id)
    owner = spec_of(row_of(connection, tables.Study, run.study_id)).task_owner(run.variant)
    stored = connection.scalar(select(col(tables.Evaluation.scenarios)).filter_by(run_id=run_id))
    if stored is None:
        return Scenarios(total=0, scenarios=[])
    records = scenarios.unpack(stored)
    fields = [name for name in records.dtype.names or () if name in Scenario.model_fields]
    baseline = connection.scalar(
        select(col(tables.Baseline.scenarios)).filter_by(
            study_id=run.study_id, name="straight", variant=owner
        )
    )
    straight = None if baseline is None else scenarios.unpack(baseline)["reward"]
    field, good = _MERITS.get(sort, ("", 1))
    merit = good * records[field] if field in fields else np.arange(len(records))
    if sort == "gain" and straight is not None:
        merit = merit - straight
    order = np.argsort(merit if worst_first else -merit, kind="stable")
    return Scenarios(
        total=len(records),
        scenarios=[
            Scenario(
                scenario=index,
                baseline_reward=None if straight is None else straight[index].item(),
                **{name: records[name][index].item() for name in fields},
            )
            for index in order[offset : offset + limit].tolist()
        ],
    )


def _run(row: Row[Any], result: RunResult) -> Run:
    course, transfer = result.course, result.transfer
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
        total_episodes=course.episodes,
        switch_episode=course.switch,
        handover_episodes=(window.start, window.stop) if (window := course.handover) else None,
        fidelity_gap_error=result.fidelity_gap_error,
        short_window=transfer.short if transfer else False,
        hifi_steps=course.hifi_steps,
        has_model=row.model_path is not None,
        has_switch_policy=row.switch_weights_path is not None,
        **{metric: getattr(result, metric) for metric in SPREADS},
        **recoveries,
    )
