"""A study's rows, as the analysis takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, Select, select
from sqlmodel import col

from mifi.analysis import Baseline, CellKey, RunResult, Spread, StudyResults
from mifi.spec import BASE_VARIANT, AnySpec
from mifi_backend.results.rows import row_of, run_rows, wrong_kind
from mifi_backend.store import scenarios, tables
from mifi_backend.store.records import read_courses
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.transfers import read_transfers


def load_results(connection: Connection, study_id: int) -> StudyResults:
    """Of a curriculum or an imported study."""
    study = row_of(connection, tables.Study, study_id)
    if not stored_spec(study).has_cells:
        raise wrong_kind(study, "curriculum")
    return results_of(connection, study, run_rows(connection, study_id))


def results_of(connection: Connection, study: Row[Any], runs: Sequence[Row[Any]]) -> StudyResults:
    """With only these of its runs. Those of a search are all of one course, whatever the trial."""
    stored = stored_spec(study)
    spec, results = stored.curriculum, run_results(connection, stored, runs)
    if not stored.has_cells:
        results = [replace(run, key=run.key._replace(variant=BASE_VARIANT)) for run in results]
    found = StudyResults(study.id, study.name, spec, results, wall_seconds=study.wall_seconds)
    return replace(found, baselines=_baselines(connection, found))


def run_results(connection: Connection, spec: AnySpec, runs: Sequence[Row[Any]]) -> list[RunResult]:
    """In a search, a run's `variant` names its trial."""
    courses = read_courses(connection, spec, runs, _ids(runs))
    transfers = read_transfers(connection, _ids(runs))
    paired = read_transfers(connection, _ids(runs), tables.PairedTransfer)
    gap = tables.FidelityGap
    measured = select(col(gap.run_id), col(gap.gap), col(gap.standard_error))
    rows = connection.execute(measured.where(col(gap.run_id).in_(_ids(runs))))
    gaps = {run_id: (value, error) for run_id, value, error in rows}
    return [
        RunResult(
            run_id=run.id,
            key=CellKey.of(run.algorithm, run.lofi_percent, run.variant),
            seed=run.seed,
            course=courses[run.id],
            active=run.state not in tables.ENDED,
            cancelled=run.state == tables.State.CANCELLED,
            episodes=run.episodes,
            eval_reward=run.eval_reward,
            metrics=run.metrics,
            fidelity_gap=value,
            fidelity_gap_error=error,
            step_seconds=run.step_seconds or None,
            transfer=transfers.get(run.id),
            paired=paired.get(run.id),
        )
        for run in runs
        for value, error in [gaps.get(run.id, (None, None))]
    ]


def _ids(runs: Sequence[Row[Any]]) -> list[int] | Select[int]:
    """For an `IN`. Several are given as their whole study, which is quicker than a long list."""
    if len(runs) > 1:
        return select(col(tables.Run.id)).filter_by(study_id=runs[0].study_id)
    return [run.id for run in runs]


def _baselines(connection: Connection, study: StudyResults) -> dict[str, dict[str, Baseline]]:
    """Each task's, from the worst reward to the best."""
    if study.spec is None:
        return {}
    stored = select(tables.Baseline).filter_by(study_id=study.id)
    order = col(tables.Baseline.variant) != BASE_VARIANT, "variant", "eval_reward"
    found: dict[str, dict[str, Baseline]] = {}
    for row in connection.execute(stored.order_by(*order)):
        spreads = {name: _spread(own) for name, own in scenarios.columns_of(row.scenarios).items()}
        found.setdefault(row.variant, {})[row.name] = Baseline(
            label=study.spec.variant(row.variant).description.baseline_label(row.name),
            eval_reward=spreads["reward"],
            metrics={name: spreads.get(name) for name in study.metrics},
        )
    return found


def _spread(values: NDArray[Any]) -> Spread | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    std = values.std(ddof=1) if len(values) > 1 else None
    return Spread(mean=values.mean(), std=std, n=len(values))
