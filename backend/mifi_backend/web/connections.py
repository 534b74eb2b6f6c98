"""Bounds on open connections, so that silent clients cannot crowd out the others.

uvicorn times out only the pause between two requests, and at its own limit of connections it
turns the newcomers away.
"""

import asyncio
import resource
import time
from collections.abc import Collection
from typing import cast

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 1000
SILENCE_SECONDS = 60
ACCEPTED_AT_ONCE = 16
"""asyncio accepts this many before any of them is counted against the limit."""


def connection_limit() -> int:
    """An upload takes a second file, and the last third is for the database and the workers."""
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if open_files == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(open_files // 3, MAX_CONNECTIONS)


class Connection(H11Protocol):
    """At the limit, a new connection takes the place of one that has long been silent."""

    heard_at: float

    @property
    def awaits_client(self) -> bool:
        """It has nothing to send until a request comes, or the rest of one."""
        is_answering = self.cycle and not (self.cycle.more_body or self.cycle.response_complete)
        return not (is_answering or self.flow.read_paused or self.transport.get_write_buffer_size())

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= connection_limit():
            _most_expendable(cast(set[Connection], self.connections)).drop()
        self.heard_at = time.monotonic()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        super().data_received(data)

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


def drop_silent(connections: Collection[Connection]) -> None:
    deadline = time.monotonic() - SILENCE_SECONDS
    for connection in [each for each in connections if each.heard_at < deadline]:
        if connection.awaits_client:
            connection.drop()


def _most_expendable(connections: set[Connection]) -> Connection:
    """From the larger group, so that neither idlers nor event streams can take every place."""
    waiting = {each for each in connections if each.awaits_client}
    larger = max(waiting, connections - waiting, key=len)
    return min(larger, key=lambda each: each.heard_at)
