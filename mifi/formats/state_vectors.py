"""OpenSky's state vectors, from CSV or Parquet, in pieces of bounded size.

The columns and their units are those of OpenSky's `state_vectors_data4` table and its weekly
samples, or those of its REST API: seconds since 1970, degrees, metres, and metres a second.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from mifi.formats.delimited import MAX_LINE_CHARACTERS, Layout, find_header, fold_name
from mifi.formats.numerals import Column
from mifi.formats.sources import FormatError, SourceFile

MAX_ROWS = 50_000_000
"""Of one file."""
MAX_UNREADABLE_ROWS = 1000
_PIECE_CHARACTERS = 2**23
_PIECE_ROWS = 2**16

_OF_HISTORY = {
    "time": "time",
    "icao24": "icao24",
    "latitude_deg": "lat",
    "longitude_deg": "lon",
    "speed_mps": "velocity",
    "track_deg": "heading",
    "altitude_m": "baroaltitude",
    "climb_mps": "vertrate",
    "callsign": "callsign",
    "on_ground": "onground",
    "position_time": "lastposupdate",
}
_OF_REST = _OF_HISTORY | {
    "latitude_deg": "latitude",
    "longitude_deg": "longitude",
    "track_deg": "true_track",
    "altitude_m": "baro_altitude",
    "climb_mps": "vertical_rate",
    "position_time": "time_position",
}
_OPTIONAL = ("climb_mps", "callsign", "on_ground", "position_time")
_NAMINGS: dict[Layout, Mapping[str, str]] = {
    tuple(Column(name, optional=field in _OPTIONAL) for field, name in naming.items()): naming
    for naming in (_OF_HISTORY, _OF_REST, _OF_REST | {"time": "time_position"})
}
_LACKS_COLUMNS = "lacks the columns of OpenSky's state vectors, which are " + ", ".join(
    name for field, name in _OF_HISTORY.items() if field not in _OPTIONAL
)
_TEXTS = ("icao24", "callsign")
_TIMES = ("time", "position_time")
_MISSING = ["", "nan", "NaN", "NaT", "NULL", "null", "None", "NA", "N/A", "#N/A", "<NA>"]
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a file."""

    states: pd.DataFrame
    """By line, or in Parquet by row, counted from 1. A missing number is NaN."""
    unreadable: Mapping[int, str]
    """The other lines, each with the reason."""


def is_parquet(file: SourceFile) -> bool:
    """Say whether the file's name is that of Parquet, which has rows and no lines."""
    return file.name.lower().endswith((".parquet", ".pq"))


def read_states(file: SourceFile) -> Iterator[Piece]:
    """Raises `FormatError` for a file that is no such table, or is beyond the limits."""
    unreadable = 0
    try:
        for piece in _of_parquet(file) if is_parquet(file) else _of_csv(file):
            if (unreadable := unreadable + len(piece.unreadable)) > MAX_UNREADABLE_ROWS:
                line, reason = min(piece.unreadable.items())
                cause = f"{reason}, and over {MAX_UNREADABLE_ROWS:,} rows cannot be read"
                raise FormatError(file.name, cause, line)
            yield piece
    except (pa.ArrowException, OSError) as error:
        raise FormatError(file.name, f"cannot be read as a table: {error!s:.200}") from None


def _of_parquet(file: SourceFile) -> Iterator[Piece]:
    with file.open() as opened:
        table, row = pyarrow.parquet.ParquetFile(opened, pre_buffer=False), 1
        _check_length(file, table.metadata.num_rows)
        names = {fold_name(name): name for name in table.schema_arrow.names}
        for layout, naming in _NAMINGS.items():
            if all(column.optional or fold_name(column.name) in names for column in layout):
                found = {f: names[n] for f in naming if (n := fold_name(naming[f])) in names}
                break
        else:
            raise FormatError(file.name, _LACKS_COLUMNS)
        for rows in table.iter_batches(_PIECE_ROWS, columns={*found.values()}, use_threads=False):
            columns = {field: rows[name] for field, name in found.items()}
            yield _piece(columns, naming, np.arange(row, row := row + len(rows)), {})


def _of_csv(file: SourceFile) -> Iterator[Piece]:
    if (header := find_header(file, list(_NAMINGS))) is None:
        raise FormatError(file.name, _LACKS_COLUMNS)
    naming, delimiter = _NAMINGS[header.layout], header.delimiter
    width = len(next(csv.reader(header.text.split("\n")[header.line - 1 :], delimiter=delimiter)))
    places = {
        field: str(header.names.index(fold_name(name)))
        for field, name in naming.items()
        if fold_name(name) in header.names
    }
    with file.open() as raw, io.TextIOWrapper(raw, "utf-8", errors="replace") as text:
        text.read(len(header.text))
        first = header.line + 1
        while some := text.read(_PIECE_CHARACTERS) + text.readline(MAX_LINE_CHARACTERS):
            count = some.count("\n") + (not some.endswith("\n"))
            rows, uneven = _parse(some, delimiter, width, [*{*places.values()}])
            if len(rows) + len(uneven) != count:
                raise FormatError(file.name, "has a misplaced quotation mark here or below", first)
            lines = np.delete(np.arange(first, first + count), list(uneven))
            unreadable = {first + at: reason for at, reason in uneven.items() if reason}
            columns = {field: rows[place].combine_chunks() for field, place in places.items()}
            if delimiter == ";":  # as where the decimal mark is a comma
                columns = {f: pc.replace_substring(c, ",", ".") for f, c in columns.items()}
            yield _piece(columns, naming, lines, unreadable)
            _check_length(file, (first := first + count) - header.line - 1)


def _parse(
    text: str, delimiter: str, width: int, wanted: list[str]
) -> tuple[pa.Table, dict[int, str]]:
    """The wanted columns as text. Lines of another width are given by place, with a reason."""
    uneven: dict[int, str] = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        reason = f"has {row.actual_columns} values, but the header has {width}"
        uneven[row.number - 1] = reason if row.text.strip(f'{delimiter}" \t') else ""
        return "skip"

    data = text.encode()
    rows = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=note
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted,
            column_types=dict.fromkeys(wanted, pa.string()),
            null_values=_MISSING,
            strings_can_be_null=True,
        ),
    )
    return rows, uneven


def _piece(
    columns: Mapping[str, pa.Array],
    naming: Mapping[str, str],
    lines: NDArray[np.int64],
    unreadable: dict[int, str],
) -> Piece:
    states = pd.DataFrame(index=lines)
    for field, name in naming.items():
        given = columns.get(field, pa.nulls(len(lines), pa.string()))
        if field in _TEXTS:
            states[field] = _trimmed(given).fill_null("").to_pandas().array
            continue
        states[field], bad = _numbers(given, field)
        for at in np.flatnonzero(bad)[: MAX_UNREADABLE_ROWS + 1]:
            kind = "true or false" if field == "on_ground" else "a number"
            reason = f"{name} should be {kind} (got {given[at].as_py()!r:.60})"
            unreadable.setdefault(int(lines[at]), reason)
    is_blank = (states["icao24"] == "") & states["time"].isna()
    return Piece(states[~is_blank & ~states.index.isin(unreadable)], unreadable)


def _numbers(given: pa.Array, field: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, and where one is there but is no number."""
    none = np.zeros(len(given), bool)
    if pa.types.is_timestamp(given.type):
        given = given.cast(pa.timestamp("us", given.type.tz), safe=False).cast(pa.int64())
        return given.to_numpy(zero_copy_only=False) / 1e6, none
    with suppress(pa.ArrowInvalid):
        plain = given.cast(pa.bool_()) if field == "on_ground" else given
        return plain.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), none
    texts = pc.replace_substring(_trimmed(given), "−", "-")
    if field == "on_ground":
        for word, digit in (("true", "1"), ("false", "0")):
            texts = pc.if_else(pc.equal(pc.utf8_lower(texts), word), digit, texts)
    is_number = pc.match_substring_regex(texts, _NUMBER)
    values = pc.if_else(is_number, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if field in _TIMES:
        dates = pc.if_else(is_number, None, texts).to_pandas()
        moments = pd.to_datetime(dates, utc=True, format="ISO8601", errors="coerce")
        seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        values = np.where(np.isnan(values), seconds, values)
    is_missing = pc.is_in(texts.fill_null(""), pa.array(_MISSING)).to_numpy(zero_copy_only=False)
    return values, np.isnan(values) & ~is_missing


def _trimmed(given: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(given.cast(pa.string()))


def _check_length(file: SourceFile, rows: int) -> None:
    if rows > MAX_ROWS:
        raise FormatError(file.name, f"is over the limit of {MAX_ROWS:,} rows")
