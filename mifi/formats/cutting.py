"""The choices in cutting recorded traffic into scenarios."""

from pydantic import Field

from mifi.core.fields import Count, Number, SpecModel
from mifi.core.scenario_sets import MAX_SCENARIOS


class Cutting(SpecModel):
    """How recorded traffic is cut into scenarios. Other files take no notice of it."""

    every_seconds: Count = Field(900, ge=60, le=3600)
    """The recording is cut into windows of this length, and scenarios begin with each."""
    min_flight_level: Count = Field(250, ge=0, le=600)
    """Aircraft below this level are left out."""
    radius_nm: Number = Field(60, ge=5, le=300)
    """A scenario has the aircraft that would come this close to its ownship."""
    merge_levels: bool = False
    """Put the aircraft of all levels at the ownship's, which makes traffic denser than it was."""
    max_scenarios: Count = Field(1000, ge=1, le=MAX_SCENARIOS)
    """If the recording gives more, this many are taken, by a fixed draw."""
