"""A spec's values as a user would type them."""

from collections.abc import Mapping
from typing import Any

import yaml

from mifi.core.numerals import with_numbers


def as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return "\n".join(_yaml_line({key: entry}) for key, entry in value.items())
    if isinstance(value, list):
        is_plain = all(isinstance(item, int | float) for item in value)
        return ", ".join(map(as_text, value)) if is_plain else _yaml_line(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _yaml_line(entry: dict[str, Any] | list[Any]) -> str:
    text = yaml.safe_dump(
        with_numbers(entry),
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=99_999,
    )
    return text.strip()[1:-1]
