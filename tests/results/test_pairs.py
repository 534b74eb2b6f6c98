"""The paired penalty and recovery equal what the episodes give, in whatever order they came."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from mifi.analysis import Course, analyse
from mifi.analysis.transfer import pair_with_straight_flight
from mifi.hierarchy.interface import TeamEvaluation
from mifi.studies.hierarchy.metrics import converged_generation
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.results.loading import load_results
from mifi_backend.store import Store
from mifi_backend.store.episodes import rewind, write_rounds
from mifi_backend.store.migrate import migrate
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import Episode, Evaluation, Generation, PairedTransfer, Run
from tests.exchange.labs import import_path, summary_of
from tests.exchange.write_released import RELEASED, STORES
from tests.results.test_rollups import SPEC, transfer_by_definition
from tests.support.generated import Feed, generate_study
from tests.support.jobs import rows
from tests.support.servers import local_settings


def rewards_of(store, run_id):
    stored = sorted(rows(store, Episode, run_id=run_id), key=lambda row: row.episode)
    return np.array([row.reward for row in stored])


def test_a_pair_follows_both_its_runs_as_they_advance_and_go_back_apart(store):
    feed = Feed(store, SPEC | {"lofi_percent": [0, 40], "total_steps": 1400, "n_envs": 7})
    random, outcomes = np.random.default_rng(0), set()
    # Each moves one run to a number of episodes. The switch is at 560, and a window is 105.
    moves = [(1, 900), (0, 658), (0, 665), (0, 700), (0, 600), (0, 1400), (1, 672), (1, 1400)]
    for which, stop in [*moves, (0, 707), (0, 0), (0, 1400)]:
        with store.write() as session:
            lock_study(session, feed.study_id)
            run = runs_of(session, feed.study_id)[which]
            rewind(session, feed.spec, {run.id: run}, {run.id: stop // 7 * 7})
            reports = [
                replace(report, reward=report.reward + random.normal(size=7))
                for report in feed.reports(run, stop // 7 - run.episodes // 7)
            ]
            write_rounds(session, feed.spec, {run.id: run}, reports)

        with store.engine.connect() as connection:
            pure, mixed = list_runs(connection, feed.study_id)
        both = min(pure.episodes, mixed.episodes)
        lead = rewards_of(store, mixed.id)[:both] - rewards_of(store, pure.id)[:both]
        expected = transfer_by_definition(lead, 560, 105, 7) or (None, None)
        assert (mixed.paired_penalty, mixed.paired_recovery_episodes) == pytest.approx(expected)
        outcomes.add(mixed.paired_recovery)
    assert outcomes >= {None, "pending", "recovered"}


def test_straight_flight_takes_out_the_luck_that_a_policy_shares_with_it_and_adds_none():
    course = Course(episodes=400, lofi_episodes=200, curves=())
    random, raw, paired = np.random.default_rng(0), [], []
    for _ in range(200):
        straight = random.normal(-28, 29, 400)
        own = 0.2 * straight + random.normal(0, 2, 400) - 3 * (np.arange(400) >= 200)
        paired.append(pair_with_straight_flight(course, own.take, straight.take).penalty)
        raw.append(own[200:300].mean() - own[100:200].mean())
    assert np.mean(paired) == pytest.approx(-3, abs=0.06)
    assert np.std(paired) < np.std(raw) / 2


def test_hypotheses_test_the_paired_penalty_and_the_raw_one_only_where_there_is_none(sqlite_store):
    grid = {"lofi_percent": [30, 60], "seeds": [1, 2, 3], "total_steps": 600, "n_envs": 10}
    for splits, metric in ([0, 30, 60], "paired_penalty"), ([30, 60], "transfer_penalty"):
        study_id = generate_study(sqlite_store, SPEC | grid | {"lofi_percent": splits})
        early, late = (
            cell[metric]["mean"] for cell in summary_of(sqlite_store, study_id)["cells"][-2:]
        )
        with sqlite_store.engine.connect() as connection:
            h2 = analyse(load_results(connection, study_id)).verdicts[1]
        assert h2.findings[0].effect == pytest.approx((early - late) / 3)
        assert ("Dips are paired" in h2.test) == (0 in splits)


def check_pairs(store):
    pure = {
        (r.study_id, r.algorithm, r.seed, r.variant): r for r in rows(store, Run, lofi_percent=0)
    }
    stored = {row.run_id: row for row in rows(store, PairedTransfer)}
    finished = [run for run in rows(store, Run, lofi_percent=50) if run.eval_reward is not None]
    assert finished
    for run in finished:
        reference = pure[run.study_id, run.algorithm, run.seed, run.variant]
        before, after = np.split(rewards_of(store, run.id) - rewards_of(store, reference.id), 2)
        row = stored[run.id]
        assert (row.before_mean, row.after_mean) == pytest.approx((before.mean(), after.mean()))


def check_convergence(store):
    teams = rows(store, Run, algorithm="hierarchy", state="finished")
    assert teams
    for run in teams:
        stored = sorted(rows(store, Generation, run_id=run.id), key=lambda row: row.generation)
        (evaluation,) = rows(store, Evaluation, run_id=run.id)
        found = TeamEvaluation.model_validate_json(evaluation.scenarios).converged_generation
        assert found == converged_generation([row.performance for row in stored])


@pytest.mark.parametrize("release", sorted(STORES.glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_store_gets_todays_figures_from_its_rows(release, tmp_path):
    shutil.unpack_archive(release, (settings := local_settings(tmp_path)).home)
    with closing(Store(settings)) as store:
        migrate(store)
        check_pairs(store)
        check_convergence(store)


def test_so_does_a_released_archive(sqlite_store, tmp_path):
    shutil.unpack_archive(RELEASED / "0.2.0.zip", tmp_path / "archives")
    for path in tmp_path.glob("archives/*.zip"):
        import_path(sqlite_store, path)
    check_pairs(sqlite_store)
    check_convergence(sqlite_store)
