"""What each of our processes does to load its libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_garbage_less_often() -> None:
    """At Python's default pace, a sixth of start-up goes to scanning modules that never die."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """No collection scans what the process holds at the end of this, so use it before any work."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
