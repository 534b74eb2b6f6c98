"""A view as its reader has it: changed in every way, and then set beside its link and its files."""

import io
import re
import zipfile
from contextlib import contextmanager, suppress
from itertools import zip_longest
from operator import ne
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, drag_across, sign_in, visit
from tests.support.servers import wait_for

_CHOOSE_OTHERWISE = """() => {
    const change = control => control.dispatchEvent(new Event("change", {bubbles: true}));
    for (const menu of document.querySelectorAll("[data-view] select")) {
        menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
        change(menu);
    }
    for (const group of document.querySelectorAll("[data-view] fieldset")) {
        const [, ...others] = group.querySelectorAll(":checked");
        others.at(-1)?.click();
    }
}"""
_SHOWN = """() => {
    const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
    const plots = all("[data-state=drawn] .plot", plot => plot);
    return {
        controls: all("main :is(input, select)", each => [each.id, each.value, each.checked]),
        text: all("[data-live], #player, figcaption, .note", each => each.innerText),
        pictures: all("canvas", each => each.checkVisibility() && each.toDataURL()),
        traces: plots.flatMap(plot => plot.data).map(trace => JSON.stringify(trace)),
        axes: plots.map(({_fullLayout: layout}) => Object.keys(layout).sort()
            .filter(key => /^[xy]axis/.test(key))
            .map(key => layout[key].autorange || layout[key].range)),
    };
}"""
_MARKS = """({_fullData: traces, _fullLayout: layout}, upright) => traces.flatMap(trace => {
    if (trace.visible !== true) return [];
    if (trace.z) return trace.z.flatMap(row => [...row]).map(z => [trace.uid, z, true]);
    const axis = layout[trace.xaxis.replace("x", "xaxis")];
    const sign = layout.yaxis.tickprefix ? -1 : 1;
    const inView = x => axis.d2p(x) >= 0 && axis.d2p(x) <= axis._length;
    return [...trace.x].map((x, at) => [trace.uid, upright ? sign * trace.y[at] : x, inView(x)]);
}).filter(([, value]) => Number.isFinite(value))"""
_LEGEND = """({data, layout}) => data.filter(trace => layout.showlegend && trace.showlegend)
    .map(trace => [trace.name, trace.visible !== "legendonly"])"""
_DERIVED = re.compile(r"(band|values|front)\b")
"""Traces without rows of their own: bands, labels and the Pareto line."""


@contextmanager
def new_browser(page):
    """A tab that has only the token, and nothing that the other has stored."""
    with page.context.browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        sign_in(context)
        yield context.new_page()


def figures_of(page):
    expect(page.locator("figure[data-state=loading]")).to_have_count(0)
    expect(page.locator("figure[data-state=failed]")).to_have_count(0)
    return page.locator("figure[data-state=drawn]").all()


def choose_otherwise(page):
    """Move each menu of the view on by one, and untick a box of each group."""
    page.evaluate(_CHOOSE_OTHERWISE)


def zoom_and_hide(page, figures):
    """In the first of them that can be zoomed, which is returned."""
    is_fixed = "plot => plot._fullLayout.xaxis.fixedrange"
    figure = next(each for each in figures if not each.locator(".plot").evaluate(is_fixed))
    plot = figure.locator(".plot")
    plot.locator(".nsewdrag").first.scroll_into_view_if_needed()
    drag_across(page, plot, 0.1, 0.8)
    expect(figure.get_by_role("button", name="Reset zoom")).to_be_visible()
    if (entries := plot.locator(".legendtoggle")).count() > 1:
        entries.first.click()
        page.wait_for_url("**hide=*")
    return figure


def assert_its_link_shows_the_same(page, other):
    other.set_viewport_size(page.viewport_size)
    visit(other, page.url)
    figures_of(other)
    expect(other.locator("#player:not([data-state=ready])")).to_have_count(0)

    def differences():
        own, linked = page.evaluate(_SHOWN), other.evaluate(_SHOWN)
        return [pair for key in own for pair in zip_longest(own[key], linked[key]) if ne(*pair)]

    with suppress(AssertionError):  # the assertion below says how they differ
        wait_for(lambda: not differences(), "the same view", 30)
    assert not (found := differences()), f"{page.url}: {found!s:.3000}"


def saved(page, figure, form):
    """The text of the file, or of each part of a figure that is too tall for a page."""
    page.wait_for_timeout(100)  # Chromium drops a page's eleventh download within a second
    with page.expect_download() as started:
        figure.get_by_role("button", name=form).click()
    if not zipfile.is_zipfile(path := started.value.path()):
        return [path.read_text(encoding="utf-8-sig")]
    with zipfile.ZipFile(path) as parts:
        return [parts.read(name).decode() for name in parts.namelist()]


def assert_its_csv_holds_what_is_drawn(page, figure):
    """Each mark in view has a row, and each row a mark that is not hidden."""
    name = figure.get_attribute("id")
    marks = figure.locator(".plot").evaluate(_MARKS, not name.startswith("effect_on"))
    marks = [mark for mark in marks if not _DERIVED.match(mark[0])]
    _, values, in_view = map(np.array, zip(*marks, strict=True))
    table = pd.read_csv(io.StringIO(*saved(page, figure, "CSV"))).select_dtypes("number")
    table = np.hstack([table, 100 * table.filter(like="share")])  # which may be drawn in percent
    holds = np.isclose(table[:, :, None], values, rtol=1e-6, atol=1e-9).any(axis=1)
    assert holds[:, in_view].any(axis=0).all(), f"{name} lacks a mark"
    assert holds.any(axis=1).all(), f"{name} has a row that is not drawn"


def assert_its_image_is_what_is_drawn(page, figure):
    plot, image = figure.locator(".plot"), ElementTree.Element("parts")
    image.extend(map(ElementTree.fromstring, saved(page, figure, "SVG")))
    words = " ".join(" ".join(image.itertext()).split())
    assert figure.locator(".note").inner_text() in words
    legend = {"".join(each.itertext()) for each in image.iterfind(".//*[@class='legendtext']")}
    assert legend == {name for name, is_shown in plot.evaluate(_LEGEND) if is_shown}
