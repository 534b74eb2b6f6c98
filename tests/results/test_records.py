"""Counts and figures come from what each run flew, whatever the lengths of its episodes."""

import numpy as np
import pytest

from mifi.analysis.figures import FigureOptions
from mifi.analysis.milestones import unpack_milestones
from mifi_backend.features.studies.figures import build_figure
from mifi_backend.features.studies.queries import read_study
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.queue import control
from mifi_backend.results.curves import load_curves
from mifi_backend.results.diagnostics import list_diagnostics
from mifi_backend.results.loading import load_results
from mifi_backend.store.episodes import rewind, write_rounds
from mifi_backend.store.records import recounted
from mifi_backend.store.studies import lock_study, runs_of
from tests.api.support import ONE_RUN, fields_of, ok, rows_of, serving
from tests.results.test_rollups import transfer_by_definition
from tests.results.uneven import UNEVEN, Flights
from tests.support.generated import Feed


def go_to(feed, step):
    """Forward by writing rounds, some of them twice, or back as to a checkpoint."""
    with feed.store.write() as session:
        lock_study(session, feed.study_id)
        runs = {run.id: run for run in runs_of(session, feed.study_id)}
        truth = {id_: Flights.of(feed.spec, run) for id_, run in runs.items()}
        usage = {id_: flights.usage(step) for id_, flights in truth.items()}
        episodes = {id_: sum(use.episodes for use in uses) for id_, uses in usage.items()}
        rewind(session, feed.spec, runs, *((episodes, usage) if step else ({},)))
        for id_, run in runs.items():
            steps = range(max(run.steps - 200, 100), step + 1, 100)
            write_rounds(session, feed.spec, runs, list(truth[id_].reports(id_, steps)))
    return truth, episodes


def check_curve(connection, result, name, values, switch):
    stored = range(result.episodes)
    buckets = load_curves(connection, [result] * 100, name, {result.run_id: stored})[result.run_id]
    starts, ends = buckets.first_episode, buckets.first_episode + buckets.count
    assert (starts[0], ends[-1]) == (0, result.episodes)
    assert not ((starts < switch) & (switch < ends)).any()
    known = [values[a:b][np.isfinite(values[a:b])] for a, b in zip(starts, ends, strict=True)]
    means = [part.mean() if len(part) else np.nan for part in known]
    np.testing.assert_allclose(buckets.mean, means, atol=1e-4)


def check_transfer(penalty, recovery, rewards, switch, is_over):
    window = min(100, len(rewards) - switch) if is_over else 100
    expected = transfer_by_definition(rewards, switch, window, 1)
    if expected is None:
        assert (penalty, recovery) == (None, None)
    else:
        assert penalty == pytest.approx(expected[0])
        assert recovery == (
            "recovered" if expected[1] else "not_recovered" if is_over else "pending"
        )


def test_uneven_runs_are_right_after_any_writes_and_rewinds(store):
    feed = Feed(store, UNEVEN)
    # Before any episode, round the switch, back over it, and round the end, which adds none.
    for step in (200, 100, 9000, 15_000, 15_600, 14_000, 18_000, 0, 29_900, 30_000, 29_900, 30_000):
        truth, counts = go_to(feed, step)
        with store.engine.connect() as connection:
            progress, is_over = read_study(connection, feed.study_id).progress, step == 30_000
            assert progress.fraction == step / 30_000
            assert progress.total_episodes == (sum(counts.values()) if is_over else None)
            runs = list_runs(connection, feed.study_id)
            pure = {run.seed: truth[run.id].rewards[: run.episodes] for run in runs[:2]}
            for run, result in zip(runs, load_results(connection, feed.study_id).runs, strict=True):
                own, count = truth[run.id], counts[run.id]
                assert (run.episodes, run.steps) == (count, step)
                assert run.hifi_steps == own.usage(step)[1].steps
                assert run.switch_episode == (own.switch if 0 < own.switch < count else None)
                sampled = [row.step for row in list_diagnostics(connection, run.id)]
                assert sampled == list(range(100, step + 1, 100))
                curves = {
                    "reward": own.rewards,
                    "walkers_lost": own.lost,
                    "episode_length": own.lengths,
                }
                for name, values in curves.items() if count else ():
                    check_curve(connection, result, name, values, own.switch)
                rewards = own.rewards[:count]
                check_transfer(run.transfer_penalty, run.recovery, rewards, own.switch, is_over)
                both = min(count, len(pure[run.seed]))
                lead = rewards[:both] - pure[run.seed][:both]
                check_transfer(run.paired_penalty, run.paired_recovery, lead, own.switch, is_over)
    assert {run.recovery for run in runs} == {None, "recovered", "not_recovered"}
    assert len({run.switch_episode for run in runs}) == 3


def test_milestones_do_not_depend_on_how_far_a_run_had_come_before(sqlite_store):
    records = []
    for steps in [6000], [30_000, 7000, 6000]:
        feed = Feed(sqlite_store, UNEVEN)
        for step in steps:
            go_to(feed, step)
        with sqlite_store.engine.connect() as connection:
            records.append([r.course.record for r in load_results(connection, feed.study_id).runs])
    straight, rewound = ([unpack_milestones(r.milestones).tolist() for r in own] for own in records)
    assert rewound == straight


@pytest.mark.parametrize("schedule", ["interleave", "blend"])
def test_milestones_of_a_gradual_schedule_do_not_depend_on_the_batches(sqlite_store, schedule):
    values = {"schedule": schedule, "total_steps": 900_000, "lofi_percent": [40]}
    milestones = []
    for batches in [590], [300, 290]:
        feed = Feed(sqlite_store, ONE_RUN | values)
        for rounds in batches:
            feed.advance(rounds - 1)
            feed.advance(1)
        with sqlite_store.engine.connect() as connection:
            (run,) = load_results(connection, feed.study_id).runs
            milestones += [run.course.record.milestones]
            milestones += [recounted(connection, run.run_id, run.course).record.milestones]
    assert len(set(milestones)) == 1


def test_uneven_curves_are_drawn_against_steps_and_exported_by_name(sqlite_store):
    feed = Feed(sqlite_store, UNEVEN | {"lofi_percent": [50]})
    study = f"/api/studies/{feed.study_id}"
    with serving(sqlite_store.settings) as api:
        for step in 0, 100, 9000, 30_000:
            truth, _ = go_to(feed, step)
            for path in ("", "/curves", "/transfer", "/runs"):
                assert api.get(f"/studies/{feed.study_id}{path}").status_code == 200
            assert api.get("/runs/1").status_code == 200
            assert bool(ok(api.get(f"{study}/figures/transfer"))["data"]) == (step > 15_000)
            assert bool(ok(api.get(f"{study}/figures/lofi_share"))["data"]) == (step > 350)

        mean = rows_of(api.get(f"{study}/figures/curves.csv", params={"smoothing": 50}))
        steps, rewards, n = np.array([(r["steps"], r["reward"], r["n"]) for r in mean], float).T
        assert abs(rewards[steps < 14_900]).max() < 1
        assert rewards[(steps > 15_050) & (steps < 15_500)].max() < -4
        assert set(n) == {2}
        lost = rows_of(api.get(f"{study}/figures/curves.csv", params={"metric": "walkers_lost"}))
        assert np.mean([float(row["walkers_lost"]) for row in lost]) == pytest.approx(0.5, abs=0.02)
        assert fields_of(api.get(f"{study}/figures/curves", params={"metric": "drift"})) == [
            "metric"
        ]

        first = [row for row in rows_of(api.get(f"{study}/episodes.csv")) if row["run_id"] == "1"]
        assert list(first[0])[-4:] == ["reward", "walkers_lost", "wind", "episode_length"]
        assert [int(row["episode_length"]) for row in first] == truth[1].lengths.tolist()
        written = [float(row["walkers_lost"] or "nan") for row in first]
        np.testing.assert_array_equal(written, truth[1].lost)


def test_hifi_steps_are_those_flown_in_the_high_fidelity_simulator(sqlite_store):
    same = {"high_fidelity": "twin", "variants": {"same": {"low_fidelity": "twin"}}}
    finished = Feed(sqlite_store, ONE_RUN | same | {"lofi_percent": [0, 50]})
    finished.finish()
    abandoned = Feed(sqlite_store, ONE_RUN | {"seeds": [1, 2]})
    abandoned.advance(30)
    control.cancel_run(sqlite_store, 5)
    abandoned.finish()
    with serving(sqlite_store.settings) as api:
        cells = ok(api.get("/api/studies/1/summary"))["cells"]
        assert [cell["hifi_steps"] for cell in cells] == [90_000, 45_000, 90_000, 90_000]
        shares = rows_of(api.get("/api/studies/1/figures/lofi_share.csv?variant=same"))
        assert {float(row["lofi_share_percent"]) for row in shares} == {0}

        run = ok(api.get("/api/runs/5"))
        assert (run["hifi_steps"], run["switch_episode"], run["steps"]) == (0, None, 27_000)
        assert run["usage"][0] == {
            "simulator": "lofi",
            "steps": 27_000,
            "episodes": 180,
            "seconds": 13.5,
            "extra_steps": {},
            "chosen_steps": None,
            "watched_rewards": [],
        }
        assert ">13.5 s</td>" in api.get("/runs/5").text
        shares = rows_of(api.get("/api/runs/5/figures/lofi_share.csv"))
        assert max(float(row["steps"]) for row in shares) == 27_000
        (cell,) = ok(api.get("/api/studies/2/summary"))["cells"]
        assert cell["hifi_steps"] == 45_000  # of the run behind its reward


def test_a_variant_whose_lofi_is_the_hifi_simulator_saves_no_steps(sqlite_store):
    feed = Feed(sqlite_store, ONE_RUN | {"low_fidelity": "twin", "high_fidelity": "twin"})
    feed.finish()
    with serving(sqlite_store.settings) as api:
        assert ok(api.get("/api/studies/1/statistics"))["headline"]["hifi_steps_saved"] == 0


@pytest.mark.parametrize(
    ("keep_buffer", "expected"), [(True, [100, 100, 60, 20, 0]), (False, [100, 100, 0, 0, 0])]
)
def test_lofi_experience_ages_out_of_a_buffer_or_is_flushed(sqlite_store, keep_buffer, expected):
    sac = {"buffer_size": 2250}  # two and a half rounds
    values = {"total_steps": 7200, "keep_buffer": keep_buffer, "hyperparameters": {"SAC": sac}}
    Feed(sqlite_store, ONE_RUN | values).finish()
    with sqlite_store.engine.connect() as connection:
        table = build_figure(connection, 1, "lofi_share", FigureOptions()).table
    held = [row.values[-2:] for row in table.rows() if "buffer" in row.values]
    first_at = dict(reversed(held))
    assert [first_at[900 * rounds] for rounds in range(3, 8)] == pytest.approx(expected)


@pytest.mark.parametrize("schedule", ["switch", "interleave", "blend"])
def test_the_area_under_the_share_of_episodes_is_the_split(sqlite_store, schedule):
    Feed(sqlite_store, ONE_RUN | {"lofi_percent": [40], "schedule": schedule}).finish()
    with sqlite_store.engine.connect() as connection:
        table = build_figure(connection, 1, "lofi_share", FigureOptions()).table
    shares = [row.values[-2:] for row in table.rows() if "episodes" in row.values]
    steps, percent = np.transpose(shares)
    assert np.trapezoid(percent, steps) == pytest.approx(40 * 90_000)
