"""Scenarios that come from files, in place of those that a task draws.

A set holds them as they were written, and belongs to no task. Each task fits them to itself.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic_core import to_json

MAX_SCENARIOS = 10_000
MAX_SET_BYTES = 50_000_000
"""Of all the scenarios together, as JSON."""
_DIGEST_LENGTH = 16
_NAME = r"\w(?:[\w .+-]{0,98}[\w.+-])?"
_LABEL = re.compile(rf"({_NAME})(?:@([0-9a-f]{{{_DIGEST_LENGTH}}}))?")
_NAME_RULE = "at most 100 letters, digits, spaces and signs of _.+-, with a letter or digit first"


@dataclass(frozen=True)
class WrittenScenario:
    """One scenario, as its file has it."""

    form: Literal["json", "scn", "traffic"]
    value: Any
    """An object of a JSON file, the text of a `.scn` file, or a cut of recorded traffic."""
    source: str = ""
    """Its file, and its place there."""
    marks: tuple[str, ...] = ()
    """Two scenarios overlap if they share a mark, or have the same value."""


class Notice(BaseModel):
    """Says what in a file is left out, or is not flown as written."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    source: str
    text: str
    left_out: bool = False
    """Whether a whole scenario or file is."""

    def __str__(self) -> str:
        return f"{self.source}: {'left out: ' * self.left_out}{self.text}"


class SetReport(BaseModel):
    """What one task makes of a set."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    task: str
    checked: bool
    """False for a plug-in's task, until a worker has asked it."""
    size: int
    """How many scenarios the set holds."""
    flown: list[str]
    """The source of each that the task flies, in the order of an evaluation's episodes."""
    notices: list[Notice]
    """Those of what is left out come first."""
    unlisted: int
    """How many more notices there are, beyond the limit."""


class Fitted(NamedTuple):
    """What a task makes of one written scenario."""

    scenario: Any
    """In whatever form the task's batch takes it."""
    remarks: Sequence[str] = ()
    """Each part that it does not fly as written."""


@dataclass(frozen=True)
class FittedSet:
    """What a task makes of a set. An evaluation's episode i flies `scenarios[i]`."""

    scenarios: Sequence[Any]
    written: Sequence[WrittenScenario]
    """The origin of each."""
    notices: Sequence[Notice]


@dataclass(frozen=True)
class _Content:
    scenarios: tuple[WrittenScenario, ...]
    notices: tuple[Notice, ...]


_CONTENT = TypeAdapter(_Content)


class ScenarioSet:
    """A set as a spec names it: `NAME`, or `NAME@DIGEST` once its content is pinned.

    It holds its scenarios only if it was made from them, or from what they were `packed` to.
    """

    def __init__(self, name: str, digest: str | None = None, packed: bytes | None = None) -> None:
        self.name, self.digest, self.packed = check_set_name(name), digest, packed

    @classmethod
    def of(
        cls, name: str, scenarios: Iterable[WrittenScenario], notices: Iterable[Notice] = ()
    ) -> Self:
        """`notices` are those of reading the files. Raises `ValueError` beyond the limits."""
        content = _Content(tuple(scenarios), tuple(notices))
        if not 0 < len(content.scenarios) <= MAX_SCENARIOS:
            count = len(content.scenarios)
            raise ValueError(f"a set holds 1 to {MAX_SCENARIOS:,} scenarios (got {count:,})")
        if len(text := to_json(content)) > MAX_SET_BYTES:
            raise ValueError(f"the set takes {len(text):,} bytes; the limit is {MAX_SET_BYTES:,}")
        return cls.unpack(name, zlib.compress(text, 1))

    @classmethod
    def unpack(cls, name: str, packed: bytes) -> Self:
        """From another's `packed`. Raises `ValueError` for anything else."""
        scenarios = _unpacked(packed).scenarios
        return cls(name, fingerprint([fingerprint(one.value) for one in scenarios]), packed)

    @classmethod
    def named(cls, label: str) -> Self:
        """The reverse of `str`."""
        if not (found := _LABEL.fullmatch(label.strip())):
            raise ValueError(f"should be the name of a scenario set, which is {_NAME_RULE}")
        return cls(found[1], found[2])

    @property
    def scenarios(self) -> Sequence[WrittenScenario]:
        return _unpacked(self.held()).scenarios

    @property
    def notices(self) -> Sequence[Notice]:
        """What reading its files left out, before any task saw them."""
        return _unpacked(self.held()).notices

    def held(self) -> bytes:
        """`packed`, or a `ValueError` if the set is only named."""
        if self.packed is None:
            raise ValueError(
                f"the scenario set {self} is only named here; without a store, give the set "
                "itself, as mifi.formats.scenario_sets.read_set makes it"
            )
        return self.packed

    def overlap(self, other: "ScenarioSet") -> list[WrittenScenario]:
        """Those of its scenarios that the other has too, in whole or in part."""
        theirs = frozenset().union(*_marks(other.held()))
        own = zip(self.scenarios, _marks(self.held()), strict=True)
        return [one for one, marks in own if marks & theirs]

    def __str__(self) -> str:
        return f"{self.name}@{self.digest}" if self.digest else self.name

    def __repr__(self) -> str:
        return f"ScenarioSet({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScenarioSet) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def check_set_name(name: str) -> str:
    """Return the name stripped, or raise `ValueError`."""
    if not re.fullmatch(_NAME, name.strip()):
        raise ValueError(f"should be {_NAME_RULE}")
    return name.strip()


def fit_each(packed: bytes, fit: Callable[[WrittenScenario], Fitted]) -> FittedSet:
    """A scenario for which `fit` raises `ValueError` is listed, and the rest are kept."""
    scenarios, kept, notices = [], [], []
    for written in _unpacked(packed).scenarios:
        try:
            scenario, remarks = fit(written)
        except ValueError as error:
            notices.append(Notice(source=written.source, text=str(error), left_out=True))
            continue
        scenarios.append(scenario)
        kept.append(written)
        notices += [Notice(source=written.source, text=remark) for remark in remarks]
    return FittedSet(scenarios, kept, notices)


def fingerprint(value: object) -> str:
    """Equal for equal JSON, whatever the order of its keys, and whether 1 is written 1.0."""
    text = json.dumps(json.loads(to_json(value), parse_int=_as_float), sort_keys=True)
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _as_float(digits: str) -> float | int:
    return float(digits) if len(digits) < 16 else int(digits)


@lru_cache(4)
def _unpacked(packed: bytes) -> _Content:
    try:
        return _CONTENT.validate_json(zlib.decompressobj().decompress(packed, MAX_SET_BYTES))
    except (zlib.error, ValueError):
        raise ValueError("the scenario set is damaged") from None


@lru_cache(4)
def _marks(packed: bytes) -> list[frozenset[str]]:
    return [frozenset([fingerprint(one.value), *one.marks]) for one in _unpacked(packed).scenarios]
