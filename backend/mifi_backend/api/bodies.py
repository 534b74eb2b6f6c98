"""Request bodies: their limit, and specs as YAML or JSON."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mifi.spec import AnySpec, parse_spec, read_text
from mifi.spec.text import MAX_SPEC_BYTES

MAX_BODY_BYTES = MAX_SPEC_BYTES


class BodyLimit:
    """Middleware that stops reading a body at the limit. Starlette's own does not state it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            _check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            _check(received)
            return message

        return await self.app(scope, receive_within_limit, send)


def _check(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES // 1024} KiB.")


async def _body(request: Request) -> bytes:
    return await request.body()


def _spec(body: Annotated[bytes, Depends(_body)]) -> AnySpec:
    return parse_spec(read_text(body))


SpecBody = Annotated[AnySpec, Depends(_spec)]
