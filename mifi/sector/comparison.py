"""A comparison of two simulators, as it is asked for and served. Nothing here needs either."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from mifi.core.fields import ANY_CASE, Count, SimulatorName, SpecModel
from mifi.sector.task import Task

Manoeuvre = Literal["random", "turn", "speed", "straight"]
MANOEUVRES: dict[Manoeuvre, str] = {
    "random": "A random heading and speed action, drawn again every 10 steps",
    "turn": "Full right until the actions add up to 360°, then straight on",
    "speed": "Full deceleration for half of the episode, then full acceleration",
    "straight": "No action",
}


class ComparisonRequest(SpecModel):
    first: Annotated[SimulatorName, ANY_CASE] = "lofi"
    second: Annotated[SimulatorName, ANY_CASE] = "bluesky"
    task: Task = Task()
    manoeuvre: Annotated[Manoeuvre, ANY_CASE] = "random"
    """The actions that both simulators are given."""
    scenarios: Count = Field(200, ge=1, le=1000)
    """How many validation scenarios give the ownship its start."""
    seed: Count = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _check_twin(self) -> Self:
        if "twin" in (self.first, self.second):
            self.task.check_twin_matches()
        return self


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class ErrorCurve(_Result):
    """The size of an error over the scenarios, at each of the comparison's `seconds`."""

    mean: list[float]
    p95: list[float]


class Track(_Result):
    """The ownship's positions through one flight."""

    x_nm: list[float]
    y_nm: list[float]


class Example(_Result):
    """The scenario with the median position error at the end."""

    scenario: int
    first: Track
    second: Track


class SimulatorErrors(_Result):
    """How far two simulators drift apart over time when they get the same actions."""

    version: Literal[1] = 1
    request: ComparisonRequest
    seconds: list[int]
    """The start, then the end of each step."""
    position_nm: ErrorCurve
    heading_deg: ErrorCurve
    speed_mps: ErrorCurve
    example: Example
