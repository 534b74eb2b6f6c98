"""How far a cohort has come and how fast it goes, in steps that are really simulated."""

from collections import deque

_RECENT_MARKS = 10


class Pace:
    """Measured from the first mark, which leaves start-up out."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._recent: deque[tuple[float, int]] = deque(maxlen=_RECENT_MARKS)

    def mark(self, seconds: float, steps: int) -> None:
        self._first = self._first or (seconds, steps)
        self._recent.append((seconds, steps))

    @property
    def overall(self) -> float | None:
        return self._since(self._first) if self._first else None

    @property
    def recent(self) -> float | None:
        return self._since(self._recent[0]) if self._recent else None

    def _since(self, start: tuple[float, int]) -> float | None:
        seconds, steps = self._recent[-1]
        return (steps - start[1]) / (seconds - start[0]) if seconds > start[0] else None
