"""Refusals whose message is meant for the user."""

from sqlalchemy import exc

from mifi_backend.artifacts import ArtifactsError

STORE_DOWN = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
    ArtifactsError,
)
"""The database or the file system did not answer. It may do better later."""


class NotFoundError(LookupError):
    pass


class ConflictError(Exception):
    """The present state does not allow what was asked."""
