"""A study's rows, as the analysis takes them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, Text, bindparam, cast, func, select
from sqlmodel import col

from mifi.analysis import Baseline, CellKey, RunResult, Spread, StudyResults
from mifi.analysis.course import Plan
from mifi.sector.task import Task
from mifi.spec import BASE_VARIANT, AnySpec, StudySpec
from mifi_backend.results.head_starts import head_starts
from mifi_backend.results.rows import row_of, wrong_kind
from mifi_backend.store import scenarios, tables
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.records import LOG_COLUMNS, RECORD_COLUMNS, planner, stored_course
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import FidelityGap, PairedTransfer, Run, RunRecord, Transfer
from mifi_backend.store.transfers import stored_transfer, transfer_columns

_PARTS: list[Sequence[Any]] = [
    (Run.lofi_percent, Run.variant, Run.algorithm, Run.seed, Run.id),
    (Run.state, Run.episodes, Run.eval_reward),
    (cast(Run.metrics, Text), cast(Run.step_seconds, Text)),
    (FidelityGap.gap, FidelityGap.standard_error),
    (*RECORD_COLUMNS, *LOG_COLUMNS),
    transfer_columns(Transfer),
    transfer_columns(PairedTransfer),
]
_RUNS = select(*(column.label(None) for part in _PARTS for column in part)).select_from(Run)
_RUNS = _RUNS.order_by(col(Run.id))
for _table in (FidelityGap, RunRecord, ImportedRun, Transfer, PairedTransfer):
    _RUNS = _RUNS.outerjoin(_table, col(_table.run_id) == Run.id)
# Building a statement takes longer than running it.
_OF_STUDY = _RUNS.where(col(Run.study_id) == bindparam("id"))
_WITH_IDS = _RUNS.where(col(Run.id).in_(bindparam("ids", expanding=True)))
_BASELINES = (
    select(col(tables.Baseline.variant), col(tables.Baseline.name))
    .add_columns(col(tables.Baseline.eval_reward), func.length(tables.Baseline.scenarios))
    .filter_by(study_id=bindparam("id"))
    .order_by(col(tables.Baseline.variant) != BASE_VARIANT, "variant", "eval_reward")
)


def load_results(connection: Connection, study_id: int) -> StudyResults:
    """Of a curriculum or an imported study."""
    study = row_of(connection, tables.Study, study_id)
    if not stored_spec(study).has_cells:
        raise wrong_kind(study, "curriculum")
    return results_of(connection, study)


def results_of(connection: Connection, study: Row[Any], run_id: int | None = None) -> StudyResults:
    """With all its runs, or one. Those of a search are all of one course, whatever the trial."""
    stored = stored_spec(study)
    spec = stored.curriculum or stored.evaluated_as
    if run_id is None:
        results = _results(stored, connection.execute(_OF_STUDY, {"id": study.id}).all())
    else:
        results = run_results(connection, stored, [run_id])
    if not stored.has_cells:
        results = [replace(run, key=run.key._replace(variant=BASE_VARIANT)) for run in results]
    found = StudyResults(study.id, study.name, spec, results, wall_seconds=study.wall_seconds)
    if spec is None:
        validated = bool(study.spec.get("validated"))
        return replace(found, logged_metrics=Task().episode_metrics(), logged_validations=validated)
    return replace(
        found,
        baselines=_baselines(connection, study, spec, found.metrics),
        head_starts=head_starts(connection, study),
        trained_elsewhere=stored.curriculum is None,
        choosing_validation_steps=(
            _validation_steps(connection, study.id) if spec.final_policy == "best" else {}
        ),
    )


def run_results(connection: Connection, spec: AnySpec, ids: Sequence[int]) -> list[RunResult]:
    """In order of id. In a search, a run's `variant` names its trial."""
    return _results(spec, connection.execute(_WITH_IDS, {"ids": ids}).all())


def _results(spec: AnySpec, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[RunResult]:
    plan_of = planner(spec)
    return [_result(plan_of(row[0], row[1]), *row) for row in rows]


@lru_cache(maxsize=2048)
def _result(plan: Plan | None, *columns: Any) -> RunResult:
    """Every page reads all of a study's runs, and few of them have changed since the last."""
    values = iter(columns)
    labels, progress, means, gap, course, *transfers = [[*islice(values, len(p))] for p in _PARTS]
    lofi_percent, variant, algorithm, seed, run_id = labels
    state, episodes, eval_reward = progress
    metrics, step_seconds = map(json.loads, means)
    raw, paired = (None if own[0] is None else stored_transfer(*own) for own in transfers)
    return RunResult(
        run_id=run_id,
        key=CellKey.of(algorithm, lofi_percent, variant),
        seed=seed,
        course=stored_course(plan, *course),
        active=state not in tables.ENDED,
        cancelled=state == tables.State.CANCELLED,
        episodes=episodes,
        eval_reward=eval_reward,
        metrics=metrics,
        fidelity_gap=gap[0],
        fidelity_gap_error=gap[1],
        step_seconds=step_seconds or None,
        transfer=raw,
        paired=paired,
    )


def _validation_steps(connection: Connection, study_id: int) -> dict[int, int]:
    run_id = col(tables.Validation.run_id)
    sums = select(run_id, func.sum(tables.Validation.played_steps)).join(Run)
    sums = sums.filter_by(study_id=study_id).group_by(run_id)
    return {run: int(steps) for run, steps in connection.execute(sums)}


def _baselines(
    connection: Connection, study: Row[Any], spec: StudySpec, metrics: Collection[str]
) -> dict[str, dict[str, Baseline]]:
    """Each task's, from the worst reward to the best."""
    found: dict[str, dict[str, Baseline]] = {}
    for variant, name, *identity in connection.execute(_BASELINES, {"id": study.id}):
        spreads = _known_spreads(study.folder, variant, name, *identity)
        if not spreads:
            own = {"study_id": study.id, "variant": variant, "name": name}
            packed = connection.execute(select(col(tables.Baseline.scenarios)).filter_by(**own))
            columns = scenarios.columns_of(packed.scalar_one())
            spreads |= {metric: _spread(values) for metric, values in columns.items()}
        found.setdefault(variant, {})[name] = Baseline(
            label=spec.variant(variant).description.baseline_label(name),
            eval_reward=spreads["reward"],
            metrics={metric: spreads.get(metric) for metric in metrics},
        )
    return found


@lru_cache(maxsize=256)
def _known_spreads(*baseline: object) -> dict[str, Spread | None]:
    """A place for them. A baseline is stored once, and its episodes are too many to fetch again."""
    return {}


def _spread(values: NDArray[Any]) -> Spread | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    std = values.std(ddof=1) if len(values) > 1 else None
    return Spread(mean=values.mean(), std=std, n=len(values))
