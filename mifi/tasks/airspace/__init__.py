"""The airspace task: many aircraft, each to its own goal, past restricted areas and each other."""

from importlib import import_module
from typing import Any

_LAZY = {"parallel_env": "environment", "enter_competition": "competition"}


def __getattr__(name: str) -> Any:
    """These need Numba and PettingZoo, which a process that only reads specs does without."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
