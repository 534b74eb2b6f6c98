"""Bearing with a server or database that is restarting."""

import math
import time

from mifi_client.errors import ApiError, MifiError, UnreachableError

OUTAGE_SECONDS = 120
RETRY_SECONDS = 0.5
_TRY_AGAIN = (502, 503, 504)


class Outage:
    """From the first request that failed, until `OUTAGE_SECONDS` later or an earlier deadline."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline, self._began_at = deadline, time.monotonic()

    def bear(self, error: MifiError) -> None:
        """Pause before the next try, or raise the error if there is to be none."""
        if isinstance(error, ApiError) and error.status not in _TRY_AGAIN:
            raise error
        if (now := time.monotonic()) >= self._deadline:
            raise error
        if now - self._began_at >= OUTAGE_SECONDS:
            text = f"{str(error).rstrip('.')}. It did not come back within {OUTAGE_SECONDS:g} s."
            if isinstance(error, ApiError):
                raise ApiError(text, error.status) from error
            raise UnreachableError(text) from error
        time.sleep(RETRY_SECONDS)
