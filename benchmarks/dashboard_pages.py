"""The study page in Chromium, alone and among many."""

import http.client
import json
import threading
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

from playwright.sync_api import Browser, BrowserContext, Page

from benchmarks.dashboard_study import Commit, writing
from tests.support.browser import sign_in
from tests.support.generated import Feed
from tests.support.servers import AUTHORIZATION

SETTLE_SECONDS = 6
CATCH_UP_SECONDS = 5
"""How often a page refreshes the figures that events have passed over."""
# The page sets `ready` when the figures in view are drawn; the frame after that shows them.
_NOTE_READY = """
new MutationObserver(() => requestAnimationFrame(() => { window.drawnMs ??= performance.now(); }))
  .observe(document, { subtree: true, attributeFilter: ["data-ready"] });
"""
# An answer may be newer than was asked. The next is then the same, and on screen without a redraw.
NOTE_REDRAWS = """() => {
  window.shown = [];
  const { text } = Response.prototype;
  let drawn;
  Response.prototype.text = async function () {
    const [body, url] = [await text.call(this), new URL(this.url)];
    if (!url.pathname.endsWith("/figures/curves")) return body;
    if (body === drawn) shown.push([Date.now() / 1000, Number(url.searchParams.get("revision"))]);
    return (drawn = body);
  };
  performance.setResourceTimingBufferSize(1e5);
  document.querySelector("[data-figure$=curves] .plot").on("plotly_react", () => {
    const fetched = performance.getEntriesByType("resource").map((entry) => entry.name);
    const url = new URL(fetched.findLast((name) => name.includes("/figures/curves")));
    shown.push([Date.now() / 1000, Number(url.searchParams.get("revision"))]);
  });
}"""
_FIGURES_FETCHED = """() => [...new Set(performance.getEntriesByType("resource")
  .map((entry) => new URL(entry.name))
  .filter((url) => url.pathname.includes("/figures/"))
  .map((url) => (url.searchParams.delete("revision"), url.pathname + url.search)))]"""


@dataclass(frozen=True)
class _View:
    host: str
    path: str
    figures_in_view: Sequence[str]
    heatmaps_in_view: Sequence[str]
    """Those of the former that a page does not fetch when only episodes have changed."""
    other_figures: Sequence[str]


def draw_seconds(browser: Browser, url: str, visits: int) -> list[float]:
    """From navigation to drawn figures. The first visit has nothing in the browser's cache."""
    seconds = []
    with closing(_window(browser)) as context:
        context.add_init_script(_NOTE_READY)
        page = context.new_page()
        page.set_content("Chromium's own start is no part of a visit.")
        page.screenshot()
        for _ in range(visits):
            _open(page, url)
            seconds.append(page.wait_for_function("window.drawnMs").json_value() / 1000)
            page.goto("about:blank")
    return seconds


def _window(browser: Browser) -> BrowserContext:
    # Playwright waits by evaluating text, which the pages' security policy forbids.
    context = browser.new_context(viewport={"width": 1440, "height": 900}, bypass_csp=True)
    context.set_default_timeout(120_000)
    sign_in(context)
    return context


def _open(page: Page, url: str) -> None:
    page.goto(url, wait_until="commit")
    page.wait_for_selector("body[data-ready]")
    if not page.locator("[data-state=drawn]").count():
        raise RuntimeError(f"{url} drew no figure")


def delays_seconds(
    browser: Browser, feed: Feed, url: str, pages: int, seconds: float
) -> tuple[list[float], list[float]]:
    """From each commit to a view that has it: drawn in Chromium, and fetched by the other pages.

    Fifty real pages on one machine would only measure Chromium. So one shows the curves, and the
    rest are threads, each with its own event stream, that make the requests of a real page. Half of
    them are on the overview and half on the curves.
    """
    with closing(_window(browser)) as context:
        page = context.new_page()
        views = [_view(page, url), _view(page, f"{url}/curves")]
        page.evaluate(NOTE_REDRAWS)
        others = [_OtherPage(views[number % 2]) for number in range(pages - 1)]
        with writing(feed) as commits:
            for other in others:
                other.start()
            page.wait_for_timeout(1000 * (seconds + 2 * SETTLE_SECONDS))
            drawn = page.evaluate("shown")
            for other in others:
                other.leave()
        for other in others:
            other.join()
    start = min(commits)[0] + SETTLE_SECONDS / 2
    timed = [commit for commit in commits if start < commit[0] < start + seconds]
    return _delays(timed, drawn), [
        delay for other in others for delay in _delays(timed, other.shown)
    ]


def _delays(commits: Sequence[Commit], shown: Sequence[Commit]) -> list[float]:
    """Infinite for a commit that was never shown."""
    times = [*(moment for moment, _ in shown), float("inf")]
    revisions = [revision for _, revision in shown]
    return [times[bisect_left(revisions, revision)] - moment for moment, revision in commits]


def _view(page: Page, url: str) -> _View:
    _open(page, url)
    in_view = page.evaluate(_FIGURES_FETCHED)
    page.wait_for_function("!document.querySelector('[data-figure]:not([data-state=drawn])')")
    others = [figure for figure in page.evaluate(_FIGURES_FETCHED) if figure not in in_view]
    marked = page.locator("[data-runs]").evaluate_all("all => all.map(f => f.dataset.figure)")
    heatmaps = [figure for figure in in_view if urlsplit(figure).path in marked]
    return _View(urlsplit(url).netloc, urlsplit(url).path, in_view, heatmaps, others)


class _OtherPage:
    def __init__(self, view: _View) -> None:
        self.shown: list[Commit] = []
        self._view = view
        self._revision = 0
        self._woken, self._more_than_episodes = threading.Event(), threading.Event()
        self._left = False
        self._threads = [threading.Thread(target=work) for work in (self._listen, self._refresh)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def leave(self) -> None:
        self._left = True
        self._woken.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _listen(self) -> None:
        with closing(http.client.HTTPConnection(self._view.host)) as connection:
            connection.request("GET", "/api/events", headers=AUTHORIZATION)
            for line in connection.getresponse():
                if self._left:
                    return
                if line.startswith(b'data: {"study"'):
                    event = json.loads(line[6:])
                    self._revision = event["study"]["revision"]
                    if event["changed"] != ["episodes"]:
                        self._more_than_episodes.set()
                    self._woken.set()

    def _refresh(self) -> None:
        view, caught_up = self._view, time.time() // CATCH_UP_SECONDS
        with closing(http.client.HTTPConnection(view.host)) as connection:
            while not self._left and self._woken.wait():
                self._woken.clear()
                passed_over = () if self._more_than_episodes.is_set() else view.heatmaps_in_view
                self._more_than_episodes.clear()
                revision = self._revision
                get(connection, f"{view.path}?revision={revision}")
                for figure in view.figures_in_view:
                    if figure not in passed_over:
                        get(connection, f"{figure}&revision={revision}")
                self.shown.append((time.time(), revision))
                if time.time() // CATCH_UP_SECONDS > caught_up:
                    caught_up = time.time() // CATCH_UP_SECONDS
                    for figure in (*passed_over, *view.other_figures):
                        get(connection, f"{figure}&revision={revision}")


def get(connection: http.client.HTTPConnection, path: str) -> bytes:
    connection.request("GET", path, headers=AUTHORIZATION)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path} gave {response.status}: {body[:200]!r}")
    return body
