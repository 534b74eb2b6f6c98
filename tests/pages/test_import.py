from playwright.sync_api import expect

from tests.formats.log_files import GYM_NAME, gym_log, write, write_experiments
from tests.support.browser import settled, visit


def upload(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)
    page.get_by_role("button", name="Import", exact=True).click()


def test_a_folder_is_imported_once_and_a_bad_file_is_explained(site, page, watch, tmp_path):
    logs = write_experiments(tmp_path / "old", ["SAC"], [0, 50], [1], episodes=40)
    write(logs / "<b>model.zip", "weights")
    visit(page, f"{site.url}/import")
    watch.expected.append("422")
    upload(page, "Choose files", write(tmp_path / GYM_NAME, gym_log([-1.5]) + "1,2\n"))
    expect(page.locator("#refusal")).to_contain_text(f"{GYM_NAME}, line 3: has 2 values")

    page.get_by_label("Name").fill("<i>Old</i> logs")
    upload(page, "Choose a folder", logs)
    expect(page.get_by_role("heading", name="<i>Old</i> logs")).to_be_visible()
    settled(page)
    visit(page, f"{(study := page.url)}/export")
    expect(page.locator("#origin")).to_contain_text("old/<b>model.zip")
    with page.expect_download() as download:
        page.get_by_role("link", name="Archive (zip)").click()
    download.value.save_as(archive := tmp_path / "archive.zip")

    visit(page, f"{site.url}/import")
    upload(page, "Choose files", archive)
    expect(page.locator("#duplicate a")).to_have_attribute("href", study.removeprefix(site.url))
    expect(page.locator("#duplicate")).to_be_visible()
