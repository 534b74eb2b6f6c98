"""Requests that either succeed or raise one of the client's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from mifi_client.errors import ApiError, Problem, UnreachableError
from mifi_client.tokens import LOOPBACK, Token

_TIMEOUT = httpx.Timeout(60, connect=5)


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url.rstrip("/").removesuffix("/api")
        self._http = httpx.Client(
            base_url=f"{self.url}/api",
            auth=Token(token),
            timeout=_TIMEOUT,
            # A proxy named in the environment would be handed the token for a local server.
            trust_env=httpx.URL(url).host not in LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, content: bytes | None = None, **more: Any) -> Any:
        with self.open(method, path, content, **more) as response:
            return response.json() if response.read() else None

    @contextmanager
    def open(
        self, method: str, path: str, content: bytes | None = None, **more: Any
    ) -> Iterator[httpx.Response]:
        """`more` goes to httpx."""
        try:
            with self._http.stream(method, path, content=content, **more) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            raise UnreachableError(f"No answer from MiFi Lab at {self.url}: {error}") from error


def _refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    response.read()
    if status == httpx.codes.UNAUTHORIZED:
        advice = "Pass `token` or set MIFI_TOKEN to what `mifi token` prints on its machine."
        return ApiError(f"The server wants its token. {advice}", status)
    try:
        body = response.json()
        problems = [Problem(each["field"], each["message"]) for each in body.get("problems", ())]
        return ApiError(body["detail"], status, problems)
    except (ValueError, KeyError, AttributeError):  # a proxy's answer
        return ApiError(f"{response.url} gave {status} {response.reason_phrase}.", status)
