"""Numbers as they are written in sentences, figures and tables."""

import math
from collections.abc import Collection, Sequence

from mifi.analysis.inputs import UNKNOWN_ALGORITHM, UNKNOWN_SPLIT, CellKey, StudyResults
from mifi.spec import BASE_VARIANT


def number(value: float, decimals: int = 1, signed: bool = False) -> str:
    """With thousands separators and a true minus sign, and never as negative zero."""
    return format(value, f"{'+' if signed else ''}z,.{decimals}f").replace("-", "−")


def percent(share: float, decimals: int = 1, signed: bool = False) -> str:
    return number(100 * share, decimals, signed) + "%"


def decimals_for(magnitude: float) -> int:
    """Decimals that show three digits of a value this large."""
    return min(4, max(0, 2 - math.floor(math.log10(abs(magnitude))))) if magnitude else 1


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a duration, and its length in seconds."""
    if abs(seconds) >= 7200:
        return "h", 3600
    return ("min", 60) if abs(seconds) >= 120 else ("s", 1)


def duration(seconds: float) -> str:
    unit, length = time_unit(seconds)
    return f"{number(seconds / length)} {unit}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def bounds(low: float, high: float, decimals: int) -> str:
    return f"{number(low, decimals, signed=True)} to {number(high, decimals, signed=True)}"


def split_name(lofi_percent: float | None) -> str:
    if lofi_percent is None or lofi_percent == UNKNOWN_SPLIT:
        return "unknown split"
    return f"{lofi_percent:g}% LoFi"


def series_name(algorithm: str | None, variant: str) -> str:
    name = "Unknown algorithm" if algorithm in (None, UNKNOWN_ALGORITHM) else str(algorithm)
    return name if variant == BASE_VARIANT else f"{name} ({variant})"


def cell_name(algorithm: str | None, lofi_percent: float | None, variant: str) -> str:
    place = "" if lofi_percent is None else f" at {split_name(lofi_percent)}"
    return series_name(algorithm, variant) + place


def cell_names(study: StudyResults, keys: Collection[CellKey]) -> str:
    """Some of a study's cells. An algorithm's name alone stands for all its splits."""
    names = []
    for series in study.series:
        if splits := [f"{key.lofi_percent:g}%" for key in keys if key.series == series]:
            place = f" at {listed(splits)} LoFi" * (len(splits) < len(study.splits))
            names.append(series_name(*series) + place)
    return listed(names)
