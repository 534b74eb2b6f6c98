"""The tables of an archive of version 1, which release 0.2.0 wrote, as those of today."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from mifi_backend.features.exchange.archive import Model
from mifi_backend.store.import_tables import ImportedRun
from mifi_backend.store.records import pack_metrics
from mifi_backend.store.tables import Baseline, Episode, Run, RunRecord
from mifi_backend.store.trials import Trial

_METRICS = ("intrusion_steps", "mean_drift_rad")
_NOW_DERIVED = ("lofi_episodes", "steps", "hifi_steps", "has_intrusions", "has_drift")
_MEANS = ("conflict_free", "losses_per_hour", "closest_nm", "extra_distance_nm")
"""They are derived again, by name, from the stored evaluations."""

Columns = dict[str, Any]


class Version1:
    """Give it each table's lines in order. What it returns is still to be checked."""

    def __init__(self) -> None:
        self._metrics: dict[int, list[str]] = {}
        self._lengths: dict[int, int | None] = {}
        self._last_step = 0

    def upgraded(self, model: Model, line: bytes) -> bytes:
        changes: dict[Model, Callable[[Columns], Columns]] = {
            Episode: self._episodes,
            ImportedRun: partial(_without, _NOW_DERIVED),
            Run: partial(_without, _MEANS),
            Baseline: partial(_without, _MEANS),
            Trial: _trials,
        }
        change = changes.get(model)
        return to_json(change(from_json(line)), bytes_mode="base64") if change else line

    def lacking(self, model: Model) -> Iterator[bytes]:
        """The lines of a later table. A record's steps are then derived from the episodes."""
        for run_id, names in self._metrics.items() if model is RunRecord else ():
            yield to_json({"run_id": [run_id], "metrics": [names], "usage": [[]], "marks": [""]})

    def _episodes(self, columns: Columns) -> Columns:
        """Episodes that ended together were of one length. Others ended one after another."""
        run_id, steps = columns["run_id"][0], columns["step"]
        metrics = {name: columns.pop(name) for name in _METRICS}
        if run_id not in self._metrics:
            self._metrics[run_id] = [name for name in _METRICS if metrics[name][0] is not None]
            together, self._last_step = steps.count(steps[0]), 0
            self._lengths[run_id] = steps[0] // together if together > 1 else None
        lengths = np.diff(steps, prepend=self._last_step)
        lengths[:], self._last_step = self._lengths[run_id] or lengths, steps[-1]
        held = [metrics[name] for name in self._metrics[run_id]]
        return columns | {"length": lengths.tolist(), "metrics": pack_metrics(held, len(steps))}


def _trials(columns: Columns) -> Columns:
    shares = columns.pop("conflict_free")
    return columns | {"metrics": [{} if s is None else {"conflict_free_share": s} for s in shares]}


def _without(names: tuple[str, ...], columns: Columns) -> Columns:
    return {name: values for name, values in columns.items() if name not in names}
