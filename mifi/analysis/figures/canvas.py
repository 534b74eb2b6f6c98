"""What all figures share. They are plain dicts: Plotly's own classes take longer to check a
figure than it takes to compute one, so that check is left to the tests."""

import base64
import html
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from mifi.analysis.figures.catalogue import FIGURES, captions_of
from mifi.analysis.figures.framing import Row, frame
from mifi.analysis.figures.options import FigureOptions
from mifi.analysis.figures.style import DASHES, FONT, THEMES, Theme
from mifi.analysis.inputs import StudyResults
from mifi.analysis.tables import to_csv
from mifi.analysis.wording import reward

Json = dict[str, Any]

NARROW_PX = 560
MIN_PANEL_PX = 340
MIN_PAPER_PANEL_PX = 220
"""Its type is smaller, and three then fit across a page."""


class Awaited(str):
    """Why a figure is empty, where the reason passes as training goes on."""


NO_MATCH = "No run matches this choice.<br>Choose others."
NO_SWITCH = "No run here has a single switch.<br>That takes a split between 0% and 100% LoFi."
NO_EVALUATION = Awaited("No run is evaluated yet.<br>This fills in as runs finish training.")


@dataclass(frozen=True)
class Table:
    """The data behind a figure, as its CSV export has it."""

    columns: Sequence[str]
    rows: Callable[[], Iterable[Row]] = tuple
    """It is called only when the data is exported."""


@dataclass(frozen=True)
class Figure:
    """A Plotly figure, with a table of the data that it draws."""

    data: list[Json]
    layout: Json
    table: Table
    options: FigureOptions
    awaited: bool = False
    """It is empty, and says that it will fill in."""

    def plotly(self) -> Json:
        return {"data": self.data, "layout": self.layout}

    def saying(self, message: str) -> "Figure":
        """An empty figure with another reason."""
        label = self.layout["annotations"][-1] | {"text": _lines(message.split("<br>"))}
        meta = self.layout["meta"] | {"note": message.replace("<br>", " ")}
        layout = self.layout | {"annotations": [label], "meta": meta}
        return replace(self, layout=layout, awaited=isinstance(message, Awaited))

    def about(self, subject: str) -> "Figure":
        """With a title that tells it from others of its kind."""
        meta = self.layout["meta"] | {"title": f"{self.layout['meta']['title']}: {subject}"}
        return replace(self, layout=self.layout | {"meta": meta})

    def json(self) -> str:
        return to_json(self.plotly()).decode()

    def csv(self) -> str:
        return to_csv(self.table.columns, (row.values for row in self.table.rows()))


def columns_around(before: Sequence[str], metric: str, after: Sequence[str]) -> list[str]:
    """A table's columns. The metric's gives way to the lab's own, which scripts read by name."""
    return [*before, f"metric_{metric}" if metric in (*before, *after) else metric, *after]


def typed(values: ArrayLike, dtype: str = "f4") -> Json:
    """An array in Plotly's binary form, which unlike JSON can hold NaN for a gap in a line."""
    array = np.ascontiguousarray(values, dtype=f"<{dtype}")
    shape = {"shape": ",".join(map(str, array.shape))} if array.ndim > 1 else {}
    return {"dtype": dtype, "bdata": base64.b64encode(array.tobytes()).decode(), **shape}


def plain(text: str, limit: int = 36) -> str:
    """A user's text, shortened, and safe from Plotly's tags, templates and TeX."""
    short = text if len(text) <= limit else text[: limit - 1] + "…"
    return html.escape(short, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def _lines(lines: Iterable[str]) -> str:
    return "<br>".join(plain(line, len(line)) for line in lines)


def uid(*parts: object) -> str:
    """A trace's lasting identity. Plotly puts it in CSS selectors, where few signs are safe."""
    return "-".join(
        repr(float(part)).replace(".", "p")
        if isinstance(part, float | int)
        else re.sub(r"[^A-Za-z0-9-]", lambda sign: f"_{ord(sign[0]):x}_", str(part))
        for part in parts
    )


def filtered(study: StudyResults, options: FigureOptions) -> StudyResults:
    """Keep only the runs of the algorithms, splits and variants that the options choose."""
    return study if options.is_everything else study.where(lambda run: options.has(run.key))


class Canvas:
    """A figure in the making. An address names hidden traces by their group or uid."""

    def __init__(
        self, name: str, options: FigureOptions, study: StudyResults | None = None
    ) -> None:
        self.name, self.options = name, options
        self.info = (captions_of(study) if study else FIGURES)[name]
        """The caption, which must be true of the figure as it is drawn."""
        self.width = options.width
        self.narrow = options.width < NARROW_PX
        self.least_panel_px = MIN_PAPER_PANEL_PX if options.columns else MIN_PANEL_PX
        self.theme: Theme = THEMES[options.theme]
        self.data: list[Json] = []
        self.notes: list[str] = []
        self.layout: Json = {
            "height": 360 if self.narrow else 420,
            # Room for the axes: Plotly draws everything again each time it has to make some.
            "margin": {"l": 62, "r": 30, "t": 8, "b": 52},
            "font": self.font(12 if self.narrow else 13, self.theme.text) | {"family": FONT},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "hovermode": "closest",
            "hoverlabel": {
                "bgcolor": self.theme.surface,
                "bordercolor": self.theme.axis,
                "font": self.font(12, self.theme.text) | {"family": FONT},
            },
            "showlegend": True,
            "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"}
            | {"tracegroupgap": 0, "font": {"size": 12}},
            "annotations": [],
            "shapes": [],
        }

    def explain(self, *sentences: str) -> None:
        """Add to the caption what depends on the study or on the reader's choices."""
        explanation = " ".join(filter(None, [self.info.explanation, *sentences]))
        self.info = replace(self.info, explanation=explanation)

    def font(self, size: int, colour: str | None = None) -> Json:
        return {"size": size, "color": colour or self.theme.muted}

    def axis(self, title: str, **settings: Any) -> Json:
        return {
            "type": "linear",
            "title": {"text": title, "standoff": 8, "font": self.font(12, self.theme.text)},
            "tickfont": self.font(11),
            "automargin": True,
            "gridcolor": self.theme.grid,
            "zeroline": False,
            "showline": True,
            "linecolor": self.theme.axis,
            "ticks": "outside",
            "ticklen": 3,
            "tickcolor": self.theme.axis,
            **settings,
        }

    def scatter(self, trace_uid: str, panel: str = "", /, **settings: Any) -> None:
        axes = {"xaxis": f"x{panel}", "yaxis": f"y{panel}"}
        self.data.append(
            {"type": "scatter", "uid": trace_uid, "showlegend": False, **axes, **settings}
        )

    def legend_entry(self, group: str, name: str, **look: Any) -> None:
        """An entry of its own, which stays in place whichever of the group's traces have data."""
        key = {"x": [None], "y": [None], "showlegend": True}
        self.scatter(f"key-{group}", legendgroup=group, name=name, **key, **look)

    def label(self, text: str, panel: str = "", /, **settings: Any) -> None:
        """Text placed in fractions of a panel, unless `xref` or `yref` says otherwise."""
        place = {"xref": f"x{panel} domain", "yref": f"y{panel} domain", "showarrow": False}
        self.layout["annotations"].append({"text": text, **place, **settings})

    def upright(self, x: float, panel: str, colour: str) -> None:
        self.layout["shapes"].append(
            {"type": "line", "xref": f"x{panel}", "yref": f"y{panel} domain", "layer": "below"}
            | {"x0": x, "x1": x, "y0": 0, "y1": 1}
            | {"line": {"color": colour, "width": 1.2, "dash": "dot"}}
        )

    def shade(self, start: float, stop: float, panel: str, colour: str, **settings: float) -> None:
        """The whole height of a panel, unless `y0` and `y1` say otherwise."""
        self.layout["shapes"].append(
            {"type": "rect", "xref": f"x{panel}", "yref": f"y{panel} domain", "layer": "below"}
            | {"x0": start, "x1": stop, "y0": 0, "y1": 1, "line": {"width": 0}}
            | {"fillcolor": colour, **settings}
        )

    def level(self, y: float, panel: str = "", **line: Any) -> None:
        self.layout["shapes"].append(
            {"type": "line", "xref": f"x{panel} domain", "yref": f"y{panel}", "layer": "below"}
            | {"x0": 0, "x1": 1, "y0": y, "y1": y}
            | {"line": {"color": self.theme.axis, "width": 1, "dash": "dash", **line}}
        )

    def baselines(self, rewards: Mapping[str, float]) -> None:
        """Reference levels of evaluation reward, across the first panel.

        The legend names them, since a label anywhere on a level could cover a point.
        """
        for (name, level), dash in zip(rewards.items(), cycle(DASHES[1:]), strict=False):
            group = uid("baseline", name)
            line: Json = {"color": self.theme.muted, "width": 1, "dash": dash}
            label = f"{plain(name)} baseline, {reward(level)}"
            self.legend_entry(group, label, mode="lines", line=line, legendrank=3000)
            if group not in self.options.hide:
                self.level(level, **line)

    def columns(self, panels: int) -> int:
        """Give the fewest columns of panels that fill the rows which the width calls for."""
        rows = math.ceil(panels / max(1, self.width // self.least_panel_px))
        return math.ceil(panels / rows)

    def panels(
        self, titles: Sequence[str], x_axis: Json, y_axes: Json | Sequence[Json]
    ) -> list[str]:
        """Lay out a grid that shares its x axis, and its y axis if only one is given.

        Returns each panel's suffix, as in `xaxis2`.
        """
        columns = self.columns(len(titles))
        rows = math.ceil(len(titles) / columns)
        shared = isinstance(y_axes, dict)
        plot_px = 200 if self.narrow else 230 if rows > 1 else 330
        title_px, below_px = 24 if any(titles) else 0, 46
        height = rows * (title_px + plot_px + below_px) - below_px
        gap = (28 if shared else 76) / self.width
        suffixes = ["", *map(str, range(2, len(titles) + 1))]
        for index, (title, panel) in enumerate(zip(titles, suffixes, strict=True)):
            row, column = divmod(index, columns)
            left = column * (1 + gap) / columns
            bottom = (rows - 1 - row) * (title_px + plot_px + below_px) / height
            x = x_axis | {"domain": [left, min(1, left + (1 + gap) / columns - gap)]}
            y = y_axes if isinstance(y_axes, dict) else y_axes[index]
            y = y | {"domain": [bottom, min(1, bottom + plot_px / height)]}
            if index:
                x["matches"] = "x"
            if index and shared:
                y["matches"] = "y"
            if column and shared:
                y |= {"title": {"text": ""}, "showticklabels": False}
            if index + columns < len(titles):
                x["title"] = {"text": ""}
            self.layout[f"xaxis{panel}"] = x | {"anchor": f"y{panel}"}
            self.layout[f"yaxis{panel}"] = y | {"anchor": f"x{panel}"}
            if title:
                self.label(f"<b>{title}</b>", panel, x=0, xanchor="left", y=1, yanchor="bottom")
        self.layout["height"] = height + 70
        self.layout["legend"]["y"] = 1 + 4 / height  # or a tall figure's would outgrow the margin
        return suffixes

    def figure(self, table: Table) -> Figure:
        entries = [trace["name"] for trace in self.data if trace.get("showlegend")]
        if entries and self.layout["showlegend"]:
            entry_px = 48 + 7 * max(map(len, entries))
            rows = math.ceil(len(entries) / max(1, (self.width - 78) // entry_px))
            self.layout["margin"]["t"] = 28 + 20 * rows
            self.layout["height"] += 20 * rows
        meta = {"title": self.info.title, "explanation": self.info.explanation}
        meta |= {"note": " ".join(self.notes)}
        cut = frame(self.data, self.layout, self.options)
        return Figure(
            self.data,
            self.layout | {"meta": meta | {"empty": not self.data}},
            Table(table.columns, lambda: cut(table.rows())),
            self.options,
        )

    def empty(self, message: str, columns: Sequence[str]) -> Figure:
        """A figure without traces, which says why."""
        self.layout |= {"height": 160, "xaxis": {"visible": False}, "yaxis": {"visible": False}}
        self.layout["margin"] = dict.fromkeys("lrtb", 8)
        self.label("", x=0.5, y=0.5, font=self.font(13))
        return self.figure(Table(columns)).saying(message)
