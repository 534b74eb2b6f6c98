"""Numbers as they are written in sentences, figures and tables."""

import math
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from mifi.analysis.inputs import UNKNOWN_ALGORITHM, UNKNOWN_SPLIT, CellKey, StudyResults
from mifi.analysis.models import Spread
from mifi.core.metrics import Metric
from mifi.spec import BASE_VARIANT

_ROUNDING = 1e-9
"""The share of a number that may be left of it by rounding alone."""
_MOST_DECIMALS = 6
"""Beyond these, the leading zeros of a small number give way to an exponent."""


def digits(value: float, decimals: int, flags: str = "") -> str:
    """In ASCII, to this decimal place, as in `0.25` or `1.6e-10`. `flags` are those of `format`."""
    if decimals <= _MOST_DECIMALS or not abs(value) < 1e-4:
        return format(value, f"{flags}.{decimals}f")
    units = round(Decimal(float(value)).scaleb(decimals))
    places = max(len(str(abs(units))) - 1, 1)
    mantissa = format(units / 10**places, f"{flags}.{places if value else 0}f")
    return f"{mantissa}e{places - decimals}" if value else mantissa


def number(value: float, decimals: int = 1, signed: bool = False) -> str:
    """With thousands separators and a true minus sign, and never as negative zero."""
    return digits(value, decimals, "+z," if signed else "z,").replace("-", "−")


def latex_number(value: float, decimals: int, signed: bool = False) -> str:
    """For LaTeX's mathematics, and never as negative zero."""
    mantissa, _, exponent = digits(value, decimals, "+z" if signed else "z").partition("e")
    return rf"{mantissa}{{\times}}10^{{{exponent}}}" if exponent else mantissa


def percent(share: float, decimals: int = 1, signed: bool = False) -> str:
    """Write a share as a percentage, so that 0.25 becomes `25.0%`."""
    return number(100 * share, decimals, signed) + "%"


def size_of(mean: float, std: float | None) -> float:
    """What the decimals of a mean ± deviation must suit: the mean, unless it is lost in that."""
    return std if std and abs(mean) < std / 100 else abs(mean)


def decimals_for(magnitude: float, scale: float = 1) -> int:
    """Decimals that show three digits of a value this large, or two of one in the thousandths.

    `scale` is as for `fine_decimals`.
    """
    if not magnitude:
        return 1
    decimals = max(0, 2 - math.floor(math.log10(abs(magnitude))))
    return decimals if _ROUNDING * min(scale, 1) < abs(magnitude) < 1e-3 else min(4, decimals)


def metric_decimals(metric: Metric | None, magnitude: float) -> int:
    """Those that a task's metric asks for, or else those that suit a value this large."""
    if metric is None:
        return decimals_for(magnitude)
    return decimals_for(magnitude, scale=0) if metric.decimals is None else metric.decimals


def fine_decimals(*values: float | None, scale: float = 1) -> int:
    """For rewards and metrics that stand together: two, unless they are very small or large.

    `scale` is the size of what they are compared with, beside which mere rounding is shown as
    zero. It is 0 for a metric's own values, which may be of any size.
    """
    size = max((abs(value) for value in values if value), default=0)
    if _ROUNDING * min(scale, 1) < size < 0.1:
        return 1 - math.floor(math.log10(size))
    return 2 if size < 10_000 else 0


def scale_of(spreads: Iterable[Spread | None]) -> float:
    """The `scale` of a value that stands beside these means, as a baseline's does."""
    return max((abs(spread.mean) for spread in spreads if spread), default=0) or 1


def reward(value: float, signed: bool = False, scale: float = 1) -> str:
    """Write a reward with two decimals, or more or none if it is very small or large."""
    return number(value, fine_decimals(value, scale=scale), signed)


def effect_size(value: float) -> str:
    """Write a test's effect with its sign and three decimals, or more if those show nothing."""
    return number(value, max(3, fine_decimals(value)) if abs(value) < 1e-3 else 3, signed=True)


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a duration, and its length in seconds."""
    if abs(seconds) >= 7200:
        return "h", 3600
    return ("min", 60) if abs(seconds) >= 120 else ("s", 1)


def duration(seconds: float) -> str:
    """Write a length of time in a unit that suits it."""
    unit, length = time_unit(seconds)
    return f"{number(seconds / length)} {unit}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Join one or more names as a sentence does: `A, B and C`."""
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def with_article(noun: str) -> str:
    """Put `a` or `an` in front, going by its first letter."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def count(amount: int, noun: str, plural: str = "") -> str:
    """Write an amount with its noun, which by default gets an s unless the amount is one."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def p_value(p: float) -> str:
    """Write a p-value to three decimals, or as `p < 0.001`."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def bounds(low: float, high: float, decimals: int) -> str:
    """Write the two ends of an interval, each with its sign."""
    return f"{number(low, decimals, signed=True)} to {number(high, decimals, signed=True)}"


def split_name(lofi_percent: float | None) -> str:
    """Name a split, as in `60% LoFi`."""
    if lofi_percent is None or lofi_percent == UNKNOWN_SPLIT:
        return "unknown split"
    return f"{lofi_percent:g}% LoFi"


def series_name(algorithm: str | None, variant: str) -> str:
    """Name an algorithm, with its variant in brackets unless that is `base`."""
    name = "Unknown algorithm" if algorithm in (None, UNKNOWN_ALGORITHM) else str(algorithm)
    return name if variant == BASE_VARIANT else f"{name} ({variant})"


def cell_name(algorithm: str | None, lofi_percent: float | None, variant: str) -> str:
    """Name a cell, as in `SAC (flushed) at 60% LoFi`."""
    place = "" if lofi_percent is None else f" at {split_name(lofi_percent)}"
    return series_name(algorithm, variant) + place


def cell_names(study: StudyResults, keys: Collection[CellKey]) -> str:
    """Some of a study's cells. An algorithm's name alone stands for all its splits."""
    names = []
    for series in study.series:
        if splits := [f"{key.lofi_percent:g}%" for key in keys if key.series == series]:
            place = f" at {listed(splits)} LoFi" * (len(splits) < len(study.splits_of(series)))
            names.append(series_name(*series) + place)
    return listed(names)
