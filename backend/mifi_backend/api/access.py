"""Who may use the API: only this machine's own pages on loopback, the token's holders elsewhere."""

import hmac
import os
import secrets
from dataclasses import dataclass
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mifi_backend.api.errors import error_response, is_page
from mifi_backend.pages import sign_in_page

OPEN_PATHS = ("/api/health", "/api/login")
COOKIE_DAYS = 30
SAFETY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def stored_token(home: Path) -> str:
    """The token made at first start, in a file that only its owner can read."""
    path = home / "token"
    if not path.exists() or not path.read_text().strip():
        home.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(32))
    return path.read_text().strip()


@dataclass(frozen=True, repr=False)
class Access:
    loopback: bool
    token: str | None

    @property
    def cookie_name(self) -> str:
        """Browsers share a host's cookies between its ports, so each token has its own name."""
        return f"mifi_{self._derive('name')[:8]}"

    def accepts(self, token: str) -> bool:
        return self.token is None or _same(token, self.token)

    def admits(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return self.accepts(bearer.strip() if scheme.lower() == "bearer" else "") or _same(
            request.cookies.get(self.cookie_name, ""), self._derive("session")
        )

    def sign_in(self, request: Request, response: Response) -> None:
        if self.token is not None:
            response.set_cookie(
                self.cookie_name,
                self._derive("session"),
                max_age=COOKIE_DAYS * 86_400,
                httponly=True,
                samesite="lax",
                secure=request.scope["scheme"] == "https",
            )

    def _derive(self, purpose: str) -> str:
        return hmac.new((self.token or "").encode(), purpose.encode(), sha256).hexdigest()


class Guard:
    """Middleware that turns away whatever `access` does not admit, before any route sees it."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        answer = self._refusal(Request(scope)) or self.app
        return await answer(scope, receive, send_safely)

    def _refusal(self, request: Request) -> Response | None:
        if self.access.loopback and not is_loopback(_host_name(request)):
            return error_response(403, "This server answers only to localhost and 127.0.0.1.")
        if _is_from_another_site(request):
            return error_response(403, "Requests from other sites are refused.")
        path = request.scope["path"]
        if path in OPEN_PATHS or path.startswith("/static/") or self.access.admits(request):
            return None
        if is_page(request):
            return sign_in_page(request)
        return error_response(401, "Send the token as `Authorization: Bearer TOKEN`, or sign in.")


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _host_name(request: Request) -> str:
    host = request.headers.get("host", "")
    name, _, port = host.rpartition(":")
    return name if port.isdigit() else host


def _is_from_another_site(request: Request) -> bool:
    """Following a link here is fine. No page can forge `Sec-Fetch-*`, and proxies pass it on."""
    headers = request.headers
    site = headers.get("sec-fetch-site")
    if site == "same-origin":
        return False
    if origin := headers.get("origin"):
        return origin.partition("://")[2].lower() != headers.get("host", "").lower()
    return site in ("cross-site", "same-site") and headers.get("sec-fetch-mode") != "navigate"
