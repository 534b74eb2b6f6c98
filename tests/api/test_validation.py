"""Stored validations as files, figures and the training that it takes to reach a threshold."""

from dataclasses import replace

import pytest
from sqlmodel import col, select

from mifi.learning.interface import Validation
from mifi_backend.store.episodes import write_rounds
from mifi_backend.store.studies import lock_study
from mifi_backend.store.tables import Run
from tests.api.support import ONE_RUN, fields_of, ok, rows_of
from tests.support.generated import STEP_SECONDS, Feed, generate_study

# Four validations, 1,500 steps apart. The 50% split switches at the second.
STUDY = ONE_RUN | {"lofi_percent": [0, 50, 100], "seeds": [1, 2, 3], "n_envs": 5}
STUDY |= {"total_steps": 6000, "eval_every": 1500, "validation_episodes": 7}
REWARDS = {
    0: [[-9, -6, -4, -3], [-9, -5, -7, -4], [-9, -8, -7, -6]],
    50: [[-8, -5, -4, -2], [-8, -7, -3, -2], [-8, -6, -6, -1]],
    100: [[-8, -5, -6, -6], [-8, -7, -7, -7], [-8, -6, -8, -8]],
}


class Scripted(Feed):
    def reports(self, run, rounds):
        for report in super().reports(run, rounds):
            if report.validation:
                reward = REWARDS[run.lofi_percent][run.seed - 1][report.step // 1500 - 1]
                metrics = {"conflict_free_share": 0.5} if run.seed == 1 else {}
                report = replace(report, validation=Validation(reward, metrics, 7, 1050, 0.5))
            yield report


@pytest.fixture(scope="module")
def study(shared_store):
    feed = Scripted(shared_store, STUDY)
    feed.finish()
    return f"/studies/{feed.study_id}"


def cells(api, study, **query):
    found = ok(api.get(f"{study}/threshold", params=query))
    shown = ("reached", "unfinished", "steps", "hifi_steps")
    return [tuple(cell[name] for name in shown) for cell in found["cells"]]


def test_the_file_has_a_row_for_each_validation(api, study):
    rows, run = rows_of(api.get(f"{study}/validation.csv")), ok(api.get(f"{study}/runs"))[3]
    assert list(rows[0])[:5] == ["run_id", "step", "hifi_steps", "reward", "intrusion_steps"]
    assert len(rows) == 9 * 4
    own = [row for row in rows if row["run_id"] == str(run["id"])]
    assert [(int(r["step"]), int(r["hifi_steps"]), float(r["reward"])) for r in own] == [
        (1500, 0, -8),
        (3000, 0, -5),
        (4500, 1500, -4),
        (6000, 3000, -2),
    ]
    assert (own[0]["conflict_free_share"], own[0]["closest_nm"]) == ("0.5", "")
    detail = ok(api.get(f"/runs/{run['id']}"))
    used = {"runs": 1, "validations": 4, "episodes": 28, "steps": 4200, "seconds": 2}
    assert (detail["validation"], detail["hifi_steps"], detail["steps"]) == (used, 3000, 6000)


def test_against_hifi_steps_lofi_is_one_point_at_zero(api, study):
    def line(name, split, **query):
        rows = rows_of(api.get(f"{study}/figures/{name}.csv", params=query))
        return [row for row in rows if float(row["lofi_percent"]) == split]

    def points(*which):
        return [(float(row["hifi_steps"]), round(float(row["reward"]), 2)) for row in line(*which)]

    assert points("validation", 50) == [(0, -6), (1500, -4.33), (3000, -1.67)]
    assert points("validation", 100) == [(0, -7)]
    assert [int(row["step"]) for row in line("validation_steps", 100)] == [1500, 3000, 4500, 6000]
    (pure,) = line("validation", 100)
    assert [float(pure[end]) for end in ("low", "high")] == pytest.approx([-9.4841, -4.5159], 1e-4)
    traces = {trace["uid"]: trace for trace in ok(api.get(f"{study}/figures/validation"))["data"]}
    assert (traces["level-SAC-100p0"]["x"], traces["level-SAC-100p0"]["y"]) == ([0, 6000], [-7, -7])

    assert len(line("validation", 50, seeds="single")) == 9
    (share,) = line("validation", 100, metric="conflict_free_share")
    assert (share["conflict_free_share"], share["low"], share["n"]) == ("50", "", "1")
    assert fields_of(api.get(f"{study}/figures/validation?metric=luck")) == ["metric"]


def test_a_run_that_never_reaches_the_threshold_counts_as_endless(api, study):
    assert cells(api, study, threshold=-5) == [
        (2, 0, 4500, 4500),
        (3, 0, 4500, 1500),
        (1, 0, None, None),
    ]
    found = ok(api.get(f"{study}/threshold"))
    assert (found["threshold"], found["is_default"]) == (-4, True)
    seconds = 3000 * STEP_SECONDS["lofi"] + 1500 * STEP_SECONDS["bluesky"]
    assert found["cells"][1]["train_seconds"] == pytest.approx(seconds)
    rows = rows_of(api.get(f"{study}/threshold.csv?threshold=-5"))
    assert [row["hifi_steps"] for row in rows[:6]] == ["4500", "3000", "", "0", "1500", "3000"]
    assert fields_of(api.get(f"{study}/threshold?threshold=nan")) == ["threshold"]


def test_a_median_waits_for_the_runs_that_could_change_it(api, shared_store):
    feed = Scripted(shared_store, STUDY | {"lofi_percent": 0})
    study = f"/studies/{feed.study_id}"
    assert ok(api.get(f"{study}/threshold"))["threshold"] is None

    def advance(seed, rounds):
        with shared_store.write() as session:
            lock_study(session, feed.study_id)
            own = select(Run).where(col(Run.study_id) == feed.study_id, col(Run.seed) == seed)
            run = session.exec(own).one()
            write_rounds(session, feed.spec, {run.id: run}, list(feed.reports(run, rounds)))

    advance(1, 8)
    advance(2, 8)
    assert cells(api, study, threshold=-5) == [(2, 1, None, None)]
    advance(3, 6)
    assert cells(api, study, threshold=-5) == [(2, 1, 4500, 4500)]


def test_a_study_without_validation_says_so(api, shared_store):
    study = f"/studies/{generate_study(shared_store, STUDY | {'eval_every': 0, 'seeds': 1})}"
    assert rows_of(api.get(f"{study}/validation.csv")) == []
    assert "eval_every is 0" in ok(api.get(f"{study}/threshold"), 409)["detail"]
    assert "eval_every" in ok(api.get(f"{study}/figures/validation"))["layout"]["meta"]["note"]
