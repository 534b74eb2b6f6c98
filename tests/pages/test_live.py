"""Pages follow a study as it changes, and steer it."""

import pytest
from playwright.sync_api import expect

from mifi_backend.features.studies.queries import read_study
from mifi_backend.server import running
from tests.support.browser import (
    PATIENCE_MS,
    curve_extent,
    drag_across,
    drawn,
    settled,
    sign_in,
    visit,
)
from tests.support.generated import Feed
from tests.support.servers import free_port, wait_for

ONE_SEED = {"algorithms": ["SAC"], "seeds": [1], "total_steps": 30_000}
X_RANGE = "plot => plot._fullLayout.xaxis.range"
HIDDEN = "plot => plot._fullData.filter(t => t.visible === 'legendonly').map(t => t.legendgroup)"


def test_a_study_goes_from_empty_through_partial_to_finished(site, page):
    feed, url = site.training(0)
    visit(page, url)
    expect(page.locator("#answer")).to_contain_text("No answer yet")
    expect(page.locator("#curves")).to_have_attribute("data-state", "empty")
    expect(page.locator("#waiting")).to_contain_text("worker")
    feed.advance(20)
    drawn(page, "curves")
    expect(page.locator("#study")).to_contain_text("10% trained")
    feed.finish(["SAC"])
    expect(page.locator("#answer")).to_contain_text("partial: 9 of 18 runs")
    drawn(page, "eval_reward")
    feed.finish()
    expect(page.locator("#study .badge")).to_have_text("finished")
    expect(page.locator(".partial")).to_have_count(0)


def test_updates_keep_zoom_legend_and_focus(site, page):
    feed, url = site.training(80)
    visit(page, f"{url}/curves")
    plot = drawn(page, "curves")
    plot.locator(".legendtoggle").first.click()
    hidden = set(wait_for(lambda: plot.evaluate(HIDDEN), "a trace to be hidden"))
    whole = curve_extent(plot)
    low, high = plot.evaluate(X_RANGE)
    middle = (whole[1] - low) / (high - low)
    drag_across(page, plot, middle - 0.2, min(middle + 0.2, 0.99))
    wait_for(lambda: curve_extent(plot)[0] > whole[0], "the zoomed data")
    zoom = plot.evaluate(X_RANGE)
    page.get_by_role("link", name="Clone").focus()
    shown = plot.evaluate("plot => plot.data[0] && (plot.before = plot.data, true)")
    feed.advance(40)
    expect(page.locator("#study")).to_contain_text("60% trained")
    wait_for(lambda: shown and plot.evaluate("plot => plot.before !== plot.data"), "new data")
    assert plot.evaluate(X_RANGE) == zoom
    assert set(plot.evaluate(HIDDEN)) == hidden
    expect(page.get_by_role("link", name="Clone")).to_be_focused()


def test_updates_keep_what_was_scrolled_opened_and_typed(site, page, watch):
    watch.expected.append("status of 409")  # generated runs have no weights to replay
    feed, url = site.training(20)
    page.set_viewport_size({"width": 400, "height": 700})
    visit(page, f"{url}/runs")
    table = page.locator("#runs .scroll")
    table.evaluate("box => box.scrollLeft = 60")
    feed.advance(20)
    expect(table).to_contain_text("400 of 2,000")
    assert table.evaluate("box => box.scrollLeft") == 60

    feed.finish(["SAC"])
    visit(page, f"{url}/replays")
    page.locator("#choose-scenario").fill("7")
    feed.finish()
    expect(page.locator("#study .badge")).to_have_text("finished")
    expect(page.locator("#choose-scenario")).to_have_value("7")
    expect(page.locator("#choose-scenario")).to_be_focused()

    visit(page, f"{url}/runs")
    page.locator("#runs tbody a").first.click()
    settled(page)
    page.get_by_text("Resolved spec").click()
    page.evaluate(
        "import(document.querySelector('[href$=\\'/live.js\\']').href).then(m => m.refresh())"
    )
    expect(page.locator("#record details")).to_have_attribute("open", "")


def test_curves_zoom_and_pan_by_keyboard_and_by_touch(study, page):
    def shows(expected):
        wait_for(lambda: plot.evaluate(X_RANGE) == pytest.approx(expected, abs=1), expected)

    visit(page, f"{study}/curves")
    plot = drawn(page, "curves")
    whole = curve_extent(plot)
    page.get_by_role("button", name="Zoom in").focus()
    for key in ("Enter", "Space"):
        page.keyboard.press(key)
    shows([750, 1250])
    assert whole[0] < 600 < curve_extent(plot)[0]
    for key in ("Tab", *["Enter"] * 4):
        page.keyboard.press(key)
    shows([1500, 2000])  # and no further than the end

    with page.context.browser.new_context(has_touch=True, is_mobile=True) as phone:
        phone.set_default_timeout(PATIENCE_MS)
        sign_in(phone)
        touched = phone.new_page()
        visit(touched, page.url)
        plot = drawn(touched, "curves")
        for name, expected in {"Earlier": [1250, 1750], "Zoom out": [1000, 2000]}.items():
            touched.get_by_role("button", name=name).tap()
            shows(expected)
        touched.get_by_role("button", name="Zoom out").tap()
        wait_for(lambda: curve_extent(plot) == whole, "the whole curve")
        assert "x_min" not in touched.url


def test_a_lost_connection_is_shown_and_nothing_is_missed(sqlite_store, page, watch):
    watch.expected.append("net::ERR_")
    port = free_port()
    feed = Feed(sqlite_store, ONE_SEED)
    feed.advance(50)
    with running(sqlite_store.settings, port=port) as url:
        visit(page, f"{url}/studies/{feed.study_id}/curves")
        plot = drawn(page, "curves")
    expect(page.locator("#offline")).to_contain_text("connection to the server is lost")
    expect(page.locator("#curves")).to_have_attribute("data-state", "drawn")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#toast")).to_have_text("The server cannot be reached.")
    feed.finish()
    with running(sqlite_store.settings, port=port):
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator("#toast")).to_be_hidden()
        expect(page.locator("#study .badge")).to_have_text("finished")
        wait_for(lambda: curve_extent(plot)[1] > 190, "the episodes stored meanwhile")


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_database_that_is_down_is_shown_and_nothing_is_missed(store, postgres, page, watch):
    watch.expected.append("status of 503")
    feed = Feed(store, ONE_SEED)
    feed.advance(50)
    with running(store.settings) as url:
        visit(page, f"{url}/studies/{feed.study_id}/curves")
        plot = drawn(page, "curves")
        postgres.stop()
        try:
            expect(page.get_by_role("alert")).to_contain_text("The database does not answer.")
            expect(page.locator("#connection")).to_have_text("Offline")
            expect(page.locator("#curves")).to_have_attribute("data-state", "drawn")
        finally:
            postgres.start()
        feed.finish()
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator("#study .badge")).to_have_text("finished")
        wait_for(lambda: curve_extent(plot)[1] > 190, "the episodes stored since")
        page.goto("about:blank")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(site, page):
    feed, url = site.training(20)
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        visit(tab, f"{url}/runs")
    feed.advance(20)
    for tab in tabs:
        expect(tab.locator("#runs tbody tr").first).to_contain_text("400 of 2,000")


def test_pause_resume_add_seeds_cancel_and_delete(empty_site, page, watch):
    visit(page, empty_site.url)
    expect(page.locator("main")).to_contain_text("No studies yet")
    page.request.post(f"{empty_site.url}/api/studies", data={"preset": "demo", "seeds": [1]})
    page.locator("#studies h2 a").click()
    settled(page)
    state = page.locator("#study .badge")
    page.get_by_role("button", name="Pause").click()
    expect(state).to_have_text("paused")
    expect(page.locator("#add-seeds .primary")).to_have_text("Add, and stay paused")
    page.keyboard.press("Enter")  # the same button, now Resume
    expect(state).to_have_text("waiting")

    watch.expected.append("status of 422")
    page.get_by_role("button", name="Add seeds").click()
    page.get_by_label("New seeds").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#seeds-error")).to_contain_text("seeds")
    page.get_by_label("New seeds").fill("2, 3")
    page.keyboard.press("Enter")
    expect(page.locator("#study")).to_contain_text("3 seeds")

    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Confirm").click()
    expect(state).to_have_text("cancelled")
    page.get_by_role("button", name="Delete").click()
    page.keyboard.press("Escape")
    with empty_site.store.engine.connect() as connection:
        assert read_study(connection, 1).spec.seeds == [1, 2, 3]
    watch.expected.append("status of 404")  # for whatever the page has asked as the study goes
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("main")).to_contain_text("No studies yet")


def test_a_failure_shows_its_reason_and_can_be_retried_or_cancelled(site, page):
    feed, url = site.training(20)
    visit(page, f"{url}/export")
    feed.fail("PPO", "The loss became <NaN>. Lower `<lr>`.")
    page.get_by_role("link", name="See the reasons and logs").click()
    expect(page.locator("#runs tbody .badge")).to_have_text(["failed"] * 9)
    page.locator("#runs tbody a").first.click()
    expect(page.locator("#failure")).to_contain_text("The loss became <NaN>. Lower <lr>.")
    expect(page.locator("#failure code")).to_have_text("<lr>")
    settled(page)
    page.get_by_role("button", name="Retry failed runs").click()
    expect(page.locator("#run .badge")).to_have_text("queued")
    page.get_by_role("button", name="Cancel run").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#run .badge")).to_have_text("cancelled")


def test_no_worker_is_explained_on_the_workers_and_replay_pages(site, study, page):
    visit(page, f"{site.url}/workers")
    expect(page.locator("main")).to_contain_text("No worker is online")
    visit(page, f"{study}/replays")
    expect(page.locator("#player-status")).to_contain_text("worker")
