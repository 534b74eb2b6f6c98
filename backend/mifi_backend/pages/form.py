"""The launch form's fields, generated from the spec's JSON schema, and their text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml

from mifi.core.errors import refuse
from mifi.spec import SpecError, read_text
from mifi.spec.kinds import KINDS, StudyKind
from mifi.spec.merging import SIMULATOR_FIELDS, merge
from mifi.spec.parsing import WHOLE_KEYS

# Where the key, with its underscores removed, would not read well.
LABELS = {
    "lofi_percent": "LoFi share (%)",
    "n_envs": "Environments",
    "eval_episodes": "Evaluation episodes",
    "lofi_generations": "LoFi generations",
    "eval_starts": "Evaluation starts",
}
_BLANK = object()


@dataclass(frozen=True)
class FormField:
    path: str
    """Dotted, as in a spec's errors."""
    help: str
    options: tuple[str, ...]
    """Empty for free text."""
    many: bool

    @property
    def key(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_yaml(self) -> bool:
        """Its keys are the user's own, so it is typed as YAML."""
        return self.path in WHOLE_KEYS

    @property
    def section(self) -> str:
        """Empty at the top level, or else such as `task` or `hyperparameters.SAC`."""
        return ".".join(self.path.split(".")[:-1][:2])

    @property
    def label(self) -> str:
        return self.key if self.section else LABELS.get(self.key, self._spelt_out)

    @property
    def _spelt_out(self) -> str:
        return self.key.replace("_", " ").capitalize()


@cache
def form_fields(kind: StudyKind) -> list[FormField]:
    schema = KINDS[kind].model_json_schema()

    def walk(node: dict[str, Any], path: list[str]) -> Iterator[FormField]:
        if "anyOf" in node and path[-1] in ("task", *SIMULATOR_FIELDS):
            node = node["anyOf"][0] | node  # the sector's
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | node
        if "properties" in node:
            for key, child in node["properties"].items():
                yield from walk(child, [*path, key])
            return
        item = node.get("items", node)
        options = [item["const"]] if "const" in item else item.get("enum", [])
        if item.get("type") == "boolean" and not options:
            options = [True, False]
        help_text = node.get("description", "")
        yield FormField(".".join(path), help_text, tuple(map(as_text, options)), "items" in node)

    # Fields that offer no choice go last, but for those that take a whole row.
    return sorted(walk(schema, []), key=lambda field: (field.is_yaml, len(field.options) == 1))


def as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return "\n".join(_yaml_line({key: entry}) for key, entry in value.items())
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _yaml_line(entry: dict[str, Any]) -> str:
    text = yaml.safe_dump(
        entry, default_flow_style=True, sort_keys=False, allow_unicode=True, width=999
    )
    return text.strip()[1:-1]


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        path = f"{prefix}{key}"
        is_section = isinstance(value, Mapping) and path not in WHOLE_KEYS
        flat |= flatten(value, f"{path}.") if is_section else {path: value}
    return flat


def apply_form(given: object, texts: Mapping[str, str], kind: StudyKind) -> dict[str, Any]:
    """The `given` values, valid or not, with the fields in `texts` set and all else kept.

    A blank field is left to the preset or default.
    """
    if not isinstance(given, Mapping | None):
        raise refuse("", "a spec is a mapping of keys to values, such as `preset: demo`")
    values = {
        key: value if key == "name" else _with_numbers(value)
        for key, value in merge({}, given or {}).items()
    }
    for field in form_fields(kind):
        if field.path not in texts:
            continue
        text, keys = texts[field.path].strip(), field.path.split(".")
        # A preset's entries are shown in the field, so a blank one means none.
        if field.is_yaml and (text or "preset" in values):
            _put(values, keys, _read_yaml(field.path, text))
        # No ticked box is a choice, to be refused, where a blank text field is none.
        elif field.many and (text or field.options):
            _put(values, keys, [_typed(item) for item in re.findall(r"[^\s,\[\]]+", text)])
        elif text:
            _put(values, keys, text if field.path == "name" else _typed(text))
        else:
            _put(values, keys, _BLANK)
    return values


def _put(values: dict[str, Any], keys: Sequence[str], value: object) -> None:
    """A blank removes its key, and any section that this leaves empty."""
    key, *inner_keys = keys
    if inner_keys:
        section = values[key] if isinstance(values.get(key), dict) else {}
        _put(section, inner_keys, value)
        value = section or _BLANK
    if value is _BLANK:
        values.pop(key, None)
    else:
        values[key] = value


def _read_yaml(path: str, text: str) -> object:
    try:
        return _with_numbers(read_text(text)) or {}
    except SpecError as error:
        raise error.under(path) from None


def _with_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_numbers(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return _typed(value) if isinstance(value, str) else value


def _typed(text: str) -> object:
    """Numbers and truth values as such, so that the YAML shows them without quotes."""
    if re.fullmatch(r"true|false|null|-?[\d.]{1,20}([eE][-+]?\d{1,2})?", text):
        with suppress(ValueError):
            value = json.loads(text)
            return int(value) if isinstance(value, float) and value.is_integer() else value
    return text
