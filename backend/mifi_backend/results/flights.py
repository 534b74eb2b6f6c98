"""An evaluation agent by agent, in the columns of the BlueSky-Gym competition's CSV file."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, select
from sqlmodel import col

from mifi.analysis.tables import to_csv
from mifi.core.task import TaskDescription
from mifi_backend.results.counts import may_have_fractions, stored_scenarios, widened
from mifi_backend.results.paging import Block, Columns
from mifi_backend.results.rows import row_of
from mifi_backend.store import scenarios
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Evaluation, Run, Study

_PLACE: Columns = {"scenario": int, "agent": int}


def flights(connection: Connection, study: Row[Any]) -> tuple[Columns, Callable[[bytes], Block]]:
    """The columns, and their values in a stored evaluation. `episode_index` counts its rows."""
    spec = stored_spec(study).evaluated_as
    if spec is None or not spec.description.agent_metrics:
        raise ConflictError(f"The task of study {study.id} keeps no scores for each flight.")
    task = spec.description
    scores: Columns = {
        each.name: int if each.form == "count" else float for each in task.agent_metrics
    }
    if may_have_fractions(spec, scores):
        kept = map(scenarios.agent_records, stored_scenarios(connection, study.id))
        scores = widened(scores, (_by_name(records) for _, records in filter(None, kept)))
    columns = _PLACE | {"episode_index": int, **scores, "total_reward": float}
    return columns, lambda data: _block(data, task, scores | {"reward": float})


def run_flights_csv(connection: Connection, run_id: int) -> str:
    """With no columns but the competition's."""
    study = row_of(connection, Study, row_of(connection, Run, run_id).study_id)
    columns, block_of = flights(connection, study)
    data = connection.scalar(select(col(Evaluation.scenarios)).filter_by(run_id=run_id))
    if not (block := block_of(data) if data else []):
        raise ConflictError(f"Run {run_id} has no evaluation that kept its flights.")
    return to_csv(list(columns)[len(_PLACE) :], zip(*block[len(_PLACE) :], strict=True))


def _by_name(records: NDArray[np.void]) -> dict[str, NDArray[np.float64]]:
    return {name: records[name].astype(float) for name in records.dtype.names or ()}


def _block(data: bytes, task: TaskDescription, fields: Columns) -> Block:
    if (kept := scenarios.agent_records(data)) is None:
        return []
    places, records = kept
    stored = _by_name(records)
    order = np.lexsort([stored.get(task.agents_listed_by, places[:, 1]), places[:, 0]])
    absent = np.full(len(order), np.nan)
    cells = [
        [None if value is None else kind(value) for value in scenarios.listed(values[order])]
        for name, kind in fields.items()
        for values in [stored.get(name, absent)]
    ]
    return [*places[order].T.tolist(), list(range(len(order))), *cells]
