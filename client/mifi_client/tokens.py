"""Which token a request carries."""

import os
import socket
from collections.abc import Generator
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from platformdirs import user_data_path

LOOPBACK = {"127.0.0.1": ["127.0.0.1"], "::1": ["::1"], "localhost": ["127.0.0.1", "::1"]}
"""The addresses for which each name of this machine stands."""


class Token(httpx.Auth):
    """The token that was given. Failing that, the home's, but only for a server of that home.

    Any other port of this machine may be another user's, or a tunnel to another host.
    """

    def __init__(self, given: str | None) -> None:
        self._given = (given or os.environ.get("MIFI_TOKEN", "")).strip()
        home = os.environ.get("MIFI_HOME") or user_data_path("mifi-lab", appauthor=False)
        self._home = Path(home).expanduser().resolve()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        token = self._given
        if not token and (address := self._own_address(request.url)):
            # `localhost` has two addresses, and the same port of the other may be anyone's.
            request.url = request.url.copy_with(host=address)
            path = self._home / "token"
            token = path.read_text().strip() if path.exists() else ""
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        yield request

    def _own_address(self, url: httpx.URL) -> str | None:
        port = url.port or {"http": 80}.get(url.scheme)
        for address in LOOPBACK.get(url.host, ()):
            # A server holds this lock for as long as it listens there.
            if _is_held(self._home / "servers" / f"{socket.gethostname()}-{address}-{port}.lock"):
                return address
        return None


def _is_held(lock: Path) -> bool:
    try:
        if lock.exists():
            with FileLock(lock, timeout=0):
                pass
    except Timeout:
        return True
    except PermissionError:  # the home is another user's
        pass
    return False
