"""The launch form's fields, generated from the spec's JSON schema, and their text."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from mifi.spec.kinds import KINDS, StudyKind

# Where the key, with its underscores removed, would not read well.
LABELS = {
    "lofi_percent": "LoFi share (%)",
    "n_envs": "Environments",
    "eval_episodes": "Evaluation episodes",
    "lofi_generations": "LoFi generations",
    "eval_starts": "Evaluation starts",
}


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
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | node
        if node.get("type") == "object":
            for key, child in node.get("properties", {}).items():
                yield from walk(child, [*path, key])
            return
        item = node.get("items", node)
        options = [item["const"]] if "const" in item else item.get("enum", [])
        if item.get("type") == "boolean" and not options:
            options = [True, False]
        help_text = node.get("description", "")
        yield FormField(".".join(path), help_text, tuple(map(as_text, options)), "items" in node)

    # Fields that offer no choice go last.
    return sorted(walk(schema, []), key=lambda field: len(field.options) == 1)


def as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        path = f"{prefix}{key}"
        flat |= flatten(value, f"{path}.") if isinstance(value, Mapping) else {path: value}
    return flat


def read_form(texts: Mapping[str, str], kind: StudyKind) -> dict[str, Any]:
    """The spec that the form's text describes. A blank field is left to the preset or default."""
    values: dict[str, Any] = {"preset": texts["preset"]} if texts.get("preset") else {}
    for field in form_fields(kind):
        text = texts.get(field.path, "").strip()
        # No ticked box is a choice, to be refused, where a blank text field is none.
        if not text and not (field.many and field.options):
            continue
        *parents, key = field.path.split(".")
        inner = values
        for parent in parents:
            inner = inner.setdefault(parent, {})
        if field.many:
            inner[key] = [_typed(item) for item in re.findall(r"[^\s,\[\]]+", text)]
        else:
            inner[key] = text if field.path == "name" else _typed(text)
    return values


def _typed(text: str) -> object:
    """Numbers and truth values as such, so that the YAML shows them without quotes."""
    if re.fullmatch(r"true|false|null|-?[\d.]{1,20}([eE][-+]?\d{1,2})?", text):
        with suppress(ValueError):
            value = json.loads(text)
            return int(value) if isinstance(value, float) and value.is_integer() else value
    return text
