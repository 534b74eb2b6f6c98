"""Running the API under uvicorn."""

import gc
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import cast
from urllib.parse import urlencode

import uvicorn
from filelock import FileLock

from mifi_backend import logs
from mifi_backend.app import create_app
from mifi_backend.privacy import make_home
from mifi_backend.settings import Settings
from mifi_backend.tokens import chosen_token
from mifi_backend.web import errors
from mifi_backend.web.assets import prepare_assets
from mifi_backend.web.connections import ACCEPTED_AT_ONCE, Connection, drop_silent

SHUTDOWN_SECONDS = 3
_BACKLOG = 2048
_THREAD_TURN_SECONDS = 0.0005
"""While one thread builds a figure, the others wait a turn after each query and each send.
Python's 5 ms adds up to seconds when many pages are open."""


class _Server(uvicorn.Server):
    def __init__(self, settings: Settings) -> None:
        self.app = create_app(settings)
        # No access log: a login link's query holds the token.
        config = uvicorn.Config(
            self.app,
            access_log=False,
            log_config=None,
            log_level="warning",
            http=Connection,
            backlog=ACCEPTED_AT_ONCE,
            ws="none",
            # A proxy may be at any address. Whoever forges its headers affects only their own
            # links and cookie, since nothing here depends on a client's address.
            forwarded_allow_ips="*",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():  # asyncio has cut the kernel's queue to its own batch
            listener.listen(_BACKLOG)

    async def on_tick(self, counter: int) -> bool:
        drop_silent(cast(set[Connection], self.server_state.connections))
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for open responses, and an event stream never ends by itself.
        self.app.state.feed.close()
        await super().shutdown(sockets)


def _warm_up() -> None:
    """So that the first visitor waits for neither."""
    prepare_assets()
    import_module("scipy.stats")
    gc.freeze()  # or each full collection would hold up a request to scan all loaded code


def serve(settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGINT or SIGTERM. Raises `OSError` if the address cannot be had."""
    with _listen(host, port) as listener, _announced(settings, listener):
        server = _Server(settings)
        address = _address(listener)
        if chosen_token(settings):  # it may be in use elsewhere, so it stays out of logs
            print(f"MiFi Lab is at {address} (sign in with MIFI_TOKEN)", flush=True)
        else:
            query = urlencode({"token": server.app.state.access.token})
            print(f"Sign in at {address}/api/login?{query}", flush=True)
        threading.Thread(target=_warm_up, daemon=True).start()
        logs.quieten("asyncio", "uvicorn.error", "python_multipart.multipart", errors.__name__)
        sys.setswitchinterval(_THREAD_TURN_SECONDS)
        with suppress(KeyboardInterrupt):
            server.run([listener])


@contextmanager
def running(settings: Settings, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve on a thread, and yield the address. Port 0 takes any free one."""
    with _listen(host, port) as listener, _announced(settings, listener):
        server = _Server(settings)
        address = _address(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            thread.join(0.01)
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    # Connections inherit this. Without it, a body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _announced(settings: Settings, listener: socket.socket) -> Iterator[None]:
    """The Python client sends the home's token only to an address whose lock is held."""
    host, port = _reachable_at(listener)
    make_home(settings.home)
    path = settings.home / "servers" / f"{socket.gethostname()}-{host}-{port}.lock"
    with FileLock(path):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _reachable_at(listener: socket.socket) -> tuple[str, int]:
    host, port = listener.getsockname()[:2]
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port


def _address(listener: socket.socket) -> str:
    host, port = _reachable_at(listener)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
