"""Refusals that name the field at fault."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a spec, and the field that it is about."""

    field: str
    """Dotted path, such as `hyperparameters.SAC.batch_size`; empty for the spec as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class SpecError(ValueError):
    """A spec is refused. It holds each problem that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems

    def __reduce__(self) -> tuple[type["SpecError"], tuple[Problem, ...]]:
        return type(self), self.problems

    def under(self, path: str) -> "SpecError":
        """The same problems, as those of the part at `path`."""
        fields = (".".join(filter(None, [path, problem.field])) for problem in self.problems)
        return SpecError(*map(Problem, fields, (problem.message for problem in self.problems)))


def refuse(field: str, message: str) -> SpecError:
    """The error for one field. In a validator, `field` is relative to that model."""
    return SpecError(Problem(field, message))


def explain(error: ValidationError, model: type[BaseModel]) -> SpecError:
    """Turn pydantic's error about `model` into problems that a user can read."""
    return SpecError(*(problem for item in error.errors() for problem in _problems(item, model)))


def _problems(item: ErrorDetails, model: type[BaseModel]) -> list[Problem]:
    path = [part for part in item["loc"] if isinstance(part, str)]
    cause = item.get("ctx", {}).get("error")
    if isinstance(cause, SpecError):
        return list(cause.under(".".join(path)).problems)
    if item["type"] == "extra_forbidden":
        message = _unknown_key(path, model)
    else:
        message = str(cause or item["msg"].removeprefix("Input "))
        if isinstance(item["input"], str | int | float):
            message += f" (got {item['input']!r:.60})"
    return [Problem(".".join(path), message)]


def _unknown_key(path: list[str], model: type[BaseModel]) -> str:
    for name in path[:-1]:
        field = model.model_fields.get(name)
        model = next(iter(_models_within(field and field.annotation)), model)
    known = list(model.model_fields)
    if close := get_close_matches(path[-1][:100], known, n=1):
        return f"unknown key; did you mean {close[0]}?"
    return f"unknown key; the keys here are {', '.join(known)}"


def _models_within(annotation: object) -> list[type[BaseModel]]:
    """A field may hold its model in a list, or beside None."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for inner in get_args(annotation) for model in _models_within(inner)]
