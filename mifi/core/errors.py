"""Refusals that name the field at fault."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

_Model = TypeVar("_Model", bound=BaseModel)

_PLAINLY = {
    "missing": "is missing",
    "too_short": "should have {min_length:,} or more values",
    "too_long": "should have at most {max_length:,} values",
    "string_too_short": "should have {min_length:,} or more characters",
    "string_too_long": "should have at most {max_length:,} characters",
    "string_type": "should be text",
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "should be a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "should be a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "should be true or false"),
    **dict.fromkeys(["list_type", "tuple_type"], "should be a list, as in [1, 2]"),
    **dict.fromkeys(
        ["dict_type", "model_type", "model_attributes_type"], "should be keys with values"
    ),
}
"""By pydantic's type of error, for those whose own message speaks of Python or of validation."""
_JSON_TAGS = {"dict", "list", "float"}
"""Within a `JsonValue`, pydantic's path has the type of each value after its key."""
_SLIP = 0.75
"""How alike two keys must be for one to be taken for a misspelling of the other."""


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


@contextmanager
def refusing(field: str) -> Iterator[None]:
    """Take a `ValueError` for a refusal of `field`."""
    try:
        yield
    except ValueError as error:
        raise refuse(field, str(error)) from None


def validated(
    model: type[_Model], given: object, *, context: object = None, under: str = ""
) -> _Model:
    """Read `given` as a `model`, or raise `SpecError`. `under` is its path in the whole."""
    try:
        return model.model_validate(given, context=context)
    except ValidationError as error:
        raise explain(error, model).under(under) from None


def explain(error: ValidationError, model: type[BaseModel]) -> SpecError:
    """Turn pydantic's error about `model` into problems that a user can read."""
    return SpecError(*(problem for item in error.errors() for problem in _problems(item, model)))


def plain_message(item: Mapping[str, Any]) -> str:
    """Say what one of pydantic's errors means, without the value that was given."""
    context = item.get("ctx", {})
    if item["type"] == "too_short" and context["min_length"] == 1:
        return "needs at least one value"
    if item["type"] == "string_too_short" and context["min_length"] == 1:
        return "should not be empty"
    if item["type"] in _PLAINLY:
        return _PLAINLY[item["type"]].format_map(context)
    return str(item["msg"].removeprefix("Value error, ").removeprefix("Input "))


def _problems(item: ErrorDetails, model: type[BaseModel]) -> list[Problem]:
    path = [part for part in item["loc"] if isinstance(part, str)]
    cause = item.get("ctx", {}).get("error")
    if isinstance(cause, SpecError):
        return list(cause.under(".".join(path)).problems)
    if item["type"] == "extra_forbidden":
        message = _unknown_key(path, model)
    else:
        path = [part for part in path if part not in _JSON_TAGS]
        message = plain_message(item)
        if isinstance(item["input"], str | int | float):
            message += f" (got {item['input']!r:.60})"
    return [Problem(".".join(path), message)]


def _unknown_key(path: list[str], root: type[BaseModel]) -> str:
    """A key that means something is pointed to its place, before any guess by its spelling."""
    (*above, key), model = path, root
    for name in above:
        field = model.model_fields.get(name)
        model = next(iter(_models_within(field and field.annotation)), model)
    known = list(model.model_fields)
    if advice := getattr(model, "foreign_keys", {}).get(key):
        return str(advice)
    if place := min(_places_of(key, model, frozenset()), key=len, default=None):
        return f"belongs under {place[0]}, as in {'.'.join(place)}"
    if model is not root and key in root.model_fields and key != "name":
        return f"belongs at the top level, and not under {above[0]}"
    if close := get_close_matches(key[:100], known, n=1, cutoff=_SLIP):
        return f"unknown key; did you mean {close[0]}?"
    return f"unknown key; the keys here are {', '.join(known)}"


def _places_of(key: str, model: type[BaseModel], passed: frozenset[type]) -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        if name == key:
            yield [name]
        for inner in _models_within(field.annotation):
            if inner not in passed:
                yield from ([name, *place] for place in _places_of(key, inner, passed | {model}))


def _models_within(annotation: object) -> list[type[BaseModel]]:
    """A field may hold its model in a list, or beside None."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for inner in get_args(annotation) for model in _models_within(inner)]
