"""The form, the YAML and the command are one spec."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from mifi.spec import PRESETS, StudySpec, parse_spec, read_text
from mifi_backend.queue.control import launch_study
from tests.support.browser import visit
from tests.support.servers import TOKEN, require


def spec_in(page):
    """Once every edit has been checked."""
    expect(page.locator("#estimate")).to_have_attribute("aria-busy", "false")
    return parse_spec(read_text(page.input_value("#yaml")))


def paths_in(values, prefix=""):
    for key, value in values.items():
        is_section = isinstance(value, dict) and value
        yield from paths_in(value, f"{prefix}{key}.") if is_section else [prefix + key]


def studies(page, site):
    return page.request.get(f"{site.url}/api/studies").json()


def test_the_form_has_every_field_with_help(site, page):
    visit(page, f"{site.url}/launch")
    fields = page.locator("[data-path]").evaluate_all(
        "all => all.map(one => [one.dataset.path, one.querySelector('.help').textContent])"
    )
    paths = {*paths_in(StudySpec().model_dump()), "task", "hyperparameters"}
    paths |= {f"low_fidelity.{key}" for key in ("parameters", "randomise", "calibrate")}
    paths.add("high_fidelity.parameters")
    assert {path for path, _ in fields} == paths - {"task.name"}
    assert all(text for _, text in fields)


def test_each_preset_comes_through_the_form_unchanged(site, page):
    visit(page, f"{site.url}/launch")
    for name in PRESETS:
        page.get_by_label("Presets").get_by_text(name, exact=True).click()
        page.wait_for_url(f"**preset={name}")
        page.get_by_label("Name", exact=True).fill("007")
        expect(page.locator("#curl")).to_contain_text('"007"')  # a port may have those digits
        expected = parse_spec({"preset": name, "name": "007"})
        assert spec_in(page) == expected
        expect(page.locator("#estimate .value").first).to_have_text(str(len(expected.runs())))


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("lofi_percent", "0, 120", "100"),
        ("seeds", "1, 1", "more than once"),
        ("total_steps", "10", "too small"),
        ("task.separation_nm", "wide", "number"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_queued(site, page, path, text, words):
    visit(page, f"{site.url}/launch")
    before = studies(page, site)
    page.locator("summary", has_text="Task").click()
    field = page.locator(f"[data-path='{path}']")
    field.locator("input").fill(text)
    page.get_by_role("button", name="Launch study").click()
    expect(field.locator("input")).to_be_focused()
    expect(field.locator(".error")).to_contain_text(words)
    expect(page.locator("#problems")).to_contain_text(f"{path}:")
    assert studies(page, site) == before


def test_yaml_fills_the_form_and_its_mistakes_are_named(site, page):
    visit(page, f"{site.url}/launch")
    page.fill("#yaml", "hyperparameters: {SAC: {batchsize: 8}}")
    expect(page.locator("#problems")).to_contain_text("hyperparameters.SAC.batchsize")
    page.fill("#yaml", "algorithms: sac\ntotal_steps: 3e5\nhyperparameters: {sac: {tau: 0.1}}")
    expect(page.get_by_label("Total steps")).to_have_value("300000")
    expect(page.get_by_role("checkbox", name="PPO")).not_to_be_checked()
    expect(page.locator("#problems")).to_be_hidden()
    typed = spec_in(page)
    page.get_by_label("Environments").fill("4")
    expect(page.locator("#curl")).to_contain_text('"n_envs": 4')
    assert spec_in(page) == typed.model_copy(update={"n_envs": 4})


PASTED = """
name: Mine
algorithms: [td3]
lofi_percent: [0, 150]
seeds: [7]
task: {separation_nm: 3}
"""


def test_a_message_shows_its_code_as_code_and_a_users_text_as_text(site, page):
    visit(page, f"{site.url}/launch")
    page.locator("#yaml").fill("[a list]")
    expect(page.locator("#problems code")).to_have_text("preset: demo")
    expect(page.locator("#problems")).not_to_contain_text("`")
    page.locator("#yaml").fill("{'<b>odd`key</b>': 1}")
    expect(page.locator("#problems")).to_contain_text("<b>odd`key</b>")
    page.evaluate("""async () => {
        const main = document.querySelector("script[src*='main.js']").src;
        (await import(new URL("dom.js", main))).toast("<i>Run</i> `<b>it</b>`");
    }""")
    assert page.locator("#toast code").all_inner_texts() == ["<b>it</b>"]
    expect(page.locator("#toast")).to_have_text("<i>Run</i> <b>it</b>")


def test_pasted_yaml_is_mended_in_the_form_and_launched(site, page):
    visit(page, f"{site.url}/launch")
    page.fill("#yaml", PASTED + "n_env: 4\n")
    shares = page.get_by_label("LoFi share (%)")
    expect(shares).to_have_attribute("aria-invalid", "true")
    expect(shares).to_have_value("0, 150")
    expect(page.get_by_role("checkbox", name="TD3")).to_be_checked()
    shares.fill("0, 50")
    expect(shares).not_to_have_attribute("aria-invalid", "true")
    expect(page.locator("#problems")).to_contain_text("n_env")  # which has no field

    page.fill("#yaml", page.input_value("#yaml").replace("n_env:", "n_envs:"))
    page.get_by_role("button", name="Launch study").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Mine")
    expected = parse_spec(read_text(PASTED), ["lofi_percent=0,50", "n_envs=4"])
    assert studies(page, site)[0]["spec"] == expected.model_dump(mode="json")


def test_the_form_never_replaces_yaml_that_cannot_be_read(site, page):
    visit(page, f"{site.url}/launch")
    page.fill("#yaml", broken := PASTED + "variants: {")
    page.get_by_label("Seeds").fill("1")
    page.get_by_role("button", name="Launch study").click()
    expect(page.locator("#problems")).to_contain_text("not valid YAML")
    expect(page.locator("#yaml")).to_have_value(broken)


def test_edits_outlast_reload_and_back_but_not_a_new_visit(site, page):
    visit(page, f"{site.url}/launch?preset=demo")
    page.fill("#yaml", "preset: hierarchy-12\nname: Mine")
    page.get_by_label("LoFi generations").fill("3")
    page.reload()
    expect(page.get_by_label("LoFi generations")).to_have_value("3")

    page.get_by_label("Presets").get_by_text("paper", exact=True).click()
    expect(page.get_by_label("Name", exact=True)).not_to_have_value("Mine")
    page.go_back()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Mine")
    expect(page.locator("#curl")).to_contain_text('"lofi_generations": 3')

    page.get_by_label("Presets").get_by_text("demo", exact=True).click()
    expect(page.get_by_label("Total steps")).to_be_visible()
    assert spec_in(page) == parse_spec({"preset": "demo"})


@pytest.mark.parametrize("values", [{}, {"seeds": "0, 0", "task.spawn": "inside"}])
@pytest.mark.parametrize(
    "text", ["task: 3", "preset: [1]", "", "[1]", "1: 2", "name: \ud800", '"\\ud800": 1', "a: ["]
)
def test_any_text_gets_a_problem_and_no_crash(site, page, text, values):
    headers = {"Content-Type": "application/json"}
    body = json.dumps({"yaml": text, "values": values}).encode()
    draft = page.request.post(f"{site.url}/launch/check", data=body, headers=headers).json()
    assert draft["problems"]


def test_a_ladder_is_chosen_and_then_typed(site, page):
    visit(page, f"{site.url}/launch")
    page.select_option("#low_fidelity", "[lofi, twin]")
    page.fill("input#low_fidelity", "[lofi, {name: twin, parameters: {bank_deg: 30}}]")
    expect(page.locator("#curl")).to_contain_text("bank_deg")
    assert [rung.label for rung in spec_in(page).rungs] == ["lofi", "twin(bank_deg=30)"]


def test_the_sectors_simulators_take_parameters_and_ranges(site, page):
    visit(page, f"{site.url}/launch")
    page.get_by_text("Simulator parameters").click()
    page.get_by_label("High-fidelity parameters").fill("wind_kt: 40")
    page.get_by_label("Drawn for each episode").fill("lag_seconds: [0, 9]")
    page.get_by_label("Fitted to HiFi").fill("wind_east_kt: [-90, 80]")
    expect(page.locator("[id='low_fidelity.calibrate-error']")).to_contain_text("wind_east_kt")
    page.get_by_label("Fitted to HiFi").fill("wind_east_kt: [-80, 80]")
    page.select_option("#high_fidelity", "bluesky")
    expect(page.locator("#curl")).to_contain_text("[-80, 80]")
    assert [simulator.label for simulator in spec_in(page).simulators] == [
        "lofi(lag_seconds drawn in [0, 9], wind_east_kt fitted in [-80, 80])",
        "bluesky(wind_kt=40)",
    ]


def test_variants_are_edited_in_the_form(site, page):
    visit(page, f"{site.url}/launch?preset=ablation")
    variants, error = page.get_by_label("Variants"), page.locator("#variants-error")
    variants.fill("mine: {schedule: blend")
    expect(error).to_contain_text("not valid YAML")
    variants.fill("mine: {n_envs: 0}")
    expect(error).to_contain_text("mine.n_envs: should be greater")
    variants.fill("Mine: {n_envs: 50}")
    expect(page.locator("#curl")).to_contain_text('"variants": {"mine": {"n_envs": 50}}')
    variants.fill("")
    expect(page.locator("#estimate .value").first).to_have_text("40")


def test_a_presets_buffer_follows_the_budget(site, page):
    visit(page, f"{site.url}/launch?preset=paper")
    page.get_by_label("Total steps").fill("9e5")
    buffer = page.locator("[name='hyperparameters.SAC.buffer_size']")
    expect(buffer).to_have_attribute("placeholder", "300000")


def test_the_command_launches_the_same_spec_whatever_its_name(site, page, tmp_path):
    require("curl", "curl")
    name = 'it\'s "$(touch made)" `touch made` \\ é'
    visit(page, f"{site.url}/launch")
    page.get_by_label("Name", exact=True).fill(name)
    expect(page.locator("#curl")).to_contain_text("touch")
    command = f"MIFI_TOKEN={TOKEN}; {page.text_content('#curl')} --silent --noproxy '*'"
    shell = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(shell.stdout)["spec"] == spec_in(page).model_dump(mode="json")
    assert spec_in(page).name == name
    assert not (tmp_path / "made").exists()


def test_choosing_a_task_shows_its_settings_and_keeps_what_was_typed(site, page):
    visit(page, f"{site.url}/launch")
    page.get_by_label("Seeds").fill("7")
    page.get_by_label("Task", exact=True).select_option("gymnasium")
    expect(page.locator("#high_fidelity-error")).to_contain_text("should name a simulator")
    expect(page.locator("[name='task.separation_nm']")).to_have_count(0)
    page.fill("#high_fidelity", "HalfCheetah-v5")
    page.get_by_label("Low-fidelity parameters").fill("frameSkip: 2\nmode: 'true'")
    expect(page.locator("#low_fidelity-error")).to_contain_text("name")
    page.fill("#low_fidelity", "Cheap-v0")
    page.get_by_label("metrics").fill("x, {name: top, key: speed, over_steps: max}")
    expect(page.locator("#curl")).to_contain_text("over_steps")
    expect(page.locator("#estimate")).to_contain_text("checks the study first")
    spec = spec_in(page)
    assert spec.low_fidelity.parameters == {"frameSkip": 2, "mode": "true"}
    assert [metric.info_key for metric in spec.task.metrics] == ["x", "speed"]
    assert (spec.seeds, spec.n_envs, spec.high_fidelity.label) == ([7], 1, "HalfCheetah-v5")

    page.get_by_label("Task", exact=True).select_option("plug-in")
    page.locator("[name='task.name']").fill("landing")
    page.locator("[name='task.settings']").fill("time_limit: 80")
    page.fill("#high_fidelity", "air")
    page.fill("#low_fidelity", "vacuum")
    expect(page.locator("#curl")).to_contain_text('{"name": "landing", "time_limit": 80}')

    page.get_by_label("Task", exact=True).select_option("arrivals")
    expect(page.locator("select#high_fidelity option")).to_have_text(["lofi", "hifi"])
    assert (spec_in(page).task.name, spec_in(page).seeds) == ("arrivals", [7])


def test_a_plugins_algorithm_is_trained_for_as_long_as_it_is_typed(site, page):
    visit(page, f"{site.url}/launch")
    page.get_by_role("checkbox", name="PPO").check()
    expect(page.locator("#curl")).to_contain_text('["PPO", "SAC"]')
    page.get_by_label("From plug-ins").fill("tqc: {batch_size: 512}")
    expect(page.locator("#curl")).to_contain_text('"TQC": {"batch_size": 512}')
    assert spec_in(page).algorithms == ["PPO", "SAC", "TQC"]
    page.get_by_role("checkbox", name="PPO").uncheck()
    expect(page.locator("#curl")).to_contain_text('["SAC", "TQC"]')
    page.get_by_label("From plug-ins").fill("")
    expect(page.locator("#curl")).to_contain_text('["SAC"]')


@pytest.mark.parametrize(
    "text",
    [
        "{task: {reward: calm}, low_fidelity: {name: mine/stiff, parameters: {share: 0.2}}}",
        "{task: {name: landing, gusts: {Peak: [1, 2]}}, high_fidelity: air}",
        "{task: {name: gymnasium, metrics: ['a, b', {name: c, unit: m}], wrappers: [Tax, "
        "{name: TimeLimit, parameters: {max_episode_steps: 9}}]}, high_fidelity: Mine-v0}",
        "{algorithms: [TQC, SAC], hyperparameters: {TQC: {tau: 0.1, policy_kwargs: {n_critics: 3}},"
        " SAC: {policy_kwargs: {features_extractor_class: A, features_extractor_kwargs: {K: 2}}}}}",
        "{kind: search, algorithm: TQC, engine: sb3, space: {tau: [0.1, 0.2]}}",
        "{task: {observed_aircraft: all, sight_nm: 12}, hyperparameters: "
        "{SAC: {policy_kwargs: {encoder: set, net_arch: {pi: [8], qf: [9, 9]}}}}}",
        "{low_fidelity: [lofi, {name: twin, parameters: {bank_deg: 30}}], rung_percent: [90, 10],"
        " schedule: adaptive, lofi_percent: 90}",
        "{low_fidelity: {name: lofi, randomise: {lag_seconds: [0, 9, 3]}, calibrate: "
        "{delay_seconds: [0, 20.0]}}, high_fidelity: {name: twin, parameters: {wind_kt: 9}}}",
        "{preset: search, task: {name: gymnasium}, low_fidelity: {name: A, parameters: {g: 1}}}",
    ],
)
def test_a_clone_of_any_task_has_its_originals_spec(site, page, text):
    spec = parse_spec(read_text(text))
    visit(page, f"{site.url}/launch?clone={launch_study(site.store, spec)}")
    assert spec_in(page).model_dump(exclude={"name"}) == spec.model_dump(exclude={"name"})


def test_a_clone_has_its_originals_spec(site, page):
    nested = {"SAC": {"learning_rate": 1e-5, "policy_kwargs": {"net_arch": [8, 9]}}}
    url = site.finished(hyperparameters=nested, task={"spawn": "inside"}, total_steps=30_000)
    visit(page, f"{url}/export")
    page.get_by_role("link", name="Clone").click()
    expect(page.locator("#estimate")).to_contain_text("measured")
    page.wait_for_selector("body[data-ready]")
    page.get_by_role("button", name="Launch study").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Copy of Small")
    clone, original = studies(page, site)[:2]
    assert clone["spec"] == original["spec"] | {"name": "Copy of Small"}
