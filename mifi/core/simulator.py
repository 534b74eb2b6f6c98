"""A simulator, as a spec chooses it."""

import json
from typing import Any

from pydantic import Field, JsonValue, field_validator, model_serializer

from mifi.core.fields import NamedModel
from mifi.core.numerals import with_numbers


class Configured(NamedModel):
    """Something that is made by its name, with parameters."""

    name: str = Field(min_length=1, max_length=200)
    """Letter case matters, here and in the parameters."""
    parameters: dict[str, JsonValue] = Field({})
    """The values that it is made with."""

    @property
    def label(self) -> str:
        """What episodes record, such as `Pendulum-v1(g=4)`. Unlike simulators have unlike ones."""
        given = sorted(self.parameters.items())
        values = ", ".join(f"{name}={json.dumps(value, sort_keys=True)}" for name, value in given)
        return f"{self.name}({values})" if values else self.name

    def __str__(self) -> str:
        return self.label

    def __hash__(self) -> int:
        return hash(self.name)

    @field_validator("parameters", mode="before")
    @classmethod
    def _read_parameters(cls, given: object) -> object:
        return {} if given is None else with_numbers(given)

    @model_serializer
    def _write(self) -> str | dict[str, Any]:
        return {"name": self.name, "parameters": self.parameters} if self.parameters else self.name


class Simulator(Configured):
    """One of the task's simulators. A spec gives just the name of one that has no parameters."""
