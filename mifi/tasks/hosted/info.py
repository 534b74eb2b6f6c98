"""Metrics that an environment reports in the `info` of its steps."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import itemgetter
from statistics import fmean
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from mifi.core.fields import ANY_CASE, NamedModel, check_name
from mifi.core.metrics import Metric, check_metric_name

SHAPING_SETTINGS = ("wrappers", "max_episode_steps")
"""Those of a task that change what an episode earns or measures."""
_REDUCTIONS: dict[str, Callable[[list[float]], float]] = {
    "last": itemgetter(-1),
    "sum": math.fsum,
    "mean": fmean,
    "min": min,
    "max": max,
}


class InfoMetric(NamedModel):
    """One number for each episode. A spec may give just its name."""

    name: str = Field(max_length=60)
    """As in tables and exports. It is also the key in `info`, unless `key` gives another."""
    key: str | None = Field(None, max_length=200)
    """The key in `info`."""
    over_steps: Annotated[Literal["last", "sum", "mean", "min", "max"], ANY_CASE] = "last"
    """How the values of an episode's steps become one."""
    better: Annotated[Literal["higher", "lower"] | None, ANY_CASE] = None
    """Which way is good."""
    unit: str = Field("", max_length=20)
    """Shown on axes."""

    @property
    def info_key(self) -> str:
        return self.key or self.name

    def as_metric(self) -> Metric:
        value = "last value" if self.over_steps == "last" else self.over_steps
        explanation = f"The {value} of {self.info_key} in the info of an episode's steps."
        return Metric(
            self.name,
            unit=self.unit,
            better=self.better,
            explanation=explanation,
            defined_by=("metrics", *SHAPING_SETTINGS),
        )

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        name = check_name(name)
        try:
            return check_metric_name(name)
        except ValueError as error:
            raise ValueError(f"{error}; use {{name: my_metric, key: {name}}}") from None


class InfoTally:
    """A step without a finite value for a key does not count. Agents' results are averaged."""

    def __init__(self, metrics: Sequence[InfoMetric]) -> None:
        self._metrics = metrics
        self._values: dict[str, dict[Hashable, list[float]]] = {
            metric.info_key: defaultdict(list) for metric in metrics
        }
        self.keys_seen: set[str] = set()

    def clear(self) -> None:
        for by_agent in self._values.values():
            by_agent.clear()

    def add(self, info: Mapping[str, Any], agent: Hashable = None) -> None:
        self.keys_seen.update(info)
        for key, by_agent in self._values.items():
            if (value := info.get(key)) is not None and math.isfinite(x := _number(key, value)):
                by_agent[agent].append(x)

    def results(self) -> list[float]:
        """NaN for one that no step of the episode has given."""
        return [
            fmean(map(_REDUCTIONS[metric.over_steps], by_agent.values())) if by_agent else math.nan
            for metric in self._metrics
            for by_agent in [self._values[metric.info_key]]
        ]


def _number(key: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"info[{key!r}] should be one number, to be a metric (got {value!r:.60})")
    return float(array.item())
