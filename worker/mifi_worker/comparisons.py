"""A claimed comparison of two simulators, from its call to the state it ends in."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.jobs.comparisons import update_comparison
from mifi_backend.store import Store
from mifi_backend.store.errors import STORE_DOWN
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.tables import State
from mifi_worker import flight_calls
from mifi_worker.attempt import StopError
from mifi_worker.process import Child, CrashError

_log = logging.getLogger(__name__)


def run_comparison(
    store: Store, claimed: Comparison, child: Child, worker_stopping: Callable[[], bool]
) -> None:
    update, renewed_at = partial(update_comparison, store, claimed), time.monotonic()

    def tend(_: object) -> None:
        nonlocal renewed_at
        if worker_stopping():
            raise StopError
        if time.monotonic() - renewed_at >= store.settings.heartbeat_seconds:
            renewed_at = time.monotonic()
            with suppress(*STORE_DOWN):
                update()

    request = ComparisonRequest.model_validate(claimed.request)
    try:
        result = child.call(tend, flight_calls.compare_simulators, request)
    except StopError:
        update(state=State.QUEUED, attempt=claimed.attempt - 1)
    except CrashError as error:
        _log.warning("Comparison %d crashed: %s\n%s", claimed.id, error, child.take_log())
        update(state=State.FAILED, failure=str(error))
    else:
        update(state=State.FINISHED, result=result)
