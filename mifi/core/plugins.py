"""The code that an operator lets studies use: `MIFI_PLUGINS`, and the entry point `mifi.plugins`.

A plug-in is a module that registers things when it is imported, or has a function that does.
"""

import os
import sys
from dataclasses import dataclass
from functools import cache, reduce
from hashlib import sha256
from importlib import import_module, invalidate_caches, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TypeVar

VARIABLE = "MIFI_PLUGINS"
ENTRY_POINT_GROUP = "mifi.plugins"
HOW_TO_LIST = f"a plug-in must be listed in the workers' {VARIABLE}"
Base = TypeVar("Base")


class PluginError(Exception):
    """A plug-in is missing, or failed as it was loaded."""


@dataclass(frozen=True)
class Plugin:
    """A module or file that the operator lists, and any function to call in it."""

    module: str
    function: str = ""
    file: Path | None = None
    """For one that is listed by its path."""

    @property
    def name(self) -> str:
        """The same on every machine, wherever its file lies."""
        source = self.file.name if self.file else self.module
        return f"{source}:{self.function}" if self.function else source


_loaded: dict[Plugin, str] = {}


def listed_plugins() -> list[Plugin]:
    """The installed ones, and then those of the variable. Nothing is imported."""
    entries = filter(None, map(str.strip, os.environ.get(VARIABLE, "").split(",")))
    return list(dict.fromkeys([*_installed(), *map(_read_entry, entries)]))


def load_plugins() -> dict[str, str]:
    """Load each listed plug-in, once. Gives their `plugin_versions` as they were when loaded."""
    plugins = listed_plugins()
    for plugin in plugins:
        if plugin not in _loaded:
            try:
                version = _version(plugin)
                _load(plugin)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                raise PluginError(f"the plug-in {plugin.name} failed with {cause}") from error
            _loaded[plugin] = version
    return {plugin.name: _loaded[plugin] for plugin in plugins}


def plugin_versions() -> dict[str, str]:
    """By name, the release, if any, and a hash of the source as it is now. Nothing is imported."""
    return {plugin.name: _version(plugin) for plugin in listed_plugins()}


def plugin_modules() -> dict[str, ModuleType]:
    """By name, the listed modules and those of their submodules that they have imported."""
    load_plugins()
    packages = tuple(f"{plugin.module}." for plugin in listed_plugins())
    return {name: module for name, module in sys.modules.items() if f"{name}.".startswith(packages)}


def offered_classes(base: type[Base]) -> set[type[Base]]:
    """The subclasses that plug-ins define, and others that a listed module itself imports."""
    modules, listed = plugin_modules(), {plugin.module for plugin in listed_plugins()}
    found = {
        each
        for name, module in modules.items()
        for each in vars(module).values()
        if isinstance(each, type) and base in each.__mro__[1:]
        if name in listed or each.__module__ in modules
    }
    # A plug-in's own TQC hides the one that it imports to build on.
    defined = {each.__name__ for each in found if each.__module__ in modules}
    return {each for each in found if each.__module__ in modules or each.__name__ not in defined}


@cache
def _installed() -> list[Plugin]:
    points = sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    return [Plugin(point.module, point.attr or "") for point in points]


def _read_entry(entry: str) -> Plugin:
    source, _, function = (entry, "", "") if entry.endswith(".py") else entry.partition(":")
    if source.endswith(".py"):
        file = Path(source).expanduser().absolute()
        return Plugin(file.stem, function, file)
    return Plugin(source, function)


def _load(plugin: Plugin) -> None:
    if plugin.file:
        _make_importable(plugin.file)
    module = import_module(plugin.module)
    if plugin.function:
        reduce(getattr, plugin.function.split("."), module)()  # type: ignore[operator]


def _make_importable(file: Path) -> None:
    """As for a script, its neighbours become importable too, but they hide no other module."""
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    if "." in file.stem:
        raise ImportError("a module's name cannot have a dot; rename the file")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    invalidate_caches()
    found = find_spec(file.stem)
    if not (found and found.has_location and found.origin and file.samefile(found.origin)):
        raise ImportError(f"there is another module named {file.stem}; rename the file")


def _version(plugin: Plugin) -> str:
    package = plugin.module.partition(".")[0]
    files = [plugin.file] if plugin.file else _source_files(package)
    if not (sources := [file.read_bytes() for file in files if file.is_file()]):
        return "missing"
    digest = sha256(b"\0".join(sources)).hexdigest()[:16]
    distributions = [] if plugin.file else _distributions().get(package, [])
    return " ".join([*map(metadata.version, distributions[:1]), f"sha256:{digest}"])


def _source_files(package: str) -> list[Path]:
    """Finding a top-level package does not import it."""
    if not package or not (found := find_spec(package)):
        return []
    if folders := found.submodule_search_locations:
        return [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return [Path(found.origin or "")]


_distributions = cache(metadata.packages_distributions)
