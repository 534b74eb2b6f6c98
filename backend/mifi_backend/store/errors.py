"""Refusals whose message is meant for the user."""

from sqlalchemy import exc

STORE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""The database did not answer, or dropped the connection. It may do better later."""


class NotFoundError(LookupError):
    pass


class ConflictError(Exception):
    """The present state does not allow what was asked."""
