"""Digests of this package's source, which in a checkout changes while the version does not."""

from hashlib import sha256
from pathlib import Path

SIMULATION = (
    "sector/**/*.py",
    "hierarchy/**/*.py",
    "tasks/airspace/*.py",
    "core/**/*.py",
    "spec/**/*.py",
    "studies/*/spec.py",
)
"""Every file from which a compiled kernel may take a constant or a subroutine."""


def digest(*patterns: str) -> str:
    """Of the package's files that match any of these glob patterns."""
    root = Path(__file__).parent
    files = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


SIMULATION_AT_START = digest(*SIMULATION)
"""As the files were when this process first imported `mifi`."""
