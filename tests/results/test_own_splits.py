"""Variants that choose their own splits, and share one pure HiFi."""

import csv
import io

import numpy as np
import pytest

from mifi.analysis import analyse, compare_variants
from mifi.analysis.inputs import key_of
from mifi.core.errors import SpecError
from mifi.spec import parse_spec
from mifi.spec.extension import extended
from mifi.spec.splits import split_notes
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.kinds.curriculum.outline import outline_of
from mifi_backend.kinds.interface import TABS
from mifi_backend.queue.control import add_seeds, cancel_study, extend_study
from mifi_backend.results.loading import load_results
from mifi_backend.store.episodes import write_rounds
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import Run
from tests.analysis.studies import study_of
from tests.api.support import serving
from tests.results.test_pairs import rewards_of
from tests.support.generated import Feed, generate_study
from tests.support.jobs import rows

METHODS = {
    "algorithms": ["SAC"],
    "lofi_percent": [0, 50],
    "seeds": [1, 2, 3],
    "total_steps": 30_000,
    "n_envs": 10,
    "eval_episodes": 20,
    "variants": {
        "flushed": {"keep_buffer": False, "lofi_percent": [50, 80]},
        "twin": {"low_fidelity": "twin", "lofi_percent": 100},
        "eager": {"hyperparameters": {"SAC": {"gradient_steps": 2}}, "lofi_percent": [90]},
    },
}
SPEC = parse_spec(METHODS)


@pytest.fixture
def site(sqlite_store):
    with serving(sqlite_store.settings) as client:
        yield client


def test_only_the_chosen_splits_are_trained_and_a_pure_hifi_is_shared_where_it_trains_alike():
    cells = [(run.variant, run.lofi_percent) for run in SPEC.runs() if run.seed == 1]
    assert cells == [
        *[("base", 0), ("base", 50), ("flushed", 50), ("flushed", 80)],
        *[("twin", 100), ("eager", 90)],
    ]
    owners = {variant: owner for (_, variant), owner in SPEC.pure_hifi_owners.items()}
    assert owners == {"base": "base", "flushed": "base", "twin": "base", "eager": None}
    inherits = parse_spec(METHODS | {"variants": {"flushed": {"keep_buffer": False}}})
    assert (len(inherits.runs()), inherits.pure_hifi_owners["SAC", "flushed"]) == (12, "flushed")


def test_a_variant_with_a_lofi_share_needs_a_lofi():
    alone = {"task": {"name": "gymnasium"}, "high_fidelity": "Pendulum-v1", "algorithms": "SAC"}
    with pytest.raises(SpecError, match=r"variants\.a\.low_fidelity: should name a simulator"):
        parse_spec(alone | {"variants": {"a": {"lofi_percent": [50]}}})
    named = {"lofi_percent": [50], "low_fidelity": {"parameters": {"g": 4}}}
    in_use = parse_spec(alone | {"variants": {"a": named}}).tasks_in_use
    assert [len(in_use[name].simulators) for name in ("base", "a")] == [1, 2]


def test_gains_are_against_the_shared_pure_hifi_and_effects_at_the_common_splits():
    pure = np.array([-10.0, -12, -11])
    lead = {(0, "base"): 0, (50, "base"): 1, (50, "flushed"): 2, (80, "flushed"): 3}
    lead |= {(100, "twin"): -4, (90, "eager"): 1}
    study = study_of({("SAC", *cell): pure + size for cell, size in lead.items()}, spec=SPEC)
    gains = {key_of(gain)[1:]: (gain.gain, gain.comparisons) for gain in analyse(study).gains}
    assert gains == {
        (50, "base"): (1 / 11, 1),
        (50, "flushed"): (2 / 11, 2),
        (80, "flushed"): (3 / 11, 2),
        (100, "twin"): (-4 / 11, 1),
    }
    flushed, twin, _ = compare_variants(study).answers
    assert [(e.measure, e.lofi_percent, e.difference) for e in flushed.effects] == [
        ("eval_reward", 50, 1),
        ("lofi_benefit", 50, 1),
    ]
    assert (twin.effects, len(twin.findings)) == ([], 1)


def test_a_variants_best_is_one_of_its_own_cells_though_the_shared_pure_hifi_scores_higher():
    pure = np.array([-10.0, -12, -11])
    rewards = {(0, "base"): pure, (50, "base"): pure - 1, (100, "twin"): [None] * 3}
    rewards |= {(50, "flushed"): pure - 3, (80, "flushed"): pure - 2}
    found = analyse(study_of({("SAC", *cell): own for cell, own in rewards.items()}, spec=SPEC))
    base, flushed, twin = (found.variants[name].headline for name in ("base", "flushed", "twin"))
    assert (base.lofi_percent, base.left_out, twin) == (0, [], None)
    assert (flushed.lofi_percent, flushed.eval_reward.mean, flushed.gain.gain) == (80, -13, -2 / 11)
    assert flushed.title == "SAC (flushed) with 80% LoFi scores best in its variant"
    assert flushed.left_out == ["The pure HiFi that it shares scores higher (−11.0)."]


@pytest.mark.parametrize("pure_first", [True, False])
def test_a_switch_is_paired_with_the_shared_pure_hifi_whichever_trains_first(store, pure_first):
    feed = Feed(store, METHODS | {"seeds": [1]})
    with store.write() as session:
        runs = feed.open_runs(session, "SAC")
        for run in runs if pure_first else runs[::-1]:
            write_rounds(session, feed.spec, {run.id: run}, list(feed.reports(run, 20)))
    with store.engine.connect() as connection:
        pure, _, flushed, *_, eager = list_runs(connection, feed.study_id)
    before, after = np.split(rewards_of(store, flushed.id) - rewards_of(store, pure.id), 2)
    assert flushed.paired_penalty == pytest.approx(after.mean() - before.mean())
    assert eager.paired_penalty is None


def test_every_page_figure_and_table_shows_a_ragged_grid(sqlite_store, site):
    study_id = generate_study(sqlite_store, METHODS)
    with sqlite_store.engine.connect() as connection:
        outline = outline_of(load_results(connection, study_id))
    api = f"/api/studies/{study_id}"
    paths = [f"/studies/{study_id}/{tab}".rstrip("/") for tab in TABS if outline.has_tab(tab)]
    paths += [f"{api}/figures/{name}?relative=true" for name in outline.figures]
    paths += [f"{api}/{name}" for name in ("table.tex", "variants.tex")]
    paths.append(f"/studies/{study_id}/report.html")
    assert {path for path in paths if site.get(path).status_code != 200} == set()
    table = csv.DictReader(io.StringIO(site.get(f"{api}/table.csv").text))
    assert [row["variant"] for row in table if row["gain"]] == ["base", *["flushed"] * 2, "twin"]


def test_added_seeds_and_extensions_follow_each_variants_splits(sqlite_store):
    def splits(study_id):
        return [run.lofi_percent for run in rows(sqlite_store, Run, study_id=study_id, seed=seed)]

    study_id, seed = generate_study(sqlite_store, METHODS), 4
    add_seeds(sqlite_store, study_id, [seed])
    assert splits(study_id) == [0, 50, 50, 80, 100, 90]

    longer = [run.lofi_percent for run in extended(SPEC, 30_000).runs() if run.seed == 1]
    assert longer == [0, 25, 25, 40, 100, 45]
    study_id, seed = generate_study(sqlite_store, METHODS), 1
    with sqlite_store.write() as session:
        model = f"{lock_study(session, study_id).folder}/model.zip"
        for run in runs_of(session, study_id):
            run.weights_path = run.model_path = model
    sqlite_store.artifacts.write(model, b"")
    extend_study(sqlite_store, study_id, 30_000)
    assert splits(study_id) == longer
    cancel_study(sqlite_store, study_id)
    assert splits(study_id) == [0, 50, 50, 80, 100, 90]


def test_the_preview_lists_each_variants_splits(site):
    preview = site.post("/api/studies/preview", json=METHODS).json()
    assert [split["hifi_steps"] for split in preview["splits"]] == [30_000, 15_000]
    assert {
        name: [(split["lofi_percent"], split["hifi_steps"]) for split in splits]
        for name, splits in preview["variant_splits"].items()
    } == {"flushed": [(50, 15_000), (80, 6000)], "twin": [(100, 0)], "eager": [(90, 3000)]}


def test_a_comparison_has_each_studys_cheapest_cell(sqlite_store, site):
    ids = [generate_study(sqlite_store, METHODS | own) for own in ({}, {"lofi_percent": [50]})]
    own = site.get(f"/api/studies/{ids[0]}/summary").json()["cheapest"]
    compared = site.get("/api/comparison", params={"study": ids}).json()["studies"]
    assert [study["cheapest"] for study in compared] == [own, None]
    assert site.get("/compare", params={"study": ids}).text.count(own["title"]) == 1


@pytest.mark.parametrize(
    ("method", "note"),
    [
        ({"schedule": "on_conflict"}, "adds one to the HiFi steps"),
        ({"schedule": "adaptive"}, "a split is the most that a run may fly"),
        ({"low_fidelity": {"calibrate": {"lag_seconds": [0, 9]}}}, "on top of its split"),
    ],
)
def test_a_split_that_is_not_all_is_explained_beside_its_results(sqlite_store, site, method, note):
    study_id = generate_study(sqlite_store, METHODS | method | {"variants": {}}, progress=0.1)
    assert note in site.get(f"/studies/{study_id}").text
    assert note in site.get(f"/api/studies/{study_id}/table.tex").text
    assert split_notes(parse_spec(METHODS | method | {"variants": {}, "lofi_percent": 0})) == []
