"""The values that a search may give one hyperparameter."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from mifi.core.errors import refuse, validated
from mifi.core.fields import SpecModel, lower
from mifi.core.numerals import with_numbers
from mifi.spec.merging import merge

MAX_CHOICES = 50
_TAG = re.compile(r"(lin_|auto_)?")


def split_tag(value: object) -> tuple[str, float]:
    """`lin_3e-4` is `lin_` and 0.0003."""
    text = str(lower(value))
    tag = match[0] if (match := _TAG.match(text)) else ""
    return tag, float(text.removeprefix(tag))


class Range(SpecModel):
    low: int | float | str
    """A number. Both ends may have a tag, as in `lin_1e-4`, which every trial then keeps."""
    high: int | float | str
    log: bool = False
    """Draw evenly on a logarithmic scale."""

    @property
    def tag(self) -> str:
        return split_tag(self.low)[0]

    @property
    def bounds(self) -> tuple[float, float]:
        return split_tag(self.low)[1], split_tag(self.high)[1]

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        try:
            low, high = self.bounds
        except ValueError:
            raise refuse("", "a range runs between numbers; list any other choices") from None
        if self.tag != split_tag(self.high)[0]:
            raise refuse("high", "should have the same tag as low, or neither any")
        if not low < high:
            raise refuse("high", "should be above low")
        if self.log and low <= 0:
            raise refuse("low", "should be above 0 on a logarithmic scale")
        return self


Dimension = Range | list[Any]


def extremes(dimension: Dimension) -> list[Any]:
    """A range's ends, or all the choices."""
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension


def _read_space(given: object) -> dict[str, Dimension]:
    flat = merge({}, given) if isinstance(given, Mapping) else {}
    if isinstance(network := flat.get("policy_kwargs"), dict):
        del flat["policy_kwargs"]
        flat = merge(flat, {f"policy_kwargs.{key}": value for key, value in network.items()})
    if not flat:
        raise ValueError("should name hyperparameters, such as {gamma: {low: 0.9, high: 0.999}}")
    return {str(path): _read_dimension(str(path), value) for path, value in flat.items()}


def _read_dimension(path: str, given: object) -> Dimension:
    if isinstance(given, list) and 2 <= len(given) <= MAX_CHOICES:
        return given
    if not isinstance(given, Mapping | Range):
        raise refuse(
            path, f"should be {{low: …, high: …}}, or a list of 2 to {MAX_CHOICES} choices"
        )
    return validated(Range, with_numbers(given), under=path)


Space = Annotated[dict[str, Dimension], BeforeValidator(_read_space)]
