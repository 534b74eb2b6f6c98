"""The numbers of one table, with a decimal point or a decimal comma, but never by a guess."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mifi.formats.sources import FormatError

Floats = NDArray[np.float64]
MAX_COUNT = 2**31 - 1
MAX_SIZE = 1e30
"""Curves are kept as float32."""

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s]\d{3})+([.,]\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FOREIGN_TO_COUNTS = re.compile(r"[^0-9\n]")
_FOREIGN_TO_NUMBERS = re.compile(r"[^0-9\n.,eE+-]")
_NO_VALUE = re.compile(r"|nan|none|[+-]?inf(inity)?", re.IGNORECASE)
_MARKS = {".": "point", ",": "comma"}
_UNGROUP = "save the file with plain numbers"


@dataclass(frozen=True)
class Column:
    """A column of numbers in a log, and the values that it allows."""

    name: str
    count: bool = False
    """Whole, and not negative."""
    blanks: bool = False
    """A value may be missing or infinite, which reads as NaN, or be true or false."""
    optional: bool = False
    """The table may lack it."""
    word: str | None = None
    """Allowed in place of a number. It reads as infinity."""


def is_number(text: str) -> bool:
    """Say whether the whole text is a number as a log may write it."""
    return _NUMBER.fullmatch(text) is not None


class Numerals:
    """Give it every column of the table, then call `check`."""

    def __init__(self, file: str, delimiter: str) -> None:
        self._file = file
        self._usual_mark = "," if delimiter == ";" else "."
        self._first_with: dict[str, tuple[int, str]] = {}
        self._marks_decimals = False

    def read(self, column: Column, texts: Sequence[str], lines: Sequence[int]) -> Floats:
        values = self._read_plain(column, texts)
        if values is None:
            values = np.array(
                [self._read_one(column, *at) for at in zip(texts, lines, strict=True)]
            )
        if not column.count and not column.word:  # a spreadsheet may have left that one as text
            self._note_marks(texts, lines)
        return values

    def check(self) -> None:
        if len(self._first_with) > 1:
            (other_line, other), (line, text) = sorted(self._first_with.values())
            cause = (
                f"{text} and {other} (line {other_line}) mix decimal points and commas, or one "
                f"has a thousands separator; {_UNGROUP}"
            )
            raise FormatError(self._file, cause, line)
        for mark, (line, text) in self._first_with.items():
            if mark != self._usual_mark and not self._marks_decimals:
                cause = (
                    f"the {_MARKS[mark]} in {text} may be a decimal mark or a thousands separator"
                )
                advice = "save the file with commas between values and decimal points"
                raise FormatError(self._file, f"{cause}; {advice}", line)

    def _read_plain(self, column: Column, texts: Sequence[str]) -> Floats | None:
        """All at once, unless a value needs a closer look."""
        joined = "\n".join(texts)
        if (_FOREIGN_TO_COUNTS if column.count else _FOREIGN_TO_NUMBERS).search(joined):
            return None
        with suppress(ValueError):
            values = np.array(joined.replace(",", ".").split("\n"), np.float64)
            limit = MAX_COUNT if column.count else MAX_SIZE
            if len(values) == len(texts) and np.abs(values).max() <= limit:
                return values
        return None

    def _read_one(self, column: Column, text: str, line: int) -> float:
        text = text.strip().replace("−", "-")
        if text.lower() == column.word:
            return math.inf
        if column.blanks and _NO_VALUE.fullmatch(text):
            return math.nan
        if column.blanks and text.lower() in ("true", "false"):
            return float(text.lower() == "true")
        if _GROUPED.fullmatch(text) and (column.count or not is_number(text)):
            cause = f"{text} seems to have thousands separators; {_UNGROUP}"
        elif not is_number(text):
            cause = f"should be a number (got {text!r:.60})" if text else "is missing"
        elif abs(value := float(text.replace(",", "."))) > MAX_SIZE:
            cause = f"{text:.60} is too large"
        elif column.count and not (value.is_integer() and 0 <= value <= MAX_COUNT):
            cause = f"should be a whole number from 0 to {MAX_COUNT:,} (got {text:.60})"
        else:
            return value
        raise FormatError(self._file, f"{column.name} {cause}", line)

    def _note_marks(self, texts: Sequence[str], lines: Sequence[int]) -> None:
        joined = "".join(texts)
        for mark in _MARKS:
            if mark in joined:
                marked = ((at, text.strip()) for at, text in zip(lines, texts, strict=True))
                self._first_with.setdefault(mark, next(m for m in marked if mark in m[1]))
                self._marks_decimals |= any(
                    mark in text and not _THOUSANDS.fullmatch(text.strip()) for text in texts
                )
