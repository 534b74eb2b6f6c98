"""Runs: their results, provenance, logs and evaluation scenarios."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi import analysis
from mifi.spec import HierarchySpec, StudySpec, open_spec
from mifi_backend.results import hierarchy
from mifi_backend.results.hierarchy_models import TeamRun, TeamRunDetail
from mifi_backend.results.models import Diagnostic, Provenance, Run, RunDetail, Scenario, Scenarios
from mifi_backend.results.rows import row_of, run_rows, spec_of
from mifi_backend.store import scenarios, tables
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.rollups import read_transfers

ScenarioOrder = Literal["reward", "intrusion_steps", "mean_drift_rad", "gain", "scenario"]


def list_runs(connection: Connection, study_id: int) -> Sequence[Run | TeamRun]:
    spec = open_spec(row_of(connection, tables.Study, study_id).spec)
    rows = run_rows(connection, study_id)
    if isinstance(spec, HierarchySpec):
        return hierarchy.list_runs(connection, spec, rows)
    transfers = read_transfers(connection, [row.id for row in rows])
    return [_run(spec, row, transfers.get(row.id)) for row in rows]


def read_run(connection: Connection, run_id: int) -> RunDetail | TeamRunDetail:
    row = row_of(connection, tables.Run, run_id)
    spec = open_spec(row_of(connection, tables.Study, row.study_id).spec)
    provenance = Provenance(spec=spec, cohort=[run_id], attempts=[])
    if row.job_id is not None:
        cohort = connection.scalars(select(col(tables.Run.id)).filter_by(job_id=row.job_id))
        attempts = row_of(connection, tables.Job, row.job_id).provenance
        provenance = Provenance(spec=spec, cohort=sorted(cohort), attempts=attempts)
    if isinstance(spec, HierarchySpec):
        [team] = hierarchy.list_runs(connection, spec, [row])
        return TeamRunDetail(**dict(team), provenance=provenance)
    run = _run(spec, row, read_transfers(connection, [run_id]).get(run_id))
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
        raise ConflictError(f"Run {run_id} has no model: its training has not ended.")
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

    `gain` is the reward above straight flight's. By `scenario`, the lowest counts as the worst.
    """
    study_id = row_of(connection, tables.Run, run_id).study_id
    spec_of(row_of(connection, tables.Study, study_id))
    stored = connection.scalar(select(col(tables.Evaluation.scenarios)).filter_by(run_id=run_id))
    if stored is None:
        return Scenarios(total=0, scenarios=[])
    records = scenarios.unpack(stored)
    baseline = connection.scalar(
        select(col(tables.Baseline.scenarios)).filter_by(study_id=study_id, name="straight")
    )
    straight = None if baseline is None else scenarios.unpack(baseline)["reward"]
    merit = {
        "reward": records["reward"],
        "intrusion_steps": -records["intrusion_steps"],
        "mean_drift_rad": -records["mean_drift_rad"],
        "gain": records["reward"] - (0 if straight is None else straight),
        "scenario": np.arange(len(records)),
    }[sort]
    order = np.argsort(merit if worst_first else -merit, kind="stable")
    return Scenarios(
        total=len(records),
        scenarios=[
            Scenario(
                scenario=index,
                baseline_reward=None if straight is None else straight[index].item(),
                **{name: records[name][index].item() for name in scenarios.FIELDS.names or ()},
            )
            for index in order[offset : offset + limit].tolist()
        ],
    )


def _run(spec: StudySpec, row: Row[Any], transfer: analysis.Transfer | None) -> Run:
    timed = row.step_seconds and row.episodes == spec.episodes
    percent = row.lofi_percent
    return Run(
        id=row.id,
        study_id=row.study_id,
        algorithm=row.algorithm,
        lofi_percent=percent,
        seed=row.seed,
        variant=row.variant,
        state=row.state,
        error=row.failure,
        episodes=row.episodes,
        total_episodes=spec.episodes,
        switch_episode=analysis.switch_episode(spec, percent),
        eval_reward=row.eval_reward,
        conflict_free_share=row.conflict_free,
        transfer_penalty=transfer.penalty if transfer else None,
        short_window=transfer.short if transfer else False,
        recovery=transfer.recovery if transfer else None,
        recovery_episodes=transfer.recovery_episodes if transfer else None,
        train_seconds=analysis.train_seconds(spec, percent, row.step_seconds) if timed else None,
        hifi_steps=analysis.hifi_steps(spec, percent),
        has_model=row.model_path is not None,
        has_switch_policy=row.switch_weights_path is not None,
    )
