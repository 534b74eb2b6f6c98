"""What a reader has zoomed in on or hidden. A figure and its table are cut to it alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.tables import Value

Extent = Sequence[float | None]


class Place(NamedTuple):
    """Where a row of a table is drawn. Without an extent, it is in view at any zoom."""

    group: str = ""
    """Its entry in the legend."""
    x: Extent = ()
    """Of its mark, and of the ends of any bar or band."""
    y: Extent = ()
    panel: str = ""
    columns: Sequence[int] = ()
    """Those of its row that are drawn only here, and so are left empty while it is out of view."""


class Row(NamedTuple):
    """A row of a figure's table. One that has no place is always part of it."""

    values: Sequence[Value]
    places: Sequence[Place] = ()


def spanned(mean: float, std: float | None) -> Extent:
    """The extent of a mark with a bar of one standard deviation, if it has one."""
    return (mean - std, mean + std) if std and math.isfinite(std) else (mean,)


def frame(
    data: list[dict[str, Any]], layout: dict[str, Any], options: FigureOptions
) -> Callable[[Iterable[Row]], Iterator[Row]]:
    """Zoom the axes and hide the traces. Returns what cuts a table's rows to that view."""
    for trace in data:
        if trace.get("legendgroup", trace["uid"]) in options.hide:
            trace["visible"] = "legendonly"
    asked, ranges = options.ranges, {}
    for key in [key for key in layout if key[1:].startswith("axis")]:
        axis, name = layout[key], key.replace("axis", "")
        ends = asked.get(axis.get("matches", name))
        if ends and not axis.get("fixedrange") and (axis.get("type") != "log" or ends[0] > 0):
            ranges[name], layout[key] = ends, _zoomed(axis, ends)

    def is_in_view(place: Place) -> bool:
        return place.group not in options.hide and all(
            _overlaps(extent, ranges.get(name + place.panel))
            for name, extent in (("x", place.x), ("y", place.y))
        )

    def cut(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            unseen = [place for place in row.places if not is_in_view(place)]
            if not unseen:
                yield row
            elif len(unseen) < len(row.places):
                empty = {column for place in unseen for column in place.columns}
                values = [None if at in empty else value for at, value in enumerate(row.values)]
                yield row._replace(values=values)

    return cut


def _zoomed(axis: dict[str, Any], ends: Iterable[float]) -> dict[str, Any]:
    shown = [math.log10(end) if axis.get("type") == "log" else end for end in ends]
    turned = axis.get("autorange") == "reversed"
    return axis | {"range": shown[::-1] if turned else shown, "autorange": False}


def _overlaps(extent: Extent, ends: tuple[float, float] | None) -> bool:
    if ends is None:
        return True
    known = [value for value in extent if value is not None and math.isfinite(value)]
    return not known or (min(known) <= ends[1] and ends[0] <= max(known))
