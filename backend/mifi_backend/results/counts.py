"""Which of a task's counts an export cannot write as whole numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select
from sqlmodel import col

from mifi.spec import StudySpec
from mifi.tasks import BUILT_IN_NAMES
from mifi_backend.results.paging import Columns
from mifi_backend.store.tables import Baseline, Evaluation, Run


def may_have_fractions(spec: StudySpec | None, types: Columns) -> bool:
    """The lab's own counts are whole, which spares their studies a second reading."""
    return spec is not None and spec.task.name not in BUILT_IN_NAMES and int in types.values()


def widened(types: Columns, parts: Iterable[Mapping[str, NDArray[Any]]]) -> Columns:
    """A user's count need not be whole, and a file states its types first."""
    return types | {
        name: float
        for part in parts
        for name, values in part.items()
        if name in types and np.modf(values[np.isfinite(values)])[0].any()
    }


def stored_scenarios(connection: Connection, study_id: int) -> Iterable[bytes]:
    """Those of each run's evaluation, and of each baseline."""
    of_runs = select(col(Evaluation.scenarios)).join(Run).filter_by(study_id=study_id)
    of_baselines = select(col(Baseline.scenarios)).filter_by(study_id=study_id)
    return connection.scalars(of_runs.union_all(of_baselines))
