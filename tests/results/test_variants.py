"""Each run of a study with variants is stored and read by its own variant's spec."""

import numpy as np
import pytest
from sqlalchemy import func, select

from mifi_backend.cli.display import print_summary
from mifi_backend.features.studies.queries import read_study
from mifi_backend.features.studies.runs import list_runs, read_run
from mifi_backend.features.studies.summary import read_summary
from mifi_backend.results.diagnostics import list_diagnostics
from mifi_backend.results.scenarios import list_scenarios
from mifi_backend.store.tables import Episode
from tests.api.support import ONE_RUN
from tests.results.test_rollups import transfer_by_definition
from tests.support.generated import Feed, episodes_of

VARIANTS = {
    "short": {"total_steps": 40_000, "n_envs": 20, "task": {"episode_steps": 100}},
    "blend": {"schedule": "blend"},
}


@pytest.fixture
def study(sqlite_store):
    feed = Feed(sqlite_store, ONE_RUN | {"variants": VARIANTS})
    feed.advance(12)
    feed.finish()
    with sqlite_store.engine.connect() as connection:
        yield connection, feed, list_runs(connection, feed.study_id)


def test_runs_have_their_own_length_switch_and_windows(study):
    connection, feed, (base, short, blend) = study
    assert [
        (r.episodes, r.switch_episode, r.handover_episodes, r.hifi_steps) for r in study[2]
    ] == [
        (600, 300, None, 45_000),
        (400, 200, None, 20_000),
        (600, None, (0, 600), 45_000),
    ]
    for run, planned, n_envs, window in zip(
        (base, short), feed.spec.runs(), (6, 20), (102, 100), strict=False
    ):
        rewards = episodes_of(feed.spec, planned)[0]
        expected = transfer_by_definition(rewards, run.switch_episode, window, n_envs)
        assert (run.transfer_penalty, run.recovery_episodes) == pytest.approx(expected)
    assert (blend.transfer_penalty, blend.recovery, blend.fidelity_gap) == (None, None, None)
    assert blend.train_seconds == base.train_seconds
    in_lofi = select(func.count()).where(Episode.run_id == blend.id, Episode.simulator == "lofi")
    assert connection.scalar(in_lofi) == 300
    assert len(list_diagnostics(connection, short.id)) == 20
    assert read_run(connection, short.id).provenance.spec.n_envs == 20


def test_baselines_and_safety_follow_the_task(study, capsys):
    connection, feed, (base, short, _) = study
    summary = read_summary(connection, feed.study_id)
    assert list(summary.baselines) == ["straight", "mvp", "planner"]
    assert list(summary.variant_baselines) == ["short"]
    for run, cell, baselines in zip(
        (base, short),
        summary.cells,
        (summary.baselines, summary.variant_baselines["short"]),
        strict=False,
    ):
        flown = list_scenarios(connection, run.id, "closest").scenarios
        closest, straight = np.array([(s.closest_nm, s.baseline_reward) for s in flown]).T
        assert closest.tolist() == sorted(closest)
        assert cell.closest_nm.mean == run.closest_nm == pytest.approx(closest.mean())
        spread = baselines["straight"].eval_reward
        assert (spread.mean, spread.std) == pytest.approx((straight.mean(), straight.std(ddof=1)))
    assert summary.baselines != summary.variant_baselines["short"]

    print_summary(read_study(connection, feed.study_id), summary)
    printed = capsys.readouterr().out
    assert "SAC (blend)" in printed
    assert "Baseline `planner (short)`" in printed
