"""Long flying, in stored pieces of a few seconds.

Between two pieces a short worker lets go of the job if a replay waits, and a worker that is
killed loses one piece at most.
"""

from collections.abc import Callable
from functools import partial

from sqlalchemy import delete
from sqlmodel import col, select

from mifi_backend.queue.leases import Locked, is_in_the_way
from mifi_backend.store import scenarios
from mifi_backend.store.flight_tables import Piece
from mifi_worker.handlers import flight_calls
from mifi_worker.handlers.flight_calls import Flight, Play
from mifi_worker.runtime.attempt import Attempt, StopError


def fly_in_pieces(
    attempt: Attempt,
    part: str,
    play: Play | Flight,
    count: int,
    progress: tuple[int, int],
    before_each: Callable[[], None] = lambda: None,
) -> bytes:
    """Scenarios 0 to `count` − 1, packed. `progress` is the job's parts: those done, and all."""
    stored = select(Piece.scenarios).filter_by(job_id=attempt.lease.job.id, part=part)
    stored = stored.order_by(col(Piece.first_scenario))
    pieces = attempt.write(lambda locked: list(locked.session.exec(stored)), changing=False)
    size = play.piece_episodes
    for first in range(sum(len(scenarios.unpack(piece)) for piece in pieces), count, size):
        give_way(attempt)
        before_each()
        wanted = range(first, min(first + size, count))
        pieces.append(scenarios.pack(attempt.call(flight_calls.evaluate, play, wanted)))
        share = (progress[0] + wanted.stop / count) / progress[1]
        attempt.write(partial(_store, part, first, pieces[-1], share))
    return scenarios.join(pieces)


def give_way(attempt: Attempt) -> None:
    if attempt.should_stop or attempt.write(is_in_the_way, changing=False):
        raise StopError


def drop_pieces(locked: Locked) -> None:
    """In the transaction that stores what they add up to."""
    locked.session.exec(delete(Piece).where(col(Piece.job_id) == locked.job.id))


def _store(part: str, first: int, packed: bytes, progress: float, locked: Locked) -> None:
    locked.session.merge(
        Piece(job_id=locked.job.id, part=part, first_scenario=first, scenarios=packed)
    )
    locked.job.progress = progress
    locked.forget_crashes()
