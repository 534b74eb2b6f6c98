"""What has an id on a server, and what of that can be waited for."""

import math
import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from mifi_client.connection import Connection
from mifi_client.errors import ApiError, UnreachableError
from mifi_client.outages import Outage
from mifi_client.values import Json

POLL_SECONDS = 0.5


class Resource:
    """Each method asks the server afresh."""

    _collection: ClassVar[str]

    def __init__(self, connection: Connection, id_: int) -> None:
        self.id = id_
        self._connection = connection
        self._path = f"/{self._collection}/{id_}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._connection.url}{self._path}>"

    def details(self) -> Json:
        """All that the API says of it."""
        return dict(self._ask("GET"))

    def _ask(self, method: str, tail: str = "", /, body: object = None, **options: Any) -> Any:
        return self._connection.json(method, self._path + tail, body, options=options)


class Work(Resource, ABC):
    """What workers carry out."""

    def wait(self, timeout: float | None = None) -> Self:
        """Until it has finished. After `timeout` seconds, raises `TimeoutError`; it goes on."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (details := self._details_once_reachable(deadline))["state"] != "finished":
            if details["state"] not in ("queued", "running"):
                raise self._stopped(details)
            if (left := deadline - time.monotonic()) <= 0:
                reason = details["waiting_reason"] or details.get("warning") or ""
                standing = f"{self._standing(details)} after {timeout:g} s."
                raise TimeoutError(f"{standing} {reason}".strip())
            time.sleep(min(POLL_SECONDS, left))
        return self

    @abstractmethod
    def _stopped(self, details: Json) -> Exception:
        """For work that will not finish by itself."""

    @abstractmethod
    def _standing(self, details: Json) -> str:
        """How far it has come, as the start of a sentence."""

    def _details_once_reachable(self, deadline: float) -> Json:
        outage = Outage(deadline)
        while True:
            try:
                return self.details()
            except (ApiError, UnreachableError) as error:
                outage.bear(error)
