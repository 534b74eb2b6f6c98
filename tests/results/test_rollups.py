"""What is derived at write time equals what the episodes give, however they were written."""

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import update

from mifi.analysis import planned_course
from mifi.analysis.figures import FigureOptions
from mifi_backend.features.studies.figures import build_figure
from mifi_backend.results import curves
from mifi_backend.results.loading import load_results
from mifi_backend.store import tiles
from mifi_backend.store.episodes import rewind, write_rounds
from mifi_backend.store.refresh import refresh_studies
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import CurveTile
from mifi_backend.store.transfers import read_transfers
from tests.api.support import points
from tests.support import generated
from tests.support.generated import Feed, episodes_of

SPEC = {"algorithms": ["SAC"], "seeds": [1], "task": {"episode_steps": 1}, "eval_episodes": 1}


def transfer_by_definition(rewards, switch, window, n_envs):
    """The penalty, and the episodes until recovery or None; None if no window is full."""
    if switch == 0 or len(rewards) < switch + window:
        return None
    before = rewards[max(switch - window, 0) : switch].mean()
    ends = range(switch + window, len(rewards) + 1, n_envs)
    back = next(
        (end - switch for end in ends if rewards[end - window : end].mean() >= before), None
    )
    return rewards[switch : switch + window].mean() - before, back


def check_tiles(connection, spec, run, values):
    switch = spec.lofi_rounds(run.lofi_percent) * spec.n_envs
    for width in tiles.Layout.of(planned_course(spec, run.lofi_percent)).widths:
        stretch = tiles.Stretch(
            run.id, tiles.Grid(switch, width), range(run.episodes), run.episodes
        )
        starts = [e for e in range(run.episodes) if e == 0 or (e - switch) % width == 0]
        counts = np.diff([*starts, run.episodes])
        for metric, series in zip(
            ("reward", "intrusion_steps", "mean_drift_rad"), values, strict=True
        ):
            (buckets,) = tiles.read(connection, metric, [stretch])
            worst = np.minimum if metric == "reward" else np.maximum
            np.testing.assert_array_equal(buckets.first_episode, starts)
            np.testing.assert_array_equal(buckets.count, counts)
            np.testing.assert_allclose(buckets.mean, np.add.reduceat(series, starts) / counts, 1e-5)
            np.testing.assert_allclose(buckets.worst, worst.reduceat(series, starts), 1e-6)


@pytest.mark.parametrize("n_envs", [1, 7])
def test_rollups_follow_any_sequence_of_writes_and_rewinds(store, n_envs):
    values = {"lofi_percent": [0, 1, 40, 90, 100], "total_steps": 4802, "n_envs": n_envs}
    feed = Feed(store, SPEC | values)
    spec, random = feed.spec, np.random.default_rng(n_envs)
    window = -(-100 // n_envs) * n_envs
    # Either side of tile edges, the switches, the windows' ends and the start.
    stops = [1, 240, 241, 239, 0, 1921, 2021, 2020, 2600, 2100, 4000, 3841, 4500, 4802, 4450, 4802]
    truth = {}
    for stop in stops:
        with store.write() as session:
            lock_study(session, feed.study_id)
            runs = {run.id: run for run in runs_of(session, feed.study_id)}
            kept = stop // n_envs * n_envs
            rewind(session, spec, runs, dict.fromkeys(runs, kept))
            reports = []
            for run in runs.values():
                truth.setdefault(run.id, episodes_of(spec, spec.run_of(run)).copy())
                for report in feed.reports(run, (kept - run.episodes) // n_envs):
                    # A resumed run need not repeat itself, so nothing stale may survive.
                    reward = report.reward + random.normal(size=n_envs)
                    reports.append(replace(report, reward=reward))
                    truth[run.id][0, report.first_episode :][:n_envs] = reward
            write_rounds(session, spec, runs, reports)

        with store.engine.connect() as connection:
            transfers = read_transfers(connection, runs)
            for run in runs.values() if kept else ():
                stored = truth[run.id][:, :kept]
                check_tiles(connection, spec, run, stored)
                switch = spec.lofi_rounds(run.lofi_percent) * n_envs
                expected = transfer_by_definition(stored[0], switch, window, n_envs)
                if expected is None:
                    assert run.id not in transfers
                    continue
                found = transfers[run.id]
                assert found.penalty == pytest.approx(expected[0], abs=1e-11)
                assert found.recovery_episodes == expected[1]
                assert found.observed_episodes == (expected[1] or kept - switch)
                unrecovered = "not_recovered" if kept == spec.episodes else "pending"
                assert found.recovery == ("recovered" if expected[1] else unrecovered)


@pytest.fixture
def flat_run_with_dips(sqlite_store, monkeypatch):
    """40,000 episodes of reward −5, but for 40 at the switch and a single one later."""
    values = np.zeros((3, 40_000)) - [[5], [0], [0]]
    values[0, 20_000:20_040], values[0, 31_234] = -25, -300
    monkeypatch.setattr(generated, "episodes_of", lambda spec, run: values)
    feed = Feed(sqlite_store, SPEC | {"lofi_percent": [50], "total_steps": 40_000, "n_envs": 100})
    feed.advance(400)
    with sqlite_store.engine.connect() as connection:
        yield connection, feed, values[0]


def test_coarse_curves_keep_both_dips_at_their_depth(flat_run_with_dips, monkeypatch):
    connection, feed, _ = flat_run_with_dips
    monkeypatch.setattr(curves, "RUN_BUCKETS", 100)

    def lowest(start, stop, **options):
        figure = build_figure(connection, feed.study_id, "curves", FigureOptions(**options))
        x, y = points(figure.data)
        return y[(x > start) & (x < stop)].min()

    assert lowest(19_000, 21_000, smoothing=20, width=400) == pytest.approx(-25)
    assert lowest(30_000, 33_000, smoothing=0, width=400) == pytest.approx(-300)


@pytest.mark.parametrize(
    "wanted",
    [range(40_000), range(19_990, 90_000), range(20_100, 39_000), range(5, 19_600)],
    ids=str,
)
def test_mixed_widths_cover_a_range_without_gap_or_overlap(flat_run_with_dips, monkeypatch, wanted):
    connection, feed, rewards = flat_run_with_dips
    monkeypatch.setattr(curves, "RUN_BUCKETS", 100)
    (run,) = load_results(connection, feed.study_id).runs
    (buckets,) = curves.load_curves(connection, [run], "reward", {run.run_id: wanted}).values()

    starts, ends = buckets.first_episode, buckets.first_episode + buckets.count
    assert len(starts) < 200
    assert starts[0] <= wanted.start < min(wanted.stop, 40_000) <= ends[-1]
    assert starts[1:].tolist() == ends[:-1].tolist()
    assert (buckets.count[abs(starts - 20_000) < 300] <= 8).all()
    means = [rewards[start:end].mean() for start, end in zip(starts, ends, strict=True)]
    assert buckets.mean == pytest.approx(means)


@pytest.mark.parametrize("lead", [1, 6, 300])
def test_runs_go_back_to_one_episode_from_different_ends(store, lead):
    values = {"algorithms": ["SAC", "PPO"], "lofi_percent": [0], "total_steps": 4000, "n_envs": 1}
    feed = Feed(store, SPEC | values)
    feed.advance(160)
    feed.advance(lead, ["PPO"])
    with store.write() as session:
        lock_study(session, feed.study_id)
        runs = {run.id: run for run in runs_of(session, feed.study_id)}
        rewind(session, feed.spec, runs, dict.fromkeys(runs, 150))
        for run in runs.values():
            truth = episodes_of(feed.spec, feed.spec.run_of(run))[:, :150]
            check_tiles(session.connection(), feed.spec, run, truth)


def test_episodes_that_lack_a_metric_have_no_weight_in_its_curve(store, monkeypatch):
    """Of every 16 episodes, the first eight give 0 and only one of the others gives a value: 9."""
    drift = np.tile([*[0] * 8, 9, *[np.nan] * 7], 2500)
    values = np.array([np.zeros(40_000), np.zeros(40_000), drift])
    monkeypatch.setattr(generated, "episodes_of", lambda spec, run: values)
    feed = Feed(store, SPEC | {"lofi_percent": [0], "total_steps": 40_000, "n_envs": 100})
    for rounds in (3, 130, 267):
        feed.advance(rounds)

    def drawn(buckets):
        monkeypatch.setattr(curves, "RUN_BUCKETS", buckets)
        options = FigureOptions(metric="mean_drift_rad", smoothing=640)
        with store.engine.connect() as connection:
            x, y = points(build_figure(connection, feed.study_id, "curves", options).data)
        return y[(x > 1000) & (x < 39_000)]

    for buckets in (100, 1000, 5000):  # of 512, 64 and 8 episodes
        assert drawn(buckets) == pytest.approx(1, abs=1e-5)

    with store.write() as session:  # as release 0.3.0 stored them
        session.exec(update(CurveTile).values(missing=None))
    assert drawn(5000) == pytest.approx(4.5, abs=1e-5)
    with store.write() as session:
        refresh_studies(session.connection())
    assert drawn(5000) == pytest.approx(1, abs=1e-5)
