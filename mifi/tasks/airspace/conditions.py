"""Other traffic than a study's, for replays and stress tests. Nothing here needs a simulator."""

from pydantic import Field

from mifi.core.fields import Count, SpecModel
from mifi.tasks.airspace.scenario import MAX_AREAS
from mifi.tasks.airspace.task import MAX_DRAWN_AIRCRAFT, AirspaceTask


class Drawn(SpecModel):
    """Scenarios that the task draws, also in a study that is evaluated on a scenario set.

    What is left out is as in the task. A scenario with more aircraft has the same sector and
    areas, and the same flights and then others.
    """

    aircraft: Count | None = Field(None, ge=1, le=MAX_DRAWN_AIRCRAFT)
    areas: Count | None = Field(None, ge=0, le=MAX_AREAS)

    @property
    def key(self) -> str:
        return f"aircraft={self.aircraft},areas={self.areas}"

    def completed(self, task: AirspaceTask) -> "Drawn":
        """With nothing left out."""
        changed = self.apply(task)
        return Drawn(aircraft=changed.aircraft, areas=changed.areas)

    def apply(self, task: AirspaceTask) -> AirspaceTask:
        """The task with these numbers, and without its scenario sets."""
        return task.model_copy(update=self.model_dump(exclude_none=True)).with_scenarios()
