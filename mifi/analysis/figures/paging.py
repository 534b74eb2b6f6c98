"""Pages of a figure that has many panels. A browser takes seconds to draw a hundred."""

from collections import Counter
from typing import Any, NamedTuple

from mifi.analysis.figures.canvas import filtered
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.inputs import StudyResults
from mifi.analysis.wording import split_name

PANELS_A_PAGE = 24
_BY_SERIES_OR_SPLIT = ("curves", "transfer", "validation", "validation_steps")
_BY_SERIES = ("lofi_share", "fidelity")


class Page(NamedTuple):
    """One page of a figure."""

    options: FigureOptions
    """With the filter that chooses its panels."""
    titles: list[str]
    """Of all the pages. Empty if the figure is whole."""


def page_of(name: str, study: StudyResults, options: FigureOptions) -> Page:
    """Find the page that the options ask for, or else the last. A variant stays on one page."""
    if options.panel_page is None or name not in (*_BY_SERIES_OR_SPLIT, *_BY_SERIES):
        return Page(options, [])
    shown = filtered(study, options)
    panels: dict[Any, tuple[str, int]]  # each value of the filter, with its name and its panels
    if name in _BY_SERIES_OR_SPLIT and options.panels == "split":
        field, panels = "lofi_percent", {split: (split_name(split), 1) for split in shown.splits}
    else:
        counts = Counter(series.variant for series in shown.series)
        field = "variant"
        panels = {variant: (variant, counts[variant]) for variant in shown.variants}
    pages: list[list[object]] = []
    room = 0
    for value, (_, count) in panels.items():
        if count > room:
            pages, room = [*pages, []], PANELS_A_PAGE
        pages[-1].append(value)
        room -= count
    if len(pages) < 2:
        return Page(options, [])
    chosen = pages[min(options.panel_page, len(pages)) - 1]
    titles = [" to ".join(dict.fromkeys(panels[own[end]][0] for end in (0, -1))) for own in pages]
    return Page(options.model_copy(update={field: chosen}), titles)
