"""A server's events, as they come."""

import json
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

from mifi_client.connection import Connection
from mifi_client.errors import ApiError, UnreachableError
from mifi_client.outages import Outage


class Event(NamedTuple):
    name: str
    """`study`, `deleted`, `workers`, `unavailable` or `ping`."""
    data: Any


def follow(connection: Connection, study_id: int | None = None) -> Iterator[Event]:
    """Of one study until it is deleted, or of all. A stream that breaks off is opened again.

    A new stream begins with the whole present state, so only deletions need to be made up.
    """
    path = "/events" if study_id is None else f"/studies/{study_id}/events"
    known: set[int] = set()
    outage, has_begun = None, False
    while True:
        unconfirmed = set(known)
        try:
            for event in _stream(connection, path):
                outage, has_begun = None, True
                if event.name == "study":
                    known.add(named := event.data["study"]["id"])
                    unconfirmed.discard(named)
                elif event.name == "deleted":
                    known.discard(event.data["id"])
                elif event.name == "workers":  # by then, the stream has named every study
                    yield from (
                        Event("deleted", {"id": id_}) for id_ in sorted(unconfirmed & known)
                    )
                    known -= unconfirmed
                yield event
                if event.name == "deleted" and study_id is not None:
                    return
            raise UnreachableError(f"MiFi Lab at {connection.url} ended its events.")
        except (ApiError, UnreachableError) as error:
            if not has_begun:  # more likely a wrong address than an outage
                raise
            is_gone = isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND
            if is_gone and study_id is not None:
                yield Event("deleted", {"id": study_id})
                return
            outage = outage or Outage()
            outage.bear(error)


def _stream(connection: Connection, path: str) -> Iterator[Event]:
    """httpx's `iter_lines` would also split at the separators that a study's notes may hold."""
    with connection.open("GET", path) as response:
        name, rest = b"", b""
        for chunk in response.iter_bytes():
            *lines, rest = (rest + chunk).split(b"\n")
            for field, _, value in (line.partition(b": ") for line in lines):
                if field == b"event":
                    name = value
                elif field == b"data":
                    yield Event(name.decode(), json.loads(value))
