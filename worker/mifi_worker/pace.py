"""How far a cohort has come and how fast it goes, in steps that are really simulated."""

from collections import defaultdict, deque
from collections.abc import Iterable

from mifi.spec import AnySpec, HierarchySpec
from mifi_backend.store.tables import Run

_RECENT_MARKS = 10


def steps_done(spec: AnySpec, runs: Iterable[Run]) -> int:
    """Of `job_steps`. The runs of one seed share their steps before the switch."""
    if isinstance(spec, HierarchySpec):
        return sum(run.episodes for run in runs) * spec.population
    trunks: dict[int, int] = defaultdict(int)
    branches = 0
    for run in runs:
        rounds = run.episodes // spec.n_envs
        before_switch = min(rounds, spec.lofi_rounds(run.lofi_percent))
        trunks[run.seed] = max(trunks[run.seed], before_switch)
        branches += rounds - before_switch
    return (sum(trunks.values()) + branches) * spec.round_steps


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
