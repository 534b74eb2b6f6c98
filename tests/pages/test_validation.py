"""The view of a study's validations."""

from playwright.sync_api import expect

from mifi_backend.store.studies import runs_of
from tests.support.browser import drawn, visit


def test_validations_appear_live_and_the_threshold_is_the_readers(site, page):
    feed, url = site.training(0, algorithms=["SAC"], total_steps=30_000, final_policy="best")
    visit(page, f"{url}/validation")
    expect(page.locator("#validation")).to_contain_text("No run is validated yet")
    feed.advance(6)
    expect(drawn(page, "validation").locator(".xtitle")).to_have_text("HiFi steps of training")
    table = page.locator("#to-threshold")
    expect(table).to_contain_text("The threshold is the median")

    page.get_by_label("Threshold", exact=True).fill("-7.25")
    page.keyboard.press("Enter")
    expect(table.get_by_role("heading")).to_contain_text("of −7.25")
    expect(page.locator("#validation .note")).to_contain_text("threshold, −7.25")
    expect(table.locator("tbody tr").last).to_contain_text("0 of 3 (3 unfinished)")
    feed.finish()
    expect(table.locator("tbody tr").last).to_contain_text("not reached")
    expect(table).to_contain_text("played 1 episode in HiFi. That adds 1,500 HiFi steps")

    with site.store.write() as session:
        run = runs_of(session, feed.study_id)[0]
        run.policy_step = 27_000
    visit(page, f"{site.url}/runs/{run.id}")
    expect(page.locator("#numbers")).to_contain_text("Step of the best policy27,000")
    expect(page.locator("#usage tfoot")).to_contain_text("10 validations in HiFi")
    drawn(page, "validation_steps")
