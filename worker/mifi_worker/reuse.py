"""When a stored result can stand in for flying again."""

from functools import cache
from importlib.metadata import version

from mifi import sources
from mifi_backend.jobs.baselines import fingerprint

_PACKAGES = ("mifi-lab", "bluesky-simulator", "openap", "numba", "numpy")


def flight_fingerprint(*inputs: object) -> str:
    """Equal for flights of equal inputs, by the same code."""
    return fingerprint(inputs, _code())


@cache
def _code() -> list[str]:
    policy = sources.digest("learning/policy.py")
    return [*map(version, _PACKAGES), sources.SIMULATION_AT_START, policy]
