"""Tables of numbers as tools write them, and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mifi.formats.numerals import Column, Floats, Numerals, is_number
from mifi.formats.sources import FormatError, SourceFile, remark

MAX_ROWS = 10_000_000
MAX_LINE_CHARACTERS = 16_384
HEADER_WITHIN_LINES = 30
_CHUNK_ROWS = 10_000
_DELIMITERS = ",;\t|"
_BOM = "\ufeff"
_SPREADSHEET_DIGITS = 15

Layout = tuple[Column, ...]
_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Header:
    """The header of a log: where it is, which layout it matches, and how it is delimited."""

    file: SourceFile
    layout: Layout
    line: int
    delimiter: str
    names: list[str]
    text: str
    """The file's text up to the end of the header."""

    @property
    def is_as_written(self) -> bool:
        """No spreadsheet has added a BOM or a title, or changed its delimiter, case or order."""
        start = ",".join(column.name for column in self.layout if not column.optional)
        return re.match(rf"(#\{{.*\n)?{re.escape(start)}\b", self.text) is not None


@dataclass(frozen=True)
class Table:
    """The numbers of a log by column, with the line on which each row stands."""

    header: Header
    columns: dict[str, Floats]
    lines: NDArray[np.int32]
    """The line of the file on which each row stands."""
    cut_off: bool
    """Whether the file's last line was cut off, and so is left out."""

    def error(self, row: int, cause: str) -> FormatError:
        return FormatError(self.header.file.name, cause, int(self.lines[row]))

    def remark(self, row: int, text: str) -> str:
        return remark(self.header.file.name, text, int(self.lines[row]))


def find_header(file: SourceFile, layouts: Sequence[Layout]) -> Header | None:
    """The first line that names the columns of one of these layouts, in any order and case."""
    text = ""
    with _open_lines(file) as lines:
        for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
            text += line
            for delimiter in _DELIMITERS:
                names = [fold_name(cell) for cell in _cells(line.removeprefix(_BOM), delimiter)]
                while names and not names[-1]:
                    names.pop()
                for layout in layouts:
                    if all(column.optional or fold_name(column.name) in names for column in layout):
                        return Header(file, layout, number, delimiter, names, text)
    return None


def read_table(header: Header, notices: list[str]) -> Table:
    """Read the rows below a header. A last line that was cut off is named in `notices`."""
    name, places = header.file.name, _places(header)
    numerals = Numerals(name, header.delimiter)
    parts: dict[Column, list[Floats]] = {column: [np.empty(0)] for column in places}
    lines = [np.empty(0, np.int32)]
    with _open_lines(header.file) as text:
        body = _Body(header, text)
        for rows in body.chunks():
            numbers = [line for line, _ in rows]
            lines.append(np.array(numbers, np.int32))
            for column, place in places.items():
                texts = [cells[place] for _, cells in rows]
                parts[column].append(numerals.read(column, texts, numbers))
    numerals.check()
    if body.dropped:
        notices.append(body.dropped)
    columns = {column.name: np.concatenate(parts.pop(column)) for column in places}
    return Table(header, columns, np.concatenate(lines), body.dropped is not None)


class _Body:
    """The rows under a header, with their line numbers."""

    def __init__(self, header: Header, lines: Iterator[str]) -> None:
        self._header = header
        self._lines = islice(lines, header.line, None)
        self._unended = ""
        self.dropped: str | None = None

    def chunks(self) -> Iterator[list[_Row]]:
        header, width = self._header, len(self._header.names)
        reader = csv.reader(
            self._ended_lines(), delimiter=header.delimiter, skipinitialspace=True, strict=True
        )
        recent: list[_Row] = []
        try:
            while rows := [(header.line + reader.line_num, r) for r in islice(reader, _CHUNK_ROWS)]:
                if reader.line_num > MAX_ROWS:
                    raise FormatError(header.file.name, f"is over the limit of {MAX_ROWS:,} rows")
                rows = [
                    row if len(row[1]) == width else self._fitted(*row)
                    for row in rows
                    if "".join(row[1]).strip()
                ]
                if rows:
                    recent = [*recent[-100:], *rows]
                    yield rows
        except csv.Error as error:
            cause = f"has a misplaced quotation mark, here or earlier ({error})"
            raise FormatError(header.file.name, cause, header.line + reader.line_num) from None
        line, cells = header.line + reader.line_num + 1, _cells(self._unended, header.delimiter)
        if not "".join(cells).strip():
            return
        if why := _why_cut_off(header, cells, [cells for _, cells in recent]):
            dropped = f"dropped the last line, {self._unended!r:.100}, which {why}"
            self.dropped = remark(header.file.name, dropped, line)
        else:
            yield [self._fitted(line, cells)]

    def _ended_lines(self) -> Iterator[str]:
        for number, line in enumerate(self._lines, self._header.line + 1):
            if line[-1] == "\n":
                yield line
            elif len(line) < MAX_LINE_CHARACTERS:
                self._unended = line
            else:
                cause = f"is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise FormatError(self._header.file.name, cause, number)

    def _fitted(self, line: int, cells: list[str]) -> _Row:
        """Spreadsheets add empty cells to the end of a row, or leave them off."""
        header, width = self._header, len(self._header.names)
        may_be_blank = {fold_name(column.name) for column in header.layout if column.blanks}
        if "".join(cells[width:]).strip() or not may_be_blank.issuperset(
            header.names[len(cells) :]
        ):
            cause = f"has {len(cells)} values, but the header has {width}"
            if len(cells) > width and header.delimiter == ",":
                cause += "; a comma inside a number would do that"
            raise FormatError(header.file.name, cause, line)
        return line, [*cells, *[""] * width][:width]


def _why_cut_off(header: Header, cells: list[str], earlier: list[list[str]]) -> str | None:
    """Of a last line without a line break. A killed job leaves one, and so do some spreadsheets."""
    width = len(header.names)
    if len(cells) != width:
        return "was cut off" if len(cells) < width else None
    last, above = cells[-1].strip(), {row[-1].strip() for row in earlier}
    column = next((c for c, place in _places(header).items() if place == width - 1), None)
    if column is None:
        begun = last not in above and any(value.startswith(last) for value in above)
        return "was cut off" if begun and not is_number(last) else None
    if not is_number(last):
        absent = column.blanks and last.lower() in ("", "nan", "none")
        return None if absent or last.lower() == column.word else "was cut off"
    if not header.is_as_written:
        return None
    digits = len(re.sub(r"\D", "", last).lstrip("0"))
    if digits >= _SPREADSHEET_DIGITS or (above and _length(last) >= max(map(_length, above))):
        return None
    return "may have been cut off in its last number. If it is whole, end it with a line break"


def _length(number: str) -> tuple[int, int]:
    """Count a number's decimals, or its digits if it has no decimals."""
    whole, *decimals = re.split(r"[.,]", number.lstrip("+-"))
    return (1, len(decimals[0])) if decimals else (0, len(whole))


def _places(header: Header) -> dict[Column, int]:
    present = [column for column in header.layout if fold_name(column.name) in header.names]
    for column in present:
        if header.names.count(fold_name(column.name)) > 1:
            raise FormatError(header.file.name, f"has two columns {column.name}", header.line)
    return {column: header.names.index(fold_name(column.name)) for column in present}


@contextmanager
def _open_lines(file: SourceFile) -> Iterator[Iterator[str]]:
    with file.open() as raw, io.TextIOWrapper(raw, "utf-8", errors="replace") as text:
        yield iter(partial(text.readline, MAX_LINE_CHARACTERS), "")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def fold_name(name: str) -> str:
    """Give a column's name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).lower()
