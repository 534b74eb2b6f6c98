"""What the API and a worker both know of a stress test."""

from mifi.analysis.stress import Point, Sweep, points
from mifi.core.fields import SpecModel
from mifi.spec import StudySpec, Task


class StressPlan(SpecModel):
    """A request with nothing left open, as its job stores it."""

    run_id: int
    variant: str
    sweeps: dict[Sweep, list[float]]
    """Each in rising order, and with the value that the policy trained at."""
    scenarios: int

    def task(self, spec: StudySpec) -> Task:
        return Task.of(spec.variant(self.variant).task)

    def points(self, spec: StudySpec) -> list[Point]:
        return points(self.task(spec), self.sweeps)
