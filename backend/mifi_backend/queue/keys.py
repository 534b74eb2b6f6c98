"""Keys that tell when one job's results can stand in for another's."""

from hashlib import sha256

from pydantic_core import to_json

SHARED_KEY = "tasks:"
"""Begins the key of a job whose results other studies can copy. Equal keys have equal results."""


def fingerprint(*values: object) -> str:
    """Equal for equal values, each of which JSON can hold or is a pydantic model."""
    return sha256(to_json(values)).hexdigest()
