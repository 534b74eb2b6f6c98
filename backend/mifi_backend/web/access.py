"""Who may use the API and the pages: whoever has the token, and no other site's page."""

import hmac
from dataclasses import dataclass
from hashlib import sha256

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mifi_backend.web.errors import error_response, is_page
from mifi_backend.web.rendering import sign_in_page

OPEN_PATHS = ("/api/health", "/api/login", "/api/logout")
COOKIE_DAYS = 30
SAFETY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True, repr=False)
class Access:
    token: str

    @property
    def cookie_name(self) -> str:
        """Browsers share a host's cookies between its ports, so each token has its own name."""
        return f"mifi_{self._derive('name')[:8]}"

    @property
    def cookie_value(self) -> str:
        return self._derive("session")

    def accepts(self, token: str) -> bool:
        return _same(token.strip(), self.token)

    def admits(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return (scheme.lower() == "bearer" and self.accepts(bearer)) or _same(
            request.cookies.get(self.cookie_name, ""), self.cookie_value
        )

    def sign_in(self, request: Request, response: Response) -> None:
        response.set_cookie(
            self.cookie_name,
            self.cookie_value,
            max_age=COOKIE_DAYS * 86_400,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )

    def sign_out(self, response: Response) -> None:
        response.delete_cookie(self.cookie_name)

    def _derive(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), sha256).hexdigest()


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
        if _is_from_another_site(request):
            return error_response(403, "Requests from other sites are refused.")
        path = request.scope["path"]
        if path in OPEN_PATHS or path.startswith("/static/") or self.access.admits(request):
            return None
        if is_page(request):
            return sign_in_page(request)
        return error_response(
            401, "Send the token as `Authorization: Bearer TOKEN`. `mifi token` prints it."
        )


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _is_from_another_site(request: Request) -> bool:
    """Following a link here is fine. No page can forge `Sec-Fetch-*`, and proxies pass it on."""
    headers = request.headers
    site = headers.get("sec-fetch-site")
    if site == "same-origin":
        return False
    if origin := headers.get("origin"):
        return origin.partition("://")[2].lower() != headers.get("host", "").lower()
    return site in ("cross-site", "same-site") and headers.get("sec-fetch-mode") != "navigate"
