"""What is said of a study's numbers is true of them, in the API, its files and its pages."""

import re
from contextlib import closing

import pytest

from mifi.spec import parse_spec
from mifi_backend.cli.studies import print_summary
from mifi_backend.queue.control import add_seeds, cancel_run, launch_study
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.studies import lock_study, runs_of, settle
from mifi_backend.store.tables import State
from mifi_backend.store.trials import Trial
from tests.api.support import ONE_RUN, SMALL, ok, rows_of, serving
from tests.exchange.labs import summary_of
from tests.support import generated
from tests.support.generated import Feed, generate_study
from tests.support.servers import local_settings

SHORT = SMALL | {"total_steps": 150 * 60, "hyperparameters": {"PPO": {"n_steps": 64}}}
SAC = SHORT | {"algorithms": ["SAC"], "lofi_percent": [0, 50]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(Store(local_settings(tmp_path_factory.mktemp("wording")))) as opened:
        migrate(opened)
        yield opened


@pytest.fixture(scope="module")
def site(store):
    with serving(store.settings) as client:
        yield client


def figure_of(site, study_id, name, **options):
    return ok(site.get(f"/api/studies/{study_id}/figures/{name}", params=options))


def caption_of(*arguments, **options):
    meta = figure_of(*arguments, **options)["layout"]["meta"]
    return " ".join([meta["title"], meta["explanation"], meta["note"]])


def tiles_of(*arguments, **options):
    return figure_of(*arguments, **options)["data"][-1]["text"]


def test_rewards_are_not_compared_across_reward_functions_but_safety_is(store, site):
    variants = {
        "lenient": {"task": {"intrusion_penalty": 0.3}},
        "narrow": {"task": {"separation_nm": 3}},
        "farsighted": {"task": {"observed_aircraft": 6}},
    }
    study_id = generate_study(store, SAC | {"variants": variants})
    compared = {name: set() for name in variants}
    for row in rows_of(site.get(f"/api/studies/{study_id}/variants.csv")):
        compared[row["variant"]].add(row["measure"])

    of_conduct = {"sector_share", "outside_share", "heading_commands", "reversals"}
    assert compared["narrow"] == {"closest_nm", "extra_distance_nm", "mean_drift_rad"} | of_conduct
    of_conflicts = {"conflict_free_share", "losses_per_hour", "intrusion_steps"}
    assert compared["lenient"] == compared["narrow"] | of_conflicts
    assert compared["farsighted"] > compared["lenient"] | {"eval_reward", "paired_penalty"}
    answers = ok(site.get(f"/api/studies/{study_id}/variants"))["answers"]
    first, *others = next(each["findings"] for each in answers if each["variant"] == "lenient")
    assert first.startswith("Rewards are not compared: with another task.intrusion_penalty")
    assert len(others) == len(compared["lenient"]) == 10
    assert first in site.get(f"/studies/{study_id}/variants").text
    assert "Closest approach" in site.get(f"/api/studies/{study_id}/variants.tex").text


def test_a_modelled_time_is_named_has_no_spread_and_has_the_measured_one_beside_it(store, site):
    study_id = generate_study(store, SAC)
    summary = ok(site.get(f"/api/studies/{study_id}/summary"))
    measured = f"Measured: the whole study took {summary['wall_seconds']:.1f} s"

    latex = site.get(f"/api/studies/{study_id}/table.tex").text
    assert r"Modelled $T" in latex
    assert re.findall(r"& (\S+) \\\\", latex)[:2] == [
        rf"$\approx\mathit{{{seconds}}}$" for seconds in ("63.0", "49.5")
    ]
    for relative, tile in (False, "<i>≈ 49.5</i>"), (True, "<i>≈ −21.4</i>"):
        assert tiles_of(site, study_id, "train_seconds", relative=relative)[1] == tile
    page = site.get(f"/studies/{study_id}").text
    assert "≈&nbsp;49.5 s</i>" in page
    for text in latex, page, caption_of(site, study_id, "train_seconds"):
        assert measured in text
    for row in rows_of(site.get(f"/api/studies/{study_id}/table.csv")):
        assert (row["train_seconds_std"], float(row["study_wall_seconds"])) == (
            "",
            summary["wall_seconds"],
        )


def test_cells_and_tables_have_the_time_that_runs_took_on_the_clock(store, site):
    study_id = generate_study(store, SAC)
    study = ok(site.get(f"/api/studies/{study_id}"))
    seconds = pytest.approx(study["budget_steps"] / generated.STEPS_PER_SECOND)

    cells = ok(site.get(f"/api/studies/{study_id}/summary"))["cells"]
    for each in cells + ok(site.get(f"/api/studies/{study_id}/runs")):
        assert each["clock_seconds"] == seconds
    for row in rows_of(site.get(f"/api/studies/{study_id}/table.csv")):
        assert float(row["clock_seconds"]) == seconds
    assert r"& $4.50$ & $\approx" in site.get(f"/api/studies/{study_id}/table.tex").text
    assert '<td class="number">4.5 s</td>' in site.get(f"/studies/{study_id}").text

    unfinished = ok(site.get(f"/api/studies/{generate_study(store, SAC, 0.5)}/summary"))
    assert {cell["clock_seconds"] for cell in unfinished["cells"]} == {None}


@pytest.mark.parametrize(("reward", "shown"), [(0.00312, "0.0031"), (-54321.4, "−54,321")])
def test_a_reward_is_shown_with_the_digits_that_its_size_needs(store, site, reward, shown):
    study_id = generate_study(store, SAC)
    with store.write() as session:
        for run in runs_of(session, study_id):
            run.eval_reward = reward

    for page in f"/studies/{study_id}", f"/studies/{study_id}/runs", f"/runs/{run.id}":
        assert re.search(f">{shown}[ <]", site.get(page).text), page


def test_cells_no_better_than_straight_flight_are_marked_and_verdicts_told_without(
    store, site, monkeypatch
):
    monkeypatch.setitem(generated.FINAL_REWARD, "A2C", -45)
    grid = SHORT | {"lofi_percent": [0, 30, 60, 100]}
    study_id = generate_study(store, grid | {"algorithms": ["A2C", "PPO", "SAC"]})
    cells = ok(site.get(f"/api/studies/{study_id}/summary"))["cells"]
    statistics = ok(site.get(f"/api/studies/{study_id}/statistics"))
    sound = ok(site.get(f"/api/studies/{generate_study(store, grid)}/statistics"))

    assert [cell["beats_baseline"] for cell in cells] == [False] * 4 + [True] * 8
    assert [gain["beats_baseline"] for gain in statistics["gains"]] == [False] * 3 + [True] * 6
    assert statistics["cautions"][0].startswith("No better than straight flight: A2C.")
    assert sound["cautions"] == []
    for verdict, without in zip(statistics["verdicts"], sound["verdicts"], strict=True):
        assert verdict["outcome_without_weak_cells"] == without["outcome"]
        assert verdict["sentence"].endswith(f"is {without['outcome']}. {without['sentence']}")
        assert without["outcome_without_weak_cells"] is None
    assert ["‡" in tile for tile in tiles_of(site, study_id, "eval_reward")] == [True] * 4 + [
        False
    ] * 8
    assert r"A2C & 30$^\ddagger$" in site.get(f"/api/studies/{study_id}/table.tex").text


def test_a_gain_that_ends_below_straight_flight_is_not_bold(store, site, monkeypatch):
    monkeypatch.setattr(generated, "_level", lambda spec, run: -90 + run.lofi_percent)
    study_id = generate_study(store, SAC)
    statistics = ok(site.get(f"/api/studies/{study_id}/statistics"))
    assert statistics["gains"][0]["significant"]
    assert "no better than straight flight" in statistics["headline"]["sentence"]
    page = site.get(f"/studies/{study_id}/statistics").text
    assert "<strong>+" not in page
    assert statistics["cautions"][0] in page


def test_studies_are_compared_by_their_resolved_specs(store, site):
    def differences(*changes):
        ids = [launch_study(store, parse_spec(ONE_RUN | change)) for change in changes]
        found = ok(site.get("/api/comparison", params={"study": ids}))["differences"]
        return {each["field"]: (*each["values"], bool(each["caution"])) for each in found}

    def sac(**values):
        return {"hyperparameters": {"SAC": values}}

    plain = {"variants": {"v": sac(tau=0.1)}}
    more = sac(tau=0.1, gamma=0.9) | {"schedule": "blend", "n_envs": 3}
    assert differences(plain, {"variants": {"v": more}}) == {
        "variants.v.n_envs": ("6", "3", True),
        "variants.v.schedule": ("switch", "blend", False),
        "variants.v.hyperparameters.SAC.gamma": ("0.99", "0.9", False),
    }
    assert differences(plain, {"variants": {"v": sac(tau=0.1, gamma=0.99)}}) == {}
    assert list(differences(plain, plain | {"n_envs": 3})) == ["n_envs"]


def test_captions_give_the_window_that_was_used_and_the_values_that_are_shown(store, site):
    study_id = generate_study(store, SAC | {"n_envs": 16, "total_steps": 150 * 320})
    texts = [
        caption_of(site, study_id, name) for name in ("paired_penalty", "recovery", "transfer")
    ]
    texts += [
        site.get(f"{path}").text
        for path in (f"/studies/{study_id}", f"/api/studies/{study_id}/table.tex")
    ]
    for text in texts:
        assert "A window is 112 episodes." in text
        assert "100 episodes" not in text
    assert "Higher is better" in caption_of(site, study_id, "eval_reward")
    assert "Higher is better" not in caption_of(site, study_id, "eval_reward", relative=True)
    assert "percentage of" in caption_of(site, study_id, "recovery", relative=True)


def test_the_headline_says_what_it_left_out_and_why(store, site):
    feed = Feed(store, SAC | {"seeds": [1, 2]})
    feed.finish()
    path = f"/api/studies/{feed.study_id}"
    best = ok(site.get(f"{path}/statistics"))["headline"]
    add_seeds(store, feed.study_id, [3])
    assert ok(site.get(f"{path}/statistics"))["headline"]["title"].endswith("so far")
    added = [run for run in ok(site.get(f"{path}/runs")) if run["seed"] == 3]
    cancel_run(store, next(r["id"] for r in added if r["lofi_percent"] == best["lofi_percent"]))
    feed.start_jobs()
    feed.finish()

    headline = ok(site.get(f"{path}/statistics"))["headline"]
    assert headline["eval_reward"]["mean"] < best["eval_reward"]["mean"]
    assert headline["title"].endswith("scores best among the cells with at least 3 seeds")
    few, lost = headline["left_out"]
    assert "fewer than 3 evaluated seeds" in few
    assert few.endswith(f"SAC at {best['lofi_percent']:g}% LoFi.")
    assert lost == "Left out for having no evaluation: 1 cancelled run."
    assert f"{few} {lost}" in site.get(f"/studies/{feed.study_id}").text


def test_so_does_a_search_that_has_ended(store, site):
    space = {"tau": {"low": 0.01, "high": 0.1}}
    study_id = launch_study(
        store, parse_spec({"kind": "search", "trials": 2, "seeds": [0], "space": space})
    )
    with store.write() as session:
        study, (scored, other) = lock_study(session, study_id), runs_of(session, study_id)
        session.add(Trial(study_id=study_id, number=1, hyperparameters={"tau": 0.05}, score=-5))
        scored.state, other_id = State.FINISHED, other.id
        settle(session, study)
    assert "is the best so far" in site.get(f"/studies/{study_id}").text

    cancel_run(store, other_id)
    page = site.get(f"/studies/{study_id}").text
    assert "Trial 1 is the best<" in page
    assert "Left out for having no score: 1 cancelled trial." in page


def test_the_command_prints_both_penalties_and_marks_what_is_modelled(store, capsys):
    study_id = generate_study(store, SAC)
    print_summary(store, study_id, as_json=False)
    cell = summary_of(store, study_id)["cells"][1]
    paired, raw = (
        f"{cell[name]['mean']:.2f} ± {cell[name]['std']:.2f}"
        for name in ("paired_penalty", "transfer_penalty")
    )
    assert f"{paired} {raw} ≈ 49.50 " in " ".join(capsys.readouterr().out.split())
