"""Results as text, for pages and the terminal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jinja2.filters import do_filesizeformat
from markupsafe import Markup

from mifi.analysis import Spread, wording

UNKNOWN = "–"


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


def scaled(value: Spread | float, scale: float, decimals: int, suffix: str) -> str:
    mean, std = (value.mean, value.std) if isinstance(value, Spread) else (value, None)
    deviation = "" if std is None else f" ± {wording.number(std * scale, decimals)}"
    return wording.number(mean * scale, decimals) + deviation + suffix


def modelled(text: str) -> str:
    """The look of a figure that was not measured."""
    return (
        text
        if text == UNKNOWN
        else Markup('<i title="Modelled, not measured">≈&nbsp;%s</i>') % text
    )


def plain_spread(
    spread: Spread | None, decimals: int | None = None, factor: float = 1, scale: float = 1
) -> str:
    if spread is None:
        return "–"
    parts = [factor * part for part in (spread.mean, spread.std) if part is not None]
    decimals = wording.fine_decimals(*parts, scale=scale) if decimals is None else decimals
    return " ± ".join(wording.digits(part, decimals) for part in parts)


def _three_digits(value: float, unit: str) -> str:
    return f"{wording.number(value, min(4, wording.decimals_for(value)))} {unit}"


def energy(kwh: float) -> str:
    unit, size = ("kWh", 1) if abs(kwh) >= 0.1 else ("Wh", 1e-3)
    return _three_digits(kwh / size, unit)


def mass(grams: float) -> str:
    unit, size = ("kg", 1000) if abs(grams) >= 1000 else ("g", 1)
    return _three_digits(grams / size, unit)


def emissions(grams: float) -> str:
    return f"{mass(grams)} CO₂e"


def watts(power: float) -> str:
    return _three_digits(power, "W")


def size(amount_bytes: int) -> str:
    """In units of 1,000, as in `68.3 MB`."""
    return do_filesizeformat(amount_bytes)
