"""Stores that released versions wrote open whole, on both databases."""

import json
import shutil
import sqlite3
from contextlib import closing
from io import BytesIO
from operator import attrgetter

import numpy as np
import pytest
from alembic import command
from sqlalchemy import URL, MetaData, create_engine, text

from mifi.hierarchy.teams import load_team
from mifi.learning.policy import load_policy
from mifi.sector.replay import Replay
from mifi.spec import open_spec
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.features.studies.summary import read_summary
from mifi_backend.queue import control
from mifi_backend.server import running
from mifi_backend.store import Store, scenarios
from mifi_backend.store.migrate import alembic_config, migrate
from mifi_backend.store.tables import CurveTile, Evaluation, Job, JobKind, Run, State, Study
from mifi_backend.store.trials import Trial
from tests.store.write_released import RELEASED, as_recorded, facts
from tests.support.jobs import rows
from tests.support.lab import invoke, mifi
from tests.support.servers import http_client, local_settings

PAUSED = {"0.1.0": 4, "0.2.0": 5, "0.3.0": 7}
each_release = pytest.mark.parametrize(
    "release", sorted(RELEASED.glob("*.zip")), ids=lambda p: p.stem
)


def test_every_release_has_its_store():
    assert {path.stem for path in RELEASED.glob("*.zip")} == PAUSED.keys()


def copy_rows(sqlite_file, store):
    """Into Postgres, under the schema of the version that wrote them."""
    source = create_engine(URL.create("sqlite", database=str(sqlite_file)))
    with source.connect() as old, store.write() as session:
        new = session.connection()
        command.upgrade(alembic_config(new), old.scalar(text("SELECT * FROM alembic_version")))
        (schema := MetaData()).reflect(old)
        for table in schema.sorted_tables:
            values = old.execute(table.select()).mappings().all()
            if values and table.name != "alembic_version":
                new.execute(table.insert(), values)
    source.dispose()


@each_release
def test_everything_in_it_can_be_read(release, blank_settings):
    import stable_baselines3

    shutil.unpack_archive(release, home := blank_settings.home)
    with closing(Store(blank_settings)) as store:
        if store.engine.dialect.name == "postgresql":
            copy_rows(home / "mifi.sqlite", store)
        migrate(store)
        assert as_recorded(facts(store)) == as_recorded(
            json.loads((home / "facts.json").read_text())
        )

        finished = rows(store, Run, study_id=1, state=State.FINISHED)
        assert {run.algorithm for run in finished} == {"PPO", "SAC"}
        observations = np.random.default_rng(0).uniform(-1, 1, (5, 31)).astype(np.float32)
        for run in finished:
            flown = scenarios.unpack(rows(store, Evaluation, run_id=run.id)[0].scenarios)
            assert flown["reward"].mean() == pytest.approx(run.eval_reward)
            model_zip = BytesIO(store.artifacts.read(run.model_path))
            model = getattr(stable_baselines3, run.algorithm).load(model_zip)
            actions = load_policy(store.artifacts.read(run.weights_path))(observations)
            assert actions == pytest.approx(
                model.predict(observations, deterministic=True)[0], abs=1e-5
            )
        teams = [store.artifacts.read(run.weights_path) for run in rows(store, Run, study_id=2)]
        assert len([load_team(team) for team in teams]) == 2
        (replay,) = rows(store, Job, kind=JobKind.REPLAY)
        assert (
            len(Replay.model_validate_json(store.artifacts.read(replay.result_path)).frames) == 21
        )

    with running(blank_settings) as url, http_client(url) as client:
        for path in ("figures/curves", "figures/transfer", "figures/eval_reward"):
            assert client.get(f"/api/studies/1/{path}").json()["data"]
        for path in ("/api/runs/1", "/api/runs/1/diagnostics", "/api/studies/1/statistics"):
            assert client.get(path).raise_for_status().json()


def test_the_figures_of_0_2_0_are_metrics_by_name(blank_settings):
    shutil.unpack_archive(RELEASED / "0.2.0.zip", home := blank_settings.home)
    with closing(sqlite3.connect(home / "mifi.sqlite")) as old:
        columns = "conflict_free, losses_per_hour, closest_nm, extra_distance_nm"
        runs, baselines = (
            old.execute(f"SELECT {columns} FROM {table} WHERE study_id = 1 ORDER BY eval_reward")
            for table in ("run", "baseline")
        )
        runs, baselines = list(runs), list(baselines)
        old.execute("UPDATE trial SET score = -3, conflict_free = 0.25")  # none had ended
        old.commit()
    with closing(Store(blank_settings)) as store:
        if store.engine.dialect.name == "postgresql":
            copy_rows(home / "mifi.sqlite", store)
        migrate(store)
        assert rows(store, Trial)[0].metrics == {"conflict_free_share": 0.25}
        with store.engine.connect() as connection:
            summary, listed = read_summary(connection, 1), list_runs(connection, 1)
    figures = attrgetter("conflict_free_share", *columns.split(", ")[1:])
    assert np.allclose([figures(r) for r in sorted(listed, key=lambda r: r.eval_reward)], runs)
    assert np.allclose([figures(baseline) for baseline in summary.baselines.values()], baselines)
    assert all(cell.metrics["intrusion_steps"] for cell in summary.cells)
    for each in (*listed, *summary.cells, *summary.baselines.values()):
        assert each.metrics["sector_share"] is each.metrics["reversals"] is None


def test_what_0_3_0_added_to_a_study_is_kept(tmp_path):
    shutil.unpack_archive(RELEASED / "0.3.0.zip", (settings := local_settings(tmp_path)).home)
    with closing(Store(settings)) as store:
        migrate(store)
    with running(settings) as url, http_client(url) as client:

        def read(path):
            return client.get(f"/api/studies/3{path}").raise_for_status().json()

        study = read("")
        assert (study["tags"], study["notes"], study["priority"]) == (["kept"], "For the paper.", 1)
        assert [link["label"] for link in read("/links")] == ["Reviewer"]
        assert [test["state"] for test in read("/stress-tests")] == ["finished"]
        assert read("/energy")["used"]["kwh"] > 0


def check_length(spec, run):
    if spec.kind == "hierarchy":
        assert run.episodes == spec.generations
    elif spec.kind == "search":
        assert run.episodes == spec.episodes
    elif (own := spec.variant(run.variant)).adapts(run.lofi_percent):
        assert 0 < run.steps <= own.total_steps
    else:
        assert run.steps == own.total_steps
        assert not own.description.episode_steps or run.episodes == own.episodes


@each_release
def test_its_paused_studies_go_on_from_their_checkpoints(release, tmp_path):
    settings = local_settings(tmp_path)
    shutil.unpack_archive(release, settings.home)
    # One worker serves all, where `mifi resume` would start one for each study.
    resumed = invoke(settings, "resume", "--detach")
    assert resumed.exit_code == 0, resumed.stderr
    with closing(Store(settings)) as store:
        rewinds = {study.id: study.rewinds for study in rows(store, Study)}  # an extension is one
    worked = mifi(settings, "worker", "--workers", 1, "--queue", "train", "--until-idle")
    assert worked.returncode == 0, worked.stderr
    before = json.loads((settings.home / "facts.json").read_text())
    assert [study["state"] for study in before.values()].count("paused") == PAUSED[release.stem]
    with closing(Store(settings)) as store:
        after = facts(store)
        for study in rows(store, Study):
            assert (study.state, study.rewinds) == (State.FINISHED, rewinds[study.id])
            assert study.name in invoke(settings, "status", study.id).stdout
            old, new = (set(all_[study.name]["episodes"].splitlines()) for all_ in (before, after))
            assert old <= new
            spec = open_spec(study.spec)
            runs = rows(store, Run, study_id=study.id)
            assert len(runs) == len(spec.runs())
            assert len(new) == (spec.kind != "hierarchy") + sum(run.episodes for run in runs)
            for run in runs:
                check_length(spec, run)


def test_an_upgraded_database_shrinks_when_its_studies_are_deleted(tmp_path):
    settings = local_settings(tmp_path)
    shutil.unpack_archive(RELEASED / "0.2.0.zip", settings.home)
    with closing(Store(settings)) as store:
        migrate(store)
        whole_bytes = (settings.home / "mifi.sqlite").stat().st_size
        for study in rows(store, Study):
            control.delete_study(store, study.id)
    assert (settings.home / "mifi.sqlite").stat().st_size < whole_bytes


@each_release
def test_curves_of_studies_that_went_back_are_made_anew(release, tmp_path):
    """0.3.0 could mix up the curves of runs that went back together."""

    def tiles_after_migration(folder, *changes):
        shutil.unpack_archive(release, (settings := local_settings(folder)).home)
        with closing(sqlite3.connect(settings.home / "mifi.sqlite")) as old, old:
            for change in changes:
                old.execute(change)
        with closing(Store(settings)) as store:
            migrate(store)
            return {
                (t.run_id, t.width, t.metric, t.tile): (t.means, t.worst)
                for t in rows(store, CurveTile)
            }

    spoil = "UPDATE study SET rewinds = 1", "UPDATE curve_tile SET means = zeroblob(length(means))"
    right = tiles_after_migration(tmp_path / "right", "UPDATE study SET rewinds = 0")
    assert tiles_after_migration(tmp_path / "spoiled", *spoil) == right
    assert right
