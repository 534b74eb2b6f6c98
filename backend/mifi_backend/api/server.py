"""Running the API under uvicorn."""

import gc
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import uvicorn

from mifi_backend.api.app import create_app
from mifi_backend.pages.assets import prepare_assets
from mifi_backend.settings import Settings

SHUTDOWN_SECONDS = 3
_THREAD_TURN_SECONDS = 0.0005
"""While one thread builds a figure, the others wait a turn after each query and each send.
Python's 5 ms adds up to seconds when many pages are open."""


class _Server(uvicorn.Server):
    def __init__(self, settings: Settings, host: str) -> None:
        self.app = create_app(settings, host)
        # No access log: a login link's query holds the token.
        config = uvicorn.Config(
            self.app,
            access_log=False,
            log_config=None,
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for open responses, and an event stream never ends by itself.
        self.app.state.feed.close()
        await super().shutdown(sockets)


def serve(settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGINT or SIGTERM. Raises `OSError` if the address cannot be had."""
    with _listen(host, port) as listener:
        server = _Server(settings, host)
        address = _address(listener)
        token = server.app.state.access.token
        if token is None:
            print(f"MiFi Lab is at {address}", flush=True)
        elif settings.token is None:
            print(f"Sign in at {address}/api/login?{urlencode({'token': token})}", flush=True)
        else:
            print(f"MiFi Lab is at {address} (sign in with MIFI_TOKEN)", flush=True)
        threading.Thread(target=prepare_assets, daemon=True).start()
        sys.setswitchinterval(_THREAD_TURN_SECONDS)
        gc.freeze()  # or each full collection would hold up a request to scan all loaded code
        with suppress(KeyboardInterrupt):
            server.run([listener])


@contextmanager
def running(settings: Settings, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve on a thread, and yield the address. Port 0 takes any free one."""
    with _listen(host, port) as listener:
        server = _Server(settings, host)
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
    listener = socket.create_server((host, port), family=family, backlog=2048)
    # Connections inherit this. Without it, a body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
