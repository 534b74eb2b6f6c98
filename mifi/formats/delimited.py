"""Tables of numbers as tools write them, and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from mifi.formats.numerals import Column, Floats, Numerals, is_number
from mifi.formats.sources import FormatError, SourceFile, remark

MAX_ROWS = 10_000_000
MAX_LINE_CHARACTERS = 16_384
HEADER_WITHIN_LINES = 30
MAX_FURTHER_COLUMNS = 32
_CHUNK_ROWS = 10_000
_DELIMITERS = ",;\t|"
_BOM = "\ufeff"
_NO_ROW = re.compile(rf'^{_BOM}?("?#\{{.*)?')
"""A BOM, and the first line of a monitor, which a resumed job may write again."""

Layout = tuple[Column, ...]


@dataclass(frozen=True)
class Header:
    """The header of a log: where it is, which layout it matches, and how it is delimited."""

    file: SourceFile
    layout: Layout
    line: int
    """0 for a file that has none, and whose columns are taken in the layout's order."""
    delimiter: str
    titles: list[str]
    """Of the columns, as they are written."""
    text: str
    """The file's text up to the end of the header."""

    @property
    def names(self) -> list[str]:
        return list(map(fold_name, self.titles))

    @property
    def further_titles(self) -> dict[int, str]:
        """Of the columns that its layout does not name, by their places."""
        own = _places(self).values()
        return {at: title for at, title in enumerate(self.titles) if title and at not in own}


@dataclass(frozen=True)
class Table:
    """The numbers of a log by column, with the line on which each row stands."""

    header: Header
    columns: dict[str, Floats]
    lines: NDArray[np.int32]
    """The line of the file on which each row stands."""
    further: dict[str, Floats]
    """The columns of numbers that its layout does not name, by their titles."""

    def error(self, row: int, cause: str) -> FormatError:
        return FormatError(self.header.file.name, cause, int(self.lines[row]))

    def remark(self, row: int, text: str) -> str:
        return remark(self.header.file.name, text, int(self.lines[row]))


def find_header(file: SourceFile, layouts: Sequence[Layout]) -> Header | None:
    """The first line that names the columns of one of these layouts, in any order and case.

    A logger writes its own columns before a user's, so of two layouts the leftmost is the file's.
    """
    for number, text, delimiter, cells in _first_rows(file):
        names, last_places = list(map(fold_name, cells)), {}
        for layout in layouts:
            needed = [fold_name(column.name) for column in layout if not column.optional]
            if set(needed) <= set(names):
                last_places[layout] = max(map(names.index, needed))
        if last_places:
            leftmost = min(last_places, key=last_places.__getitem__)
            return Header(file, leftmost, number, delimiter, cells, text)
    return None


def assume_header(file: SourceFile, layout: Layout) -> Header | None:
    """For a file whose first row is already of numbers. Its further columns have no titles."""
    titles = [column.name for column in layout if not column.optional]
    for number, text, delimiter, cells in _first_rows(file):
        if len(cells) >= len(titles) and all(map(is_number, cells[: len(titles)])):
            above = "".join(text.splitlines(keepends=True)[: number - 1])
            if re.fullmatch(r"(\W*#.*\n|\W)*", above):
                titles += [""] * (len(cells) - len(titles))
                return Header(file, layout, 0, delimiter, titles, above)
    return None


def read_table(header: Header, notices: list[str]) -> Table:
    """Read the rows below a header. What is left out is named in `notices`."""
    name, places = header.file.name, _places(header)
    own = Numerals(name, header.delimiter)
    readers = {place: (column, own) for column, place in places.items()}
    further = list(header.further_titles)
    for place in further[:MAX_FURTHER_COLUMNS]:
        readers[place] = Column(header.titles[place], blanks=True), Numerals(name, header.delimiter)
    if beyond := further[MAX_FURTHER_COLUMNS:]:
        text = f"left out the columns from {header.titles[beyond[0]]:.60} on, which are over the"
        notices.append(remark(name, f"{text} limit of {MAX_FURTHER_COLUMNS} further ones"))
    parts = {place: [np.empty(0)] for place in readers}
    lines = [np.empty(0, np.int32)]
    for numbers, cells in _chunks(header, notices):
        lines.append(np.array(numbers, np.int32))
        for place in list(parts):
            column, numerals = readers[place]
            try:
                parts[place].append(numerals.read(column, [row[place] for row in cells], numbers))
                if numerals is not own:
                    numerals.check()
            except FormatError as error:
                if numerals is own:
                    raise
                notices.append(f"{error}, so that column was left out")
                del parts[place]
    own.check()
    columns = {column.name: np.concatenate(parts.pop(place)) for column, place in places.items()}
    others = {header.titles[place]: np.concatenate(parts.pop(place)) for place in list(parts)}
    return Table(header, columns, np.concatenate(lines), others)


def _first_rows(file: SourceFile) -> Iterator[tuple[int, str, str, list[str]]]:
    """Each line by each delimiter: its number, the text so far, the delimiter and the cells."""
    text = ""
    with _open_lines(file) as lines:
        for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
            text += line
            for delimiter in _DELIMITERS:
                cells = [cell.strip() for cell in _cells(line.removeprefix(_BOM), delimiter)]
                while cells and not cells[-1]:
                    cells.pop()
                yield number, text, delimiter, cells


def _chunks(header: Header, notices: list[str]) -> Iterator[tuple[list[int], list[list[str]]]]:
    """The line numbers and the cells of some rows at a time, each as wide as the header."""
    name, titles, done = header.file.name, header.titles, header.line
    with _open_lines(header.file) as lines:
        body = islice(lines, header.line, None)
        while some := list(islice(body, _CHUNK_ROWS)):
            if done + len(some) > MAX_ROWS + header.line:
                raise FormatError(name, f"is over the limit of {MAX_ROWS:,} rows")
            if len(longest := max(some, key=len)) == MAX_LINE_CHARACTERS:
                cause = f"is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise FormatError(name, cause, done + some.index(longest) + 1)
            if "#{" in (text := "".join(some)) or _BOM in text:
                some = [_NO_ROW.sub("", line) for line in some]
            # A quoted value may go on in lines beyond these.
            reader = csv.reader(
                chain(some, body), delimiter=header.delimiter, skipinitialspace=True, strict=True
            )
            numbers, rows = [], []
            try:
                for cells in reader:
                    # A job that is resumed may write its header again.
                    if "".join(cells).strip() and cells != titles:
                        numbers.append(done + reader.line_num)
                        rows.append(cells)
                    if reader.line_num >= len(some):
                        break
            except csv.Error as error:
                cause = f"has a misplaced quotation mark, here or earlier ({error})"
                raise FormatError(name, cause, done + reader.line_num) from None
            done += reader.line_num
            if numbers[-1:] == [done] and text[-1] != "\n" and _is_cut_off(header, rows[-1]):
                dropped = f"dropped the last line, {some[-1]!r:.100}, which was cut off"
                notices.append(remark(name, dropped, numbers.pop()))
                rows.pop()
            if set(map(len, rows)) != {len(titles)}:
                rows = list(map(partial(_fitted, header, _needed(header)), numbers, rows))
            if rows:
                yield numbers, rows


def _needed(header: Header) -> list[int]:
    return [place for column, place in _places(header).items() if not column.blanks]


def _fitted(header: Header, needed: list[int], line: int, cells: list[str]) -> list[str]:
    """Spreadsheets add empty cells to the end of a row, or leave them off."""
    width = len(header.titles)
    if "".join(cells[width:]).strip() or len(cells) <= max(needed):
        cause = f"has {len(cells)} values, but the header has {width}"
        if len(cells) > width and header.delimiter == ",":
            cause += "; a comma inside a number would do that"
        raise FormatError(header.file.name, cause, line)
    return [*cells, *[""] * width][:width]


def _is_cut_off(header: Header, cells: list[str]) -> bool:
    """Of a last line without a line break: a killed job leaves one, and so do spreadsheets."""
    is_needed = len(cells) - 1 in _needed(header)
    return len(cells) < len(header.titles) or (is_needed and not is_number(cells[-1].strip()))


def _places(header: Header) -> dict[Column, int]:
    """After a monitor's own `t`, `T` is a column of the user's. Any other pair is in doubt."""
    places, names = {}, header.names
    for column in header.layout:
        alike = [at for at, name in enumerate(names) if name == fold_name(column.name)]
        exact = [at for at in alike if header.titles[at] == column.name]
        if len(alike) > 1 and exact != alike[:1]:
            raise FormatError(header.file.name, f"has two columns {column.name}", header.line)
        if alike:
            places[column] = alike[0]
    return places


@contextmanager
def _open_lines(file: SourceFile) -> Iterator[Iterator[str]]:
    with file.open() as raw, io.TextIOWrapper(raw, "utf-8", errors="replace") as text:
        yield iter(partial(text.readline, MAX_LINE_CHARACTERS), "")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def fold_name(name: str) -> str:
    """Give a column's name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).lower()
