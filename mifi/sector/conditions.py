"""Who and what a flight can be tested against. Nothing here needs a simulator."""

from math import cos, floor, radians, sin

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mifi.core.errors import explain, refuse
from mifi.core.fields import Number, SpecModel
from mifi.core.streams import Stream
from mifi.sector.aircraft import KNOT_MPS
from mifi.sector.task import Task

_Floats = NDArray[np.float64]


class Wind(BaseModel):
    """The same everywhere."""

    model_config = ConfigDict(frozen=True)

    speed_kt: float
    from_deg: float

    @property
    def velocity_mps(self) -> tuple[float, float]:
        """East and north."""
        speed_mps, from_rad = self.speed_kt * KNOT_MPS, radians(self.from_deg)
        return -speed_mps * sin(from_rad), -speed_mps * cos(from_rad)

    def heading_deg(self, track_deg: _Floats, airspeed_mps: _Floats) -> _Floats:
        """Where the nose points to hold a track."""
        from_right_mps = self.speed_kt * KNOT_MPS * np.sin(np.radians(self.from_deg - track_deg))
        return (track_deg + np.degrees(np.arcsin(from_right_mps / airspeed_mps))) % 360


class Conditions(SpecModel):
    """How a stress test differs from the task that a policy was trained on."""

    density_factor: Number = Field(1, ge=0.1, le=10)
    """Multiplies the task's traffic density and its spread."""
    separation_nm: Number | None = Field(None, gt=0, le=20)
    """Replaces the task's separation minimum."""
    wind_kt: Number = Field(0, ge=0, le=150)
    """Wind speed. The limit is below the lowest airspeed of any task."""
    wind_from_deg: Number = Field(270, ge=0, le=360)
    """The direction that the wind comes from."""

    @property
    def wind(self) -> Wind | None:
        return Wind(speed_kt=self.wind_kt, from_deg=self.wind_from_deg) if self.wind_kt else None

    def apply(self, task: Task) -> Task:
        """The task under these conditions, but for the wind itself."""
        if given := task.scenario_set(Stream.EVALUATION):
            reason = f"cannot change the scenario set {given.name}"
            if self.density_factor != 1:
                raise refuse("density_factor", f"{reason}, which has its own traffic")
            if self.wind_kt:
                raise refuse("wind_kt", f"{reason}, which is flown in still air")
        if task.observed_aircraft == "all":  # a policy's input must keep its size
            places = task.observation_form.places
            task = task.model_copy(update={"observed_aircraft": places, "masked": True})
        denser = _changed(
            task,
            "density_factor",
            density_per_nm2=task.density_per_nm2 * self.density_factor,
            density_std_per_nm2=task.density_std_per_nm2 * self.density_factor,
        )
        # No aircraft may start inside a raised minimum that started outside the task's own.
        separation_nm = self.separation_nm or task.separation_nm
        raised_nm = task.start_clearance_nm / task.separation_nm * separation_nm
        wider = _changed(
            denser,
            "separation_nm",
            separation_nm=separation_nm,
            sight_nm=task.sight_nm and task.sight_nm * (separation_nm / task.separation_nm),
            start_clearance_nm=max(
                task.start_clearance_nm, min(raised_nm, task.widest_clearance_nm)
            ),
        )
        # A tailwind must not carry the ownship past its goal.
        reach_nm = task.range_nm + self.wind_kt * task.episode_hours
        if reach_nm < task.goal_distance_nm:
            return wider
        return _changed(wider, "wind_kt", goal_distance_nm=floor(reach_nm) + 1)


NOMINAL = Conditions()


def _changed(task: Task, cause: str, **figures: float | None) -> Task:
    try:
        changed = Task.model_validate(task.model_dump() | figures)
    except ValidationError as error:
        problem = explain(error, Task).problems[0]
        raise refuse(cause, f"takes the task past a limit: {problem}") from None
    return changed.with_scenarios(*map(task.scenario_set, (Stream.TRAINING, Stream.EVALUATION)))
