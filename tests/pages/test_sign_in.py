"""Signing in and out, and what a page says when its cookie is gone."""

import pytest
from playwright.sync_api import expect

from mifi_backend.server import running
from tests.support.browser import settled, sign_in, visit
from tests.support.servers import TOKEN, free_port


@pytest.fixture(autouse=True)
def refusals_are_expected(site, page, watch):
    watch.expected.append("status of 401")
    yield
    sign_in(page.context)


def paste(page, token):
    page.get_by_label("Token").wait_for()
    page.wait_for_load_state()  # its script sends the form
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_the_token_is_asked_for_and_the_address_kept(site, page):
    page.context.clear_cookies()
    page.goto(f"{site.url}/launch")
    paste(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not this server's token")
    paste(page, TOKEN)
    settled(page)
    expect(page.locator("#curl")).to_contain_text("$MIFI_TOKEN")
    assert TOKEN not in page.content()


def test_a_wrong_link_says_why_and_offers_the_form(site, page):
    page.context.clear_cookies()
    assert page.goto(f"{site.url}/api/login?token=stale").status == 401
    expect(page.get_by_role("alert")).to_contain_text("link does not hold this server's token")
    paste(page, TOKEN)
    settled(page)
    assert page.url == f"{site.url}/"


def test_signing_out_ends_this_browsers_access(site, page):
    visit(page, f"{site.url}/api/login?token={TOKEN}")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
    assert page.request.get(f"{site.url}/api/studies").status == 401


def test_a_cookie_lost_on_the_launch_page_leads_to_sign_in_and_loses_no_edit(site, page):
    visit(page, f"{site.url}/launch")
    page.context.clear_cookies()
    page.get_by_label("Name", exact=True).fill("Typed while signed out")
    expect(page.locator("#problems")).to_have_text("You are signed out.")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in").click()
    paste(opened.value, TOKEN)
    settled(opened.value)
    expect(page.locator("#signed-out")).to_be_hidden()

    page.get_by_role("button", name="Launch").click()
    expect(page.locator("h1")).to_contain_text("Typed while signed out")


def test_a_cookie_lost_on_the_import_page_leads_to_sign_in(site, page, tmp_path):
    (log := tmp_path / "monitor.csv").write_text("r,l,t\n1,1,1\n")
    visit(page, f"{site.url}/import")
    page.context.clear_cookies()
    page.locator("input[type=file]").first.set_input_files(log)
    page.locator("#start").click()
    expect(page.locator("#refusal")).to_contain_text("You are signed out.")
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()


def test_a_page_whose_server_has_a_new_token_says_so(sqlite_store, page, watch):
    watch.expected.append("net::ERR_")
    settings, port = sqlite_store.settings, free_port()
    with running(settings, port=port) as url:
        visit(page, f"{url}/launch")
    with running(settings.model_copy(update={"token": None}), port=port):
        expect(page.get_by_role("link", name="Sign in")).to_be_visible()
        expect(page.locator("#offline")).to_be_hidden()
        page.goto("about:blank")
