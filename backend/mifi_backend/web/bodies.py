"""Request bodies: their limit, and specs as YAML or JSON."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mifi.spec import parse_spec, read_text
from mifi.spec.kinds import WrittenSpec
from mifi.spec.text import MAX_SPEC_BYTES

MAX_BODY_BYTES = MAX_SPEC_BYTES
MAX_UPLOAD_BYTES = 4 * 2**30
OTHER_LIMITS = {
    "/api/evaluations": MAX_UPLOAD_BYTES,
    "/api/imports": MAX_UPLOAD_BYTES,
    "/api/scenario-sets": MAX_UPLOAD_BYTES,
    "/api/traffic": 2**20,
    # Anyone may send these, on each of many connections.
    "/api/health": 2**13,
    "/api/login": 2**13,
    "/api/shared": 2**13,
}


class BodyLimit:
    """Middleware that stops reading a body at the limit. Starlette's own does not state it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received, limit = 0, OTHER_LIMITS.get(scope["path"], MAX_BODY_BYTES)

        async def receive_within_limit() -> Message:
            nonlocal received
            _check(int(Headers(scope=scope).get("content-length", 0)), limit)
            message = await receive()
            received += len(message.get("body", b""))
            _check(received, limit)
            return message

        return await self.app(scope, receive_within_limit, send)


def _check(size: int, limit: int) -> None:
    if size > limit:
        stated = f"{limit // 2**30} GiB" if limit >= 2**30 else f"{limit // 1024} KiB"
        raise HTTPException(413, f"The body is over the limit of {stated}.")


async def _body(request: Request) -> bytes:
    return await request.body()


RawBody = Annotated[bytes, Depends(_body)]


def _spec(
    body: RawBody,
    changes: Annotated[str, Query(description="YAML or JSON to lay over the spec.")] = "",
) -> WrittenSpec:
    return parse_spec(read_text(body), changes=read_text(changes))


SpecBody = Annotated[WrittenSpec, Depends(_spec)]
