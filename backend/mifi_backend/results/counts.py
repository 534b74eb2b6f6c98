"""Which of a task's counts an export cannot write as whole numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mifi.spec import StudySpec
from mifi.tasks import BUILT_IN_NAMES
from mifi_backend.results.paging import Columns


def may_have_fractions(spec: StudySpec | None, types: Columns) -> bool:
    """The lab's own counts are whole, which spares their studies a second reading."""
    return spec is not None and spec.task.name not in BUILT_IN_NAMES and int in types.values()


def fractional(parts: Iterable[Mapping[str, NDArray[Any]]]) -> Columns:
    """A user's count need not be whole, and a file states its types first."""
    return {
        name: float
        for part in parts
        for name, values in part.items()
        if np.modf(values[np.isfinite(values)])[0].any()
    }
