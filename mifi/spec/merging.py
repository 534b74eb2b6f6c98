"""Values of a spec laid over others: over a preset's, or a variant's over the study's."""

from collections.abc import Mapping
from typing import Any

from mifi.core.errors import refuse
from mifi.core.fields import fold_keys
from mifi.spec.text import MAX_NESTING


def merge(base: Mapping[str, Any], over: Mapping[Any, Any], depth: int = 1) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise refuse("", f"the spec is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        folded = fold_keys(over)
    except ValueError as error:
        raise refuse("", str(error)) from None
    merged = dict(base)
    for key, value in folded.items():
        below = merged.get(key)
        if isinstance(value, Mapping):
            merged[key] = merge(below if isinstance(below, Mapping) else {}, value, depth + 1)
        elif value is not None or not isinstance(below, Mapping):
            merged[key] = value
    return merged


def pick(values: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the nested `values` that `keys` has too."""
    return {
        key: pick(values[key], inner or {}) if isinstance(values[key], Mapping) else values[key]
        for key, inner in keys.items()
    }


def nest(path: str, value: Any) -> Any:
    """`value` under a dotted path."""
    for part in reversed(path.split(".")):
        value = {part: value}
    return value
