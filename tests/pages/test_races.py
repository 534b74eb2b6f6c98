"""A page ends up right, whichever of a change, a poll and its own request comes first."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from mifi_backend.features.live import feed as feed_module
from mifi_backend.features.live import routes
from mifi_backend.queue import control
from tests.api.support import ONE_RUN, worker_online
from tests.support.browser import visit

REFRESH = """import(document.querySelector('[href$="/live.js"]').href).then(m => m.refresh())"""
# Each of the page's requests is sent, and its answer handed over, only when the test says.
HOLD_REQUESTS = """() => {
    window.held = [];
    window.unheld = window.fetch.bind(window);
    window.fetch = (...request) => new Promise(resolve => {
        let answer;
        const send = () => answer ??= unheld(...request);
        held.push({send, answer: () => resolve(send())});
    });
}"""
UNTIL_HELD = """async count => {
    while (held.length < count) await new Promise(wake => setTimeout(wake, 10));
}"""


@pytest.fixture
def no_polls(monkeypatch):
    """A block during which no poll begins or is under way."""
    turn, take = threading.Lock(), feed_module.take_snapshot

    def in_turn(connection, before):
        with turn:
            return take(connection, before)

    monkeypatch.setattr(feed_module, "take_snapshot", in_turn)
    return turn


@contextmanager
def a_study(site):
    feed, url = site.training(1, **ONE_RUN, name="Brief")
    yield url
    control.delete_study(site.store, feed.study_id)


def test_a_study_deleted_elsewhere_says_so(site, page, watch):
    watch.expected.append("status of 404")
    with a_study(site) as url:
        visit(page, f"{url}/runs")
    expect(page.get_by_role("heading", level=1)).to_have_text("Not found")


def test_a_change_before_the_first_poll_is_shown(site, page, watch, no_polls):
    watch.expected.append("status of 404")
    with no_polls, a_study(site) as url:
        page.goto(f"{url}/runs")
        page.evaluate(REFRESH)
    expect(page.get_by_role("heading", level=1)).to_have_text("Not found")


def test_what_comes_and_goes_between_two_polls_does_not_stay(
    site, page, watch, no_polls, monkeypatch
):
    watch.expected.append("status of 404")
    monkeypatch.setattr(routes, "PING_SECONDS", 0)
    workers, study = page.context.new_page(), page.context.new_page()
    visit(page, site.url)
    visit(workers, f"{site.url}/workers")
    with no_polls, a_study(site) as url, worker_online(site.store, host="Brief"):
        study.goto(f"{url}/runs")
        for tab in (study, page, workers):
            tab.evaluate(REFRESH)
            expect(tab.locator("main")).to_contain_text("Brief")
    expect(study.get_by_role("heading", level=1)).to_have_text("Not found")
    expect(page.locator("main")).not_to_contain_text("Brief")
    expect(workers.locator("main")).to_contain_text("No worker is online")


def test_a_late_answer_does_not_undo_a_later_choice(study, page):
    visit(page, f"{study}/runs")
    page.evaluate(HOLD_REQUESTS)
    page.get_by_label("PPO").click()
    page.evaluate(UNTIL_HELD, 1)
    page.get_by_label("State").select_option("failed")
    page.evaluate("held[0].answer()")
    page.evaluate(UNTIL_HELD, 2)
    assert page.locator("#runs tbody tr").count() == 18, "the first answer is dropped"
    page.evaluate("window.fetch = unheld, held[1].answer()")
    expect(page.locator("#runs tbody tr")).to_have_count(0)


def test_a_late_refusal_does_not_keep_a_deleting_page_from_leaving(site, page, watch):
    watch.expected.append("status of 404")
    _, url = site.training(1, **ONE_RUN)
    visit(page, f"{url}/runs")
    page.evaluate(HOLD_REQUESTS)
    page.evaluate(f"void (window.refreshed = {REFRESH})")
    page.evaluate(UNTIL_HELD, 1)
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Confirm").click()
    page.evaluate(UNTIL_HELD, 2)
    reloaded = page.evaluate(
        """async () => {
            let reloaded = false;
            navigation.onnavigate = () => reloaded = true;
            await held[1].send();
            held[0].answer();
            await refreshed;
            return reloaded;
        }"""
    )
    assert not reloaded
    page.evaluate("held[1].answer()")
    page.wait_for_url(f"{site.url}/")


def test_a_button_takes_its_next_action_before_the_last_is_answered(site, page):
    _, url = site.training(1, **ONE_RUN)
    visit(page, f"{url}/runs")
    page.evaluate(
        """() => {
            const send = window.fetch.bind(window);
            window.fetch = (url, options) => send(url, options).then(
                answer => String(url).endsWith("/pause") ? new Promise(() => {}) : answer);
        }"""
    )
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
