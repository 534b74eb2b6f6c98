"""Numbers as a spec's text spells them."""

from contextlib import suppress
from typing import Any


class Numeral(str):
    """An unquoted number of YAML. It stays text for a field that takes text, such as a name."""

    __slots__ = ()


def with_numbers(value: Any) -> Any:
    """With each `Numeral` as a number, for values whose type no field states."""
    if isinstance(value, dict):
        return {key: with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(with_numbers, value))
    if not isinstance(value, Numeral):
        return value
    for read in (int, lambda text: int(text, 0), float):
        with suppress(ValueError):
            return read(value)
    with suppress(ValueError):
        return float(value.replace(".", "", 1))  # .inf and .nan
    return str(value)  # such as 1:30, which YAML 1.1 takes for 90
