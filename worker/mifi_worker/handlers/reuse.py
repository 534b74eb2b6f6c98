"""When a stored result can stand in for evaluating again."""

from functools import cache
from importlib.metadata import version

from mifi import sources
from mifi.core.plugins import listed_plugins, load_plugins
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.link import Link

_PACKAGES = ("mifi-lab", "bluesky-simulator", "openap", "numba", "numpy", "gymnasium")


def code_versions(attempt: Attempt) -> list[object]:
    """Of all the code that a result depends on. Plug-ins count as the child has loaded them."""
    return [_code(), attempt.call(_plugins) if listed_plugins() else {}]


def _plugins(link: Link) -> dict[str, str]:
    return load_plugins()


@cache
def _code() -> list[str]:
    others = sources.digest("learning/policy.py", "tasks/**/*.py")
    return [*map(version, _PACKAGES), sources.SIMULATION_AT_START, others]
