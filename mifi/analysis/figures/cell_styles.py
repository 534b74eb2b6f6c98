"""How a study's cells are named and told apart: colour by algorithm, dash and shape by variant."""

from itertools import count

from mifi.analysis.figures.canvas import plain, uid
from mifi.analysis.figures.style import DASHES, SYMBOLS, algorithm_symbol
from mifi.analysis.inputs import CellKey, Series, StudyResults
from mifi.analysis.tables import Value
from mifi.analysis.wording import series_name, split_name
from mifi.spec import BASE_VARIANT


class CellStyles:
    """Made from a whole study, so that a look does not change with the reader's choice."""

    def __init__(self, study: StudyResults) -> None:
        self._fields = 3 if study.has_variants else 2
        self.columns = list(CellKey._fields[: self._fields])
        # Variants that share no algorithm differ in colour already, and may share a look.
        self._index: dict[str, int] = {}
        for variant in study.variants:
            own = {series.algorithm for series in study.series if series.variant == variant}
            taken = {self._index.get(s.variant) for s in study.series if s.algorithm in own}
            self._index[variant] = next(index for index in count() if index not in taken)

    def values(self, key: CellKey) -> list[Value]:
        """For `columns`."""
        return list(key.stated()[: self._fields])

    def link(self, key: CellKey) -> list[Value]:
        """What a click passes to the list of runs."""
        return list(key[: self._fields])

    def dash(self, variant: str) -> str:
        return DASHES[self._index[variant] % len(DASHES)]

    def symbol(self, series: Series) -> str:
        if self._fields == 2:
            return algorithm_symbol(series.algorithm)
        return SYMBOLS[self._index[series.variant] % len(SYMBOLS)]


def series_label(series: Series) -> str:
    """Name an algorithm and its variant in a form that fits a figure."""
    return plain(series_name(*series), 48)


def cell_label(key: CellKey) -> str:
    """Name a cell in a figure by its algorithm, variant and split."""
    return f"{series_label(key.series)}, {split_name(key.lofi_percent)}"


def identity(part: str, key: CellKey | Series) -> str:
    """The uid of one of a cell's or a series' traces."""
    return uid(*filter(None, [part]), *(key[:-1] if key.variant == BASE_VARIANT else key))
