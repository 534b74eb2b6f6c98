"""What each of our processes does before it loads its libraries."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_garbage_less_often() -> None:
    """At Python's default pace, a sixth of start-up goes to scanning modules that never die."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
