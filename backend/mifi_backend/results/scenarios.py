"""The evaluation of a policy, episode by episode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.core.errors import refuse
from mifi.core.metrics import Metric
from mifi_backend.results.models import Scenario, Scenarios
from mifi_backend.results.policies import earlier_result
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store import scenarios, tables


def list_scenarios(
    connection: Connection,
    run_id: int,
    sort: str = "reward",
    worst_first: bool = True,
    offset: int = 0,
    limit: int = 50,
    steps: int | None = None,
) -> Scenarios:
    """A page of a run's evaluation, which is empty until it is evaluated.

    With `steps`, it is the evaluation from before the run was extended there.

    `gain` is the reward above the first baseline's. Where neither way is better, as by `scenario`,
    the lowest counts as the worst. Episodes that did not measure the metric come last.
    """
    run = row_of(connection, tables.Run, run_id)
    stored = connection.scalar(select(col(tables.Evaluation.scenarios)).filter_by(run_id=run_id))
    if steps is not None:
        stored = earlier_result(connection, run_id, steps).scenarios
    study = row_of(connection, tables.Study, run.study_id)
    return _page(connection, study, run.variant, stored, sort, worst_first, offset, limit)


def list_baseline_scenarios(
    connection: Connection,
    study: Row[Any],
    name: str,
    variant: str,
    sort: str,
    worst_first: bool,
    offset: int,
    limit: int,
) -> Scenarios:
    """The same of a baseline, on the task of that variant."""
    stored = _baseline(connection, study, [name], variant)
    return _page(connection, study, variant, stored, sort, worst_first, offset, limit)


def _baseline(
    connection: Connection, study: Row[Any], names: Sequence[str], variant: str
) -> bytes | None:
    named = select(col(tables.Baseline.scenarios)).where(col(tables.Baseline.name).in_(names))
    owner = spec_of(study).task_owner(variant)
    return connection.scalar(named.filter_by(study_id=study.id, variant=owner))


def _page(
    connection: Connection,
    study: Row[Any],
    variant: str,
    stored: bytes | None,
    sort: str,
    worst_first: bool,
    offset: int,
    limit: int,
) -> Scenarios:
    task = spec_of(study).variant(variant).description
    field, good = _order(sort, task.metrics)
    if stored is None:
        return Scenarios(total=0, scenarios=[])
    columns = scenarios.columns_of(stored)
    total = len(columns["reward"])
    baseline = _baseline(connection, study, task.baselines[:1], variant)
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
