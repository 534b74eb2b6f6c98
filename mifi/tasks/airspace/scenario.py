"""One scenario, with the fields of the BlueSky-Gym competition's. Importing this needs no Numba.

`Scenario.model_validate` reads that JSON form, and `model_dump(mode="json")` writes it.
"""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from mifi.core.fields import Number, SpecModel, check_distinct, check_name
from mifi.sector.aircraft import MAX_CALIBRATED_MPS, MIN_CALIBRATED_MPS

MAX_AIRCRAFT = 100
MAX_AREAS = 20
MAX_CORNERS = 400
"""Of the sector and the areas together. The cost of finding routes grows with its cube."""
MAX_LATITUDE_DEG = 80
"""An aircraft flies under 5° in an episode, so none comes near a pole."""

Point = tuple[
    Annotated[Number, Field(ge=-MAX_LATITUDE_DEG, le=MAX_LATITUDE_DEG)],
    Annotated[Number, Field(ge=-180, le=180)],
]
"""Latitude and longitude, in degrees."""


def _check_polygon(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    if len(set(corners)) < 3:
        raise ValueError("should have at least three different corners")
    return corners


Polygon = Annotated[tuple[Point, ...], AfterValidator(_check_polygon)]
"""Corners in either order. It may be concave, and its first corner need not be repeated."""


class Area(SpecModel):
    """A place that no aircraft should enter."""

    vertices: Polygon
    kind: str = Field("restricted", max_length=100)
    """A label, such as `weather`. All kinds are scored alike."""


class Flight(SpecModel):
    """An A320 at 350 m, from the episode's start until it is within 5 km of its goal."""

    ac_id: Annotated[str, Field(max_length=100), AfterValidator(check_name)]
    """Its callsign."""
    start: Point
    goal: Point
    heading: Number = Field(ge=-360, le=360)
    """In degrees, clockwise from north."""
    speed: Number = Field(ge=MIN_CALIBRATED_MPS, le=MAX_CALIBRATED_MPS)
    """Calibrated airspeed, in m/s."""


class Scenario(SpecModel):
    """A sector, its restricted areas, and its flights."""

    center: Point
    """Where pictures are centred. It changes no score."""
    sector: Polygon
    obstacles: tuple[Area, ...] = Field((), max_length=MAX_AREAS)
    agents: tuple[Flight, ...] = Field(min_length=1, max_length=MAX_AIRCRAFT)
    intruder_routes: tuple[Any, ...] = ()
    """Always empty: only the competition's single-agent track has scripted traffic."""

    @property
    def callsigns(self) -> list[str]:
        return [flight.ac_id for flight in self.agents]

    @property
    def polygons(self) -> list[Polygon]:
        """The sector, and then the areas."""
        return [self.sector, *(area.vertices for area in self.obstacles)]

    @field_validator("intruder_routes")
    @classmethod
    def _refuse_intruders(cls, routes: tuple[Any, ...]) -> tuple[Any, ...]:
        if routes:
            raise ValueError("should be empty, since the policy flies every aircraft")
        return routes

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        check_distinct(self.callsigns)
        corners = [corner for polygon in self.polygons for corner in polygon]
        if len(corners) > MAX_CORNERS:
            raise ValueError(f"has {len(corners)} corners in all; the limit is {MAX_CORNERS}")
        ends = [point for flight in self.agents for point in (flight.start, flight.goal)]
        longitudes = [longitude for _, longitude in corners + ends]
        if max(longitudes) - min(longitudes) > 180:
            raise ValueError("should not cross the 180th meridian")
        return self


def callsign(number: int) -> str:
    """Of a drawn scenario's flight, counted from 0. The competition's tenth is KL0010."""
    return f"KL00{number + 1}"
