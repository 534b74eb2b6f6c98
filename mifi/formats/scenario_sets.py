"""A scenario set from users' files: JSON, BlueSky's `.scn`, and recorded traffic."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from pydantic_core import from_json

from mifi.core.errors import refuse, refusing
from mifi.core.scenario_sets import (
    MAX_SCENARIOS,
    MAX_SET_BYTES,
    Notice,
    ScenarioSet,
    WrittenScenario,
    check_set_name,
    fingerprint,
)
from mifi.formats import scenario_reader
from mifi.formats.cutting import Cutting
from mifi.formats.sources import FormatError, SourceFile, open_path
from mifi.sector.own_traffic import ScenarioError

MAX_BYTES = 4 * 2**30
"""Of all the files, as they are given."""
_TABLES = (".csv", ".tsv", ".parquet", ".pq")
SUFFIXES = (".json", ".jsonl", ".scn", *_TABLES)
"""Each may be followed by `.gz`."""
_REASONS_SHOWN = 10


def read_set(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    name: str = "unnamed",
    cutting: Cutting | None = None,
) -> ScenarioSet:
    """From files, folders or zips. Raises `SpecError` if they hold no scenario, or too much."""
    with open_paths([paths] if isinstance(paths, str | os.PathLike) else paths) as files:
        return read_files(files, name, cutting)


@contextmanager
def open_paths(paths: Iterable[str | os.PathLike[str]]) -> Iterator[list[SourceFile]]:
    """Give all the files in these files, folders and zips."""
    with ExitStack() as opened:
        sources = [opened.enter_context(open_path(Path(path))) for path in paths]
        yield [file for source in sources for file in source.files]


def read_files(
    files: Sequence[SourceFile], name: str, cutting: Cutting | None = None
) -> ScenarioSet:
    """In the order of their names. A file that cannot be read is listed, and the rest are kept."""
    with refusing("name"):
        check_set_name(name)
    if (size := sum(file.size for file in files)) > MAX_BYTES:
        raise refuse("", f"the files have {size:,} bytes; the limit is {MAX_BYTES // 2**30} GiB")
    reading = _Reading(cutting or Cutting())
    for file in sorted(files, key=lambda file: file.name):
        reading.add(file)
    scenarios, notices = reading.finish()
    if not scenarios:
        reasons = [f"{notice.source}: {notice.text}" for notice in notices[-_REASONS_SHOWN:]]
        raise refuse("", "\n".join(["the files hold no scenario.", *reasons]))
    with refusing(""):
        return ScenarioSet.of(name, scenarios, notices)


class _Reading:
    def __init__(self, cutting: Cutting) -> None:
        self._cutting, self._text_bytes = cutting, 0
        self._scenarios: list[WrittenScenario] = []
        self._notices: list[Notice] = []
        self._recordings: list[Any] = []

    def add(self, file: SourceFile) -> None:
        try:
            self._add(file)
        except (FormatError, ScenarioError) as error:
            cause = str(error).removeprefix(file.name).lstrip(",: ")
            self._notices.append(Notice(source=file.name, text=cause, left_out=True))
        if len(self._scenarios) > MAX_SCENARIOS:
            raise refuse("", f"the files hold over the limit of {MAX_SCENARIOS:,} scenarios")

    def finish(self) -> tuple[list[WrittenScenario], list[Notice]]:
        if not self._recordings:
            return self._scenarios, self._notices
        from mifi.formats.recorded_traffic import cut

        scenarios, notices = cut(self._recordings, self._cutting)
        return self._scenarios + scenarios, self._notices + notices

    def _add(self, file: SourceFile) -> None:
        path = PurePosixPath(file.name.lower().removesuffix(".gz"))
        if path.suffix not in SUFFIXES or path.name.startswith(".") or not file.opener:
            raise FormatError(file.name, "is no .json, .jsonl, .scn, .csv or .parquet file")
        if file.name.lower().endswith(".gz"):
            file = _gunzipped(file)
        if path.suffix in _TABLES:
            from mifi.formats.recorded_traffic import first_states  # pandas is slow to import

            states, notices = first_states(file, self._cutting)
            self._recordings.append(states)
            self._notices += notices
        elif path.suffix == ".scn":
            self._scenarios.append(_of_scn(file.name, self._bytes_of(file)))
        elif path.suffix == ".json":
            self._add_json(file.name, _parsed(file.name, self._bytes_of(file)))
        else:
            self._add_lines(file.name, self._bytes_of(file))

    def _bytes_of(self, file: SourceFile) -> bytes:
        with file.open() as opened:
            data = opened.read(MAX_SET_BYTES + 1 - self._text_bytes)
        self._text_bytes += len(data)
        if self._text_bytes > MAX_SET_BYTES:
            limit = f"{MAX_SET_BYTES // 10**6} MB of JSON and .scn files, unpacked"
            raise refuse("", f"{file.name} takes the set over the limit of {limit}")
        return data

    def _add_json(self, name: str, value: object) -> None:
        if isinstance(value, dict):
            value = value.get("scenarios", [value])
        if not (isinstance(value, list) and value):
            raise FormatError(name, "should hold a list of scenarios, or one")
        for number, entry in enumerate(value[: MAX_SCENARIOS + 1], 1):
            self._add_entry(f"{name}, entry {number}", entry)
        self._check_entries(name, len(value))

    def _add_lines(self, name: str, data: bytes) -> None:
        self._check_entries(name, data.rstrip().count(b"\n") + 1)
        for number, line in enumerate(data.splitlines(), 1):
            source = f"{name}, line {number}"
            try:
                if line.strip():
                    self._add_entry(source, _parsed(source, line))
            except FormatError:
                self._notices.append(Notice(source=source, text="is not JSON", left_out=True))

    def _add_entry(self, source: str, entry: object) -> None:
        if isinstance(entry, dict):
            self._scenarios.append(WrittenScenario("json", entry, source))
        else:
            text = f"should be a JSON object (got {entry!r:.60})"
            self._notices.append(Notice(source=source, text=text, left_out=True))

    def _check_entries(self, name: str, count: int) -> None:
        if count > MAX_SCENARIOS:
            raise refuse("", f"{name} holds {count:,} scenarios; the limit is {MAX_SCENARIOS:,}")


def _parsed(name: str, data: bytes) -> object:
    try:
        return from_json(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise FormatError(name, "is not UTF-8 text") from None
    except ValueError as error:
        raise FormatError(name, f"is not JSON: {error}") from None


def _of_scn(name: str, data: bytes) -> WrittenScenario:
    """Its mark is of its aircraft, so that a comment or another order makes it no other."""
    aircraft = scenario_reader.read_scenario(data).aircraft
    mark = fingerprint(sorted(fingerprint(one.model_dump(exclude={"line"})) for one in aircraft))
    text = data.decode("utf-8-sig", "ignore").replace("\r\n", "\n")
    return WrittenScenario("scn", text, name, (mark,))


def _gunzipped(file: SourceFile) -> SourceFile:
    @contextmanager
    def opener() -> Iterator[IO[bytes]]:
        with file.open() as packed:
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=packed, mode="rb"))
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise FormatError(file.name, f"is not gzip, or is damaged ({error})") from None

    return replace(file, opener=opener)
