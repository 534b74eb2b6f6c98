"""Each view of a study shows what the API says, and keeps its choices in its address."""

import re

import pytest
from playwright.sync_api import expect

from mifi.analysis.wording import number, percent
from tests.support.browser import click_on, curve_extent, drag_across, drawn, settled, visit
from tests.support.servers import wait_for


def api(page, url):
    return page.request.get(re.sub("/(studies|runs)/", r"/api/\1/", url)).json()


def test_the_overview_leads_with_the_answer(study, page):
    page.set_viewport_size({"width": 1400, "height": 2000})  # so that the heatmaps are in view
    visit(page, study)
    best = api(page, f"{study}/statistics")["headline"]
    cheapest = api(page, f"{study}/summary")["cheapest"]
    expect(page.get_by_role("region", name="The answer")).to_contain_text(cheapest["title"])
    answer = page.get_by_role("region", name="The best score")
    expect(answer.get_by_role("heading")).to_have_text(best["title"])
    gain = best["gain"]
    for share in (gain["gain"], gain["low"], gain["high"]):
        expect(answer.locator(".stats")).to_contain_text(percent(share, signed=True))
    expect(answer.locator(".stats")).to_contain_text(f"{best['hifi_steps_saved']:,} steps")
    expect(answer.locator(".partial")).to_have_count(0)
    assert page.get_attribute("#eval_reward", "data-state") == "drawn", "ready came too early"
    expect(page.locator("#transfer")).to_have_attribute("data-state", "drawn")  # out of view
    for name in ("paired_penalty", "train_seconds", "curves"):
        drawn(page, name)
    cell = api(page, f"{study}/summary")["cells"][0]["eval_reward"]
    expect(page.locator("#cells tbody tr").first).to_contain_text(
        f"{number(cell['mean'], 2)} ± {number(cell['std'], 2)}"
    )


def test_curve_controls_redraw_and_survive_a_reload(study, page):
    visit(page, f"{study}/curves")
    plot = drawn(page, "curves")
    page.get_by_label("Show").select_option("Mean drift")
    page.get_by_label("Against").select_option("Steps")
    page.get_by_label("Seeds", exact=True).select_option("Singly")
    page.get_by_label("Smoothing").select_option("30 episodes")
    page.get_by_role("checkbox", name="PPO").uncheck()
    for _ in range(2):
        expect(plot.locator(".annotation")).to_have_text(["SAC"])
        expect(plot.locator(".ytitle")).to_contain_text("rad")
        expect(plot.locator(".xtitle")).to_contain_text("steps")
        expect(page.get_by_label("Smoothing")).to_have_value("30")
        expect(page.get_by_role("checkbox", name="PPO")).not_to_be_checked()
        page.reload()
    page.get_by_role("checkbox", name="SAC").uncheck()
    visit(page, page.url)
    expect(page.locator("#curves .status")).to_contain_text("No run matches")
    expect(page.get_by_role("checkbox", name="SAC")).not_to_be_checked()


def test_zoom_fetches_detail_and_has_an_address(study, page):
    visit(page, f"{study}/curves")
    plot = drawn(page, "curves")
    whole = curve_extent(plot)
    drag_across(page, plot, 0.45, 0.55)
    wait_for(lambda: curve_extent(plot) != whole, "the zoomed data")
    zoomed = curve_extent(plot)
    assert whole[0] < zoomed[0] < 1000 < zoomed[1] < whole[1]
    visit(page, page.url)
    assert curve_extent(plot) == zoomed
    page.get_by_role("button", name="Reset zoom").click()
    wait_for(lambda: curve_extent(plot) == whole, "the whole curve")
    assert plot.evaluate("plot => plot._fullLayout.xaxis.range[1]") >= whole[1]
    assert "x_min" not in page.url


def test_the_transfer_view_is_centred_on_the_switch(study, page):
    visit(page, f"{study}/transfer")
    first, last = curve_extent(drawn(page, "transfer"))
    assert first <= -90 < 90 <= last
    expect(page.locator("#transfer")).to_contain_text("paired −")
    for name in "paired_penalty", "transfer_penalty", "paired_recovery":
        drawn(page, name)
        expect(page.locator(f"#{name} figcaption")).to_contain_text("A window is 100 episodes.")
    page.get_by_role("checkbox", name="PPO").uncheck()
    expect(drawn(page, "paired_penalty").locator(".ytick text")).to_have_text(["SAC"])
    expect(page.locator("#gaps tbody th")).to_have_text([re.compile("^SAC at")] * 2)


def test_a_heatmap_cell_opens_its_runs_and_a_run_its_page(study, page):
    visit(page, f"{study}/heatmaps")
    for name in ("pareto", "metric-conflict_free_share", "recovery"):
        drawn(page, name)
    plot = drawn(page, "eval_reward")
    expect(plot).not_to_contain_text("+")
    page.get_by_label("Values").select_option("Relative to pure HiFi")
    expect(plot).to_contain_text("+")
    expect(page.locator("#eval_reward h2")).to_have_text("Gain over pure HiFi")
    expect(page.locator("#eval_reward figcaption")).not_to_contain_text("Closer to zero")
    click_on(page, plot.locator("text", has_text="+").filter(has_text="±").last)
    page.wait_for_url("**/runs?algorithm=SAC&lofi_percent=*")
    share = page.url.rpartition("=")[2]
    rows = page.locator("#runs tbody th")
    expect(rows).to_have_text([f"SAC at {share}% LoFi, seed {seed}" for seed in (1, 2, 3)])
    rows.first.get_by_role("link").click()
    page.wait_for_url(re.compile(r"/runs/\d+$"))
    settled(page)
    expect(page.locator("#numbers")).to_contain_text(number(api(page, page.url)["eval_reward"], 2))
    drawn(page, "run_curve")
    for panel in ("Actor loss", "Critic loss", "Entropy coefficient", "per second"):
        expect(drawn(page, "diagnostics")).to_contain_text(panel)
    expect(page.locator("#record")).to_contain_text("mifi-lab 0")
    expect(page.locator("#log")).to_contain_text("generated, not trained")


def test_runs_sort_by_keyboard(study, page):
    visit(page, f"{study}/runs")
    rewards = sorted(run["eval_reward"] for run in api(page, f"{study}/runs"))
    heading = page.get_by_role("link", name="Evaluation reward")
    heading.focus()
    for order in (rewards, rewards[::-1]):
        page.keyboard.press("Enter")
        column = page.locator("#runs tbody td:nth-child(4)")
        expect(column).to_have_text([number(reward, 2) for reward in order])
        expect(heading).to_be_focused()


def test_statistics_show_every_verdict_and_the_ranks(study, page):
    visit(page, f"{study}/statistics")
    statistics = api(page, f"{study}/statistics")
    for verdict in statistics["verdicts"]:
        card = page.locator(f"#{verdict['hypothesis']}")
        outcomes = [verdict["outcome"], *(finding["outcome"] for finding in verdict["findings"])]
        expect(card.locator(".badge")).to_have_text(outcomes)
        expect(card).to_contain_text(verdict["test"])
    drawn(page, "gains")
    expect(page.get_by_label("Gains").locator("tbody tr")).to_have_count(len(statistics["gains"]))
    expect(page.locator("#tables")).to_contain_text(f"ρ = {number(statistics['ranks']['rho'], 3)}")


def test_studies_compare_and_their_names_stay_text(site, study, page):
    name = "<b>x</b> & <img src=y>"
    site.finished(name=name, n_envs=20)
    visit(page, site.url)
    expect(page.get_by_role("link", name=name)).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("checkbox", name=name).check()
    page.get_by_role("checkbox", name="Small").last.check()
    page.get_by_role("button", name="Compare").click()
    for table in ("Cheapest cells", "Answers"):
        rows = page.get_by_role("group", name=table).locator("tbody th")
        expect(rows).to_have_text([name, "Small"])
    expect(page.locator("#answers .notice")).to_contain_text("n_envs differs")
    expect(drawn(page, "comparison")).to_contain_text(name)
    page.get_by_label("Compare by").select_option("Transfer penalty, paired")
    expect(drawn(page, "comparison").locator(".ytitle")).to_contain_text(
        re.compile("change|penalty", re.I)
    )
    page.get_by_label("Compare by").select_option("Learning curves")
    page.get_by_role("checkbox", name="PPO").uncheck()
    expect(drawn(page, "comparison").locator(".legendtext")).to_have_count(6)


def test_a_comparison_says_what_it_leaves_out(empty_site, page):
    one_run = {"algorithms": ["SAC"], "lofi_percent": [0], "seeds": [1], "total_steps": 3000}
    for _ in range(13):
        empty_site.finished(**one_run)
    visit(
        page, f"{empty_site.url}/compare?study=99&" + "&".join(f"study={n + 1}" for n in range(13))
    )
    expect(page.locator("#missing")).to_contain_text("no. 99")
    expect(page.locator("#beyond-limit")).to_contain_text("no. 13")
    expect(page.get_by_role("group", name="Answers").locator("tbody th")).to_have_text(
        [f"Small (no. {n + 1})" for n in range(12)]
    )


def test_a_replay_s_controls_go_on_working_after_a_refused_value(study, page, watch):
    watch.expected.append("status of")  # generated runs have no weights to replay
    visit(page, f"{study}/replays?scenario=3&page=2&beside=lofi")
    for refused, wind in ("-1", "10"), ("2.5", "20"):
        page.locator("#choose-scenario").fill(refused)
        page.locator("#choose-scenario").press("Tab")
        page.get_by_label("Added wind").fill(wind)
        page.get_by_label("Added wind").press("Tab")
        expect(page.locator("#wanted")).to_have_attribute(
            "data-flights", re.compile(f"kt.: {wind}")
        )
        expect(page.locator("#choose-scenario")).to_have_value("3")
    expect(page.locator("#why-alone")).to_contain_text("Wind cannot be added to LoFi")
    page.get_by_label("Added wind").fill("")
    page.get_by_label("Added wind").press("Tab")
    expect(page.get_by_label("Beside it").locator(":checked")).to_contain_text("in LoFi")
    assert "page=2" in page.url


def test_the_stress_form_follows_the_policy_s_variant(site, page):
    wide = {"wide": {"task": {"separation_nm": 8}}}
    study = site.finished(algorithms=["SAC"], lofi_percent=[0], total_steps=3000, variants=wide)
    visit(page, f"{study}/stress?test=99")
    expect(page.locator("#gone")).to_contain_text("no stress test 99")
    expect(page.locator("#values-separation_nm")).to_have_value(re.compile("^3, 7.5"))
    page.locator("#values-wind_kt").fill("5")
    page.get_by_label("Policy").select_option(index=5)
    expect(page.locator("#values-separation_nm")).to_have_value(re.compile("^4.8, 12"))
    expect(page.locator("#values-wind_kt")).to_have_value("5")


def test_figures_follow_the_system_theme(study, page):
    visit(page, f"{study}/curves")
    title = drawn(page, "curves").locator(".ytitle")
    light = title.evaluate("text => getComputedStyle(text).fill")
    page.emulate_media(color_scheme="dark")
    expect(title).not_to_have_css("fill", light)
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")


def test_no_column_or_policy_is_cut_at_1280_pixels(study, page):
    page.set_viewport_size({"width": 1280, "height": 200})
    for view in "heatmaps", "runs", "runs?columns=metrics", "replays":
        page.goto(f"{study}/{view}")
        cut = "boxes => Math.max(...boxes.map(box => box.scrollWidth - box.clientWidth))"
        assert page.locator(".scroll").evaluate_all(cut) == 0, view
        if view not in ("heatmaps", "runs"):
            expect(page.get_by_role("link", name="Reversals")).to_be_visible()
    policy = page.get_by_label("Policy")
    width = policy.bounding_box()["width"]
    policy.evaluate("menu => menu.style.cssText = 'width: max-content; max-width: none'")
    assert policy.bounding_box()["width"] <= width


def test_every_page_fits_400_pixels(site, study, page):
    page.set_viewport_size({"width": 400, "height": 800})
    visit(page, study)
    tabs = page.locator("nav.tabs a").evaluate_all("links => links.map(link => link.href)")
    for url in [*tabs, f"{site.url}/runs/1"]:
        visit(page, url)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, url


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/studies/999", 404, "999"),
        ("/launch?preset=none", 422, "preset"),
        ("/x", 404, "Not found"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(site, page, watch, path, status, words):
    watch.expected.append(f"status of {status}")
    assert page.goto(site.url + path).status == status
    expect(page.locator("main")).to_contain_text(words)


def test_a_figure_that_fails_says_why(study, page, watch):
    watch.expected.append("status of 422")
    visit(page, f"{study}/curves?metric=height")
    expect(page.locator("#curves .status")).to_contain_text("Show: should be one of reward")
    page.get_by_label("Show").select_option("Mean drift")
    drawn(page, "curves")


def test_a_figure_narrows_with_its_window(study, page):
    visit(page, f"{study}/curves")
    plot = drawn(page, "curves")
    page.set_viewport_size({"width": 400, "height": 1000})
    width = str(plot.evaluate("plot => plot.clientWidth"))
    expect(plot.locator(".main-svg").first).to_have_attribute("width", width)
    assert int(width) < 400
