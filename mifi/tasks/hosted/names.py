"""What a spec's names may reach: what is registered, and what plug-ins define. Never an import."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from importlib.util import find_spec
from inspect import isclass
from typing import Any

from pydantic import JsonValue

from mifi.core.plugins import HOW_TO_LIST, plugin_modules

_IMPORT_PATH = re.compile(r"(?!http://)\s*+([^.:]++)[^:]*:[^:]*")
"""Gymnasium imports what stands before a single colon, and only then reads the rest."""


def without_module(name: str) -> str:
    """`Env-v0` of `module:Env-v0`. Raises `ValueError` unless a plug-in has loaded that module."""
    module, colon, rest = name.rpartition(":")
    if module not in plugin_modules() and colon:
        raise ValueError(f"names the module {module}, and a spec imports nothing: {HOW_TO_LIST}")
    return rest


def not_registered(name: str, known: Iterable[str], kind: str) -> ValueError:
    """Make the error for an unknown name. It suggests a close one, and how to add one."""
    close = get_close_matches(name, known, n=1, cutoff=0.7)
    hint = f"did you mean {close[0]}? To add one, " if close else "to add one, "
    return ValueError(f"{name} is not a registered {kind}; {hint}{HOW_TO_LIST}")


def plugin_class(name: str, base: type) -> type | None:
    """The subclass of `base` that a plug-in defines as `Name`, or as `module:Name`."""
    modules, wanted = plugin_modules(), without_module(name)
    searched = [modules[name.rpartition(":")[0]]] if ":" in name else modules.values()
    candidates = {found for module in searched if isclass(found := vars(module).get(wanted))}
    classes = [c for c in candidates if issubclass(c, base) and c.__module__ in modules]
    if len(classes) > 1:
        choices = " or ".join(sorted(f"{c.__module__}:{wanted}" for c in classes))
        raise ValueError(f"{name} is defined more than once; say {choices}")
    return classes[0] if classes else None


def refuse_import_paths(parameters: JsonValue) -> None:
    """An environment may pass a parameter on to `gymnasium.make`, as those of Shimmy do."""
    for text in _texts(parameters):
        if (match := _IMPORT_PATH.fullmatch(text)) and _is_importable(match[1]):
            try:
                without_module(text.strip())
            except ValueError as error:
                raise ValueError(f"its parameter {text!r} {error}") from None


def module_of(entry_point: Any) -> str:
    """Of a registry's `module:name` or class. A function may be a library's, around anything."""
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return str(entry_point.__module__) if isclass(entry_point) else "__main__"


def _is_importable(package: str) -> bool:
    return package == "__main__" or find_spec(package) is not None


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
