"""Server-sent events. Each carries the whole of what it is about, so none needs replaying."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

from fastapi import APIRouter, Depends, Request
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event
from pydantic_core import to_json

from mifi_backend.audience import shared_studies
from mifi_backend.features.live.changes import Snapshot
from mifi_backend.features.live.feed import Feed
from mifi_backend.features.studies.queries import as_told
from mifi_backend.features.studies.routes import get_study
from mifi_backend.web.errors import DATABASE_DOWN

PING_SECONDS = 5
_PING = format_sse_event(event="ping", data_str="{}", retry=1000)
_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class EventStream(StreamingResponse):
    """FastAPI's own logs a traceback if its client leaves in the middle of several events."""

    media_type = "text/event-stream"


router = APIRouter(tags=["events"], default_response_class=EventStream)


@router.get("/events")
async def stream_all_events(request: Request) -> EventStream:
    """`study`, `deleted`, `workers`, `unavailable` and `ping` events, for all studies.

    With read-only links, only for their studies, and without `workers`.
    """
    return EventStream(_events(request.app.state.feed, None), headers=_HEADERS)


@router.get("/studies/{study_id}/events", dependencies=[Depends(get_study)])
async def stream_study_events(request: Request, study_id: int) -> EventStream:
    """A `study` event at once, and another for each change. It ends after `deleted`."""
    return EventStream(_events(request.app.state.feed, study_id), headers=_HEADERS)


async def _events(feed: Feed, study_id: int | None) -> AsyncIterator[bytes]:
    """Even the first ping follows a snapshot, so what changes after it is told as a difference."""
    sent, was_down, next_ping = Snapshot(), False, time.monotonic()
    async with aclosing(feed.snapshots()) as snapshots:
        async for snapshot in snapshots:
            is_down = snapshot is None
            if is_down != was_down or time.monotonic() >= next_ping:
                yield _event("unavailable", {"detail": DATABASE_DOWN}) if is_down else _PING
                was_down, next_ping = is_down, time.monotonic() + PING_SECONDS
            if snapshot is not None:
                for event in _differences(sent, snapshot, study_id):
                    yield event
                if study_id is not None and study_id not in snapshot.studies:
                    return
                sent = snapshot


def _differences(old: Snapshot, new: Snapshot, only: int | None) -> Iterator[bytes]:
    shared = shared_studies.get()
    every = {*old.studies, *new.studies} if shared is None else shared
    for study_id in sorted(every) if only is None else [only]:
        before, after = old.studies.get(study_id), new.studies.get(study_id)
        if not after:
            yield _event("deleted", {"id": study_id})
        elif after is not before:
            changed = after.changes_since(before)
            yield _event("study", {"study": as_told(after.study), "changed": changed})
    if only is None and shared is None and new.workers is not old.workers:
        yield _event("workers", new.workers)


def _event(name: str, data: object) -> bytes:
    return format_sse_event(event=name, data_str=to_json(data).decode())
