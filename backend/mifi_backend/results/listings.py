"""What the address of a page with a table says."""

from pydantic import BaseModel, Field, FiniteFloat

from mifi.analysis import CellKey
from mifi.sector.conditions import Conditions
from mifi_backend.results.models import Run, RunHeading
from mifi_backend.store.tables import State


class Listing(BaseModel):
    """A sorted table's place in the address."""

    descending: bool = False
    page: int = Field(1, ge=1)


class ReplayListing(Listing):
    """`descending` puts the best first, whichever way the column's numbers run.

    The conditions are checked by the request for the replay, whose refusal the player shows.
    """

    sort: str = "reward"
    run: int | None = None
    scenario: int | None = Field(None, ge=0)
    beside: str = ""
    simulator: str = ""
    shield: bool = False
    density_factor: FiniteFloat | None = None
    separation_nm: FiniteFloat | None = None
    wind_kt: FiniteFloat | None = None
    wind_from_deg: FiniteFloat | None = None

    @property
    def conditions(self) -> dict[str, float]:
        return self.model_dump(include=set(Conditions.model_fields), exclude_none=True)


class RunListing(Listing):
    sort: str = "id"
    """One of the kind's `run_orders`, or a metric of the task."""
    algorithm: list[str] = []
    lofi_percent: list[float] = []
    variant: list[str] = []
    state: State | None = None

    def shows(self, run: RunHeading) -> bool:
        in_cells = not isinstance(run, Run) or CellKey.of(
            run.algorithm, run.lofi_percent, run.variant
        ).among(self.algorithm, self.lofi_percent, self.variant)
        return in_cells and self.state in (None, run.state)
