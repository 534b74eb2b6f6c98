"""A study launched from the form on a real `mifi up`, followed to its replays."""

import zipfile

import pytest
from playwright.sync_api import expect

from mifi.analysis.wording import number
from mifi.spec import write_text
from tests.support.browser import curve_extent, drawn, settled, visit
from tests.support.gate import gated
from tests.support.lab import TINY, running_lab
from tests.support.servers import local_settings, wait_for

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def lab(tmp_path):
    with gated(tmp_path) as gate, running_lab(local_settings(tmp_path), "--workers", 1) as running:
        running.gate = gate
        gate.close()
        yield running


def test_from_the_form_to_the_replays(lab, page):
    workers = page.context.new_page()
    visit(workers, f"{lab.url}/workers")
    launch(page, lab)
    study = page.url
    watch_it_train(page, workers, lab.gate)
    page.get_by_role("link", name="Replays").click()
    settled(page)
    watch_the_worst_scenario(page, lab)
    visit(page, f"{study}/replays?run=2&step=20")
    compare_side_by_side(page)
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator("#record")).to_contain_text("torch")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download model.zip").click()
    assert "policy.pth" in zipfile.ZipFile(started.value.path()).namelist()


def launch(page, lab):
    visit(page, f"{lab.url}/launch")
    page.fill("#yaml", write_text(TINY))
    expect(page.get_by_label("Name", exact=True)).to_have_value("Tiny")
    page.get_by_label("Seeds", exact=True).fill("1")
    page.get_by_label("Total steps").fill("8e3")
    page.get_by_label("High fidelity").select_option("bluesky")
    page.get_by_role("button", name="Launch study").click()
    page.wait_for_url("**/studies/1")
    settled(page)


def watch_it_train(page, workers, gate):
    expect(page.locator("#answer")).to_contain_text("No answer yet")
    expect(workers.locator("tr", has_text="Tiny: 2 SAC runs")).to_contain_text("ago")
    workers.close()
    curves = drawn(page, "curves")
    _, first = curve_extent(curves)
    gate.open()
    wait_for(lambda: curve_extent(curves)[1] > first, "the curve to grow")
    expect(page.locator("#study .badge")).to_have_text("finished")
    wait_for(lambda: curve_extent(curves)[1] > 390, "the whole curve")
    heatmap = drawn(page, "eval_reward")
    filled = """plot => plot._fullData.flatMap(trace => trace.z ?? []).flatMap(row => [...row])
        .filter(Number.isFinite)"""
    wait_for(lambda: len(heatmap.evaluate(filled)) == 2, "the heatmap to fill")


def picture(page, side=0):
    return page.locator("canvas").nth(side).evaluate("canvas => canvas.toDataURL()")


def watch_the_worst_scenario(page, lab):
    expect(page.locator("#player")).to_have_attribute("data-state", "ready")
    run = page.get_by_label("Policy").input_value()
    scenarios = page.request.get(f"{lab.url}/api/runs/{run}/scenarios").json()["scenarios"]
    worst = min(scenarios, key=lambda scenario: scenario["reward"])
    expect(page.get_by_label("Scenario", exact=True)).to_have_value(str(worst["scenario"]))

    clock = page.locator("#clock")
    page.keyboard.press("Home")
    start = picture(page)
    page.keyboard.press("ArrowRight")
    expect(clock).to_contain_text("Step 1 of 20")
    assert picture(page) != start
    page.keyboard.press("Shift+ArrowRight")
    expect(clock).to_contain_text("Step 11 of 20 · 55 s")
    assert "step=11" in page.url
    page.get_by_label("Step", exact=True).fill("0")
    assert picture(page) == start
    page.get_by_label("Speed", exact=True).select_option("100×")
    page.get_by_role("button", name="Play").click()
    expect(clock).to_contain_text("Step 20 of 20")
    reward = page.locator("[data-measure=reward] .reading.first")
    expect(reward).to_have_text(number(worst["reward"], 2))

    scenario = page.get_by_label("Scenario", exact=True)
    scenario.fill(str(scenarios[1]["scenario"]))
    scenario.press("Enter")
    expect(page.locator(".scope").first).to_contain_text(number(scenarios[1]["reward"], 2))
    page.locator("#scenarios tbody a").last.click()
    expect(scenario).to_have_value(str(scenarios[-1]["scenario"]))
    expect(page.locator(".scope").first).to_contain_text(number(scenarios[-1]["reward"], 2))


def compare_side_by_side(page):
    for label in ("The same policy in LoFi", "Before fine-tuning", "Straight flight"):
        page.get_by_label("Beside it").select_option(label)
        expect(page.locator(".scope strong").last).to_have_text(label)
        page.get_by_label("Step", exact=True).fill("2")
        early = [picture(page, side) for side in (0, 1)]
        page.keyboard.press("End")
        assert all(picture(page, side) != early[side] for side in (0, 1))
    expect(page.locator("[data-measure=heading] .reading.second")).to_have_text("0.00")
