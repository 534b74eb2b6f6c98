"""The statistics of a `VecNormalize`, as plain numbers in a spec."""

from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space, flatdim
from numpy.typing import NDArray
from pydantic import Field

from mifi.core.errors import refuse
from mifi.core.fields import Number, SpecModel
from mifi.formats.sb3_spaces import outline, parts_of

_Variance = Annotated[Number, Field(ge=0)]


class Normalization(SpecModel):
    """The model is given (observation − mean) / √(variance + epsilon), within ± clip."""

    mean: list[Number] | dict[str, list[Number]]
    """`obs_rms.mean`, flattened. For a Dict, that of each key that was normalised."""
    variance: list[_Variance] | dict[str, list[_Variance]]
    """`obs_rms.var`, likewise."""
    clip: Number = Field(10, gt=0)
    """`clip_obs`."""
    epsilon: Number = Field(1e-8, gt=0)

    def columns(self, observed: Space[Any]) -> NDArray[np.float64]:
        """The mean, divisor and clip of each number of a flat observation. Raises `SpecError`."""
        means, variances = (self._by_part(field, observed) for field in ("mean", "variance"))
        if means.keys() != variances.keys():
            raise refuse("normalization.variance", "should have the same keys as the mean")
        columns: list[Any] = []
        for key, part in parts_of(observed).items():
            if key in means:
                divisors = np.sqrt(np.add(variances[key], self.epsilon))
                columns.append([means[key], divisors, np.full(flatdim(part), self.clip)])
            else:
                columns.append(np.tile([[0], [1], [np.inf]], flatdim(part)))
        return np.concatenate(columns, axis=1)

    def _by_part(self, field: str, observed: Space[Any]) -> dict[str, list[float]]:
        given, parts = getattr(self, field), parts_of(observed)
        by_part: dict[str, list[float]] = given if isinstance(given, dict) else {"": given}
        for key, values in by_part.items():
            if not isinstance(part := parts.get(key), Box) or flatdim(part) != len(values):
                form = "for each of some Box keys, " * isinstance(observed, Dict)
                place = f" for {key!r:.60}" * bool(key)
                raise refuse(
                    f"normalization.{field}",
                    f"should have, {form}a number for each one observed; it has {len(values)}"
                    f"{place}, and the task observes {outline(observed)}",
                )
        return by_part
