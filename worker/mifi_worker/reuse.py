"""When a stored result can stand in for flying again."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import mifi
from mifi_backend.jobs.baselines import fingerprint

_SOURCES = (
    "sector/**/*.py",
    "learning/policy.py",
    "spec/aircraft.py",
    "spec/atmosphere.py",
    "spec/task.py",
)
_PACKAGES = ("mifi-lab", "bluesky-simulator", "openap", "numba", "numpy")


def flight_fingerprint(*inputs: object) -> str:
    """Equal for flights of equal inputs, by the same code."""
    return fingerprint(inputs, _code())


@cache
def _code() -> list[str]:
    """The source counts too: in a checkout, it changes while the version does not."""
    root = Path(mifi.__file__).parent
    files = sorted(path for pattern in _SOURCES for path in root.glob(pattern))
    return [*map(version, _PACKAGES), *(sha256(path.read_bytes()).hexdigest() for path in files)]
