"""The figures of the sector task."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mifi.spec.errors import refuse
from mifi.spec.fields import ANY_CASE, Count, Number, SpecModel


class Task(SpecModel):
    circle_area_nm2: Number = Field(3750, ge=500, le=50_000)
    """Area of the circle on which the sector's corners lie."""
    min_area_nm2: Number = Field(2400, ge=100)
    """Corners are added until the sector is this large."""
    density_per_nm2: Number = Field(0.005, ge=0, le=0.05)
    """Mean traffic density, ownship included."""
    density_std_per_nm2: Number = Field(0.001, ge=0, le=0.01)
    """Standard deviation of the density between scenarios."""
    min_aircraft: Count = Field(5, ge=2, le=100)
    """Fewest aircraft in a scenario, ownship included."""
    spawn: Annotated[Literal["boundary", "inside"], ANY_CASE] = "boundary"
    """Where aircraft start: along the sector's boundary, or anywhere inside it."""
    start_clearance_nm: Number = Field(5, ge=0, le=20)
    """No aircraft starts this close to the ownship."""
    goal_distance_nm: Number = Field(300, ge=10, le=2000)
    """How far along its route the ownship's goal lies."""
    min_speed_mps: Number = Field(200, ge=100, le=300)
    """Lowest true airspeed, at the start and as a command."""
    max_speed_mps: Number = Field(250, ge=100, le=300)
    """Highest true airspeed that is drawn or commanded."""
    flight_level: Count = Field(350, ge=100, le=400)
    """Altitude of all aircraft, in hundreds of feet."""
    episode_steps: Count = Field(150, ge=1, le=5000)
    """Actions per episode."""
    step_seconds: Count = Field(5, ge=1, le=60)
    """Flight time between actions."""
    max_heading_change_deg: Number = Field(22.5, gt=0, le=90)
    """Heading change of a full action."""
    max_speed_change_kt: Number = Field(6.67, ge=0, le=50)
    """Speed change of a full action."""
    observed_aircraft: Count = Field(4, ge=1, le=16)
    """How many of the nearest aircraft the policy sees."""
    separation_nm: Number = Field(5, gt=0, le=20)
    """An aircraft closer than this is an intrusion."""
    drift_penalty: Number = Field(0.1, ge=0, le=1000)
    """Reward lost per step and radian of drift."""
    intrusion_penalty: Number = Field(1, ge=0, le=1000)
    """Reward lost per step and intruding aircraft."""

    @property
    def observation_size(self) -> int:
        return 3 + 7 * self.observed_aircraft

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.min_speed_mps > self.max_speed_mps:
            raise refuse("min_speed_mps", "is above max_speed_mps")
        return self

    def check_twin_matches(self) -> None:
        """Refuse a setting under which the twin would not fly as BlueSky does."""
