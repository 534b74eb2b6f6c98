"""The books of an extension, with the test in the place of its workers."""

import pytest
from sqlalchemy import delete

from mifi_backend.features.studies.estimates import seconds_left
from mifi_backend.queue import control
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import FidelityGap, Job, Run, State
from tests.exchange.labs import export, summary_of
from tests.support.generated import Feed
from tests.support.jobs import rows, run_states, study_row, training_jobs

# A doubled budget gives the split of 50% the share that another has had.
STUDY = {
    "algorithms": ["PPO", "SAC"],
    "lofi_percent": [0, 25, 50],
    "seeds": [1],
    "total_steps": 48_000,
    "n_envs": 2,
    "eval_episodes": 3,
}


class Workers(Feed):
    def _evaluate(self, session, run):
        session.exec(delete(FidelityGap).filter_by(run_id=run.id))  # a feed makes one each time
        super()._evaluate(session, run)


def finished(store, feed=None):
    (feed := feed or Workers(store, STUDY)).finish()
    folder = study_row(store, feed.study_id).folder
    with store.write() as session:
        for run in runs_of(session, feed.study_id):
            path = f"{folder}/{run.id}-{run.steps}"
            run.weights_path = run.model_path = run.switch_weights_path = path
            store.artifacts.write(path, b"unread")
    return feed


def extend(feed, steps):
    control.extend_study(feed.store, feed.study_id, steps)
    feed.spec = stored_spec(study_row(feed.store, feed.study_id))


def results(store, study_id):
    """But for its wall time, which goes on counting and which its energy's notes state."""
    with store.write() as session:
        lock_study(session, study_id).wall_seconds = 0
    summary = summary_of(store, study_id)
    tables = [export(store, study_id, name) for name in ("csv", "evaluations-csv")]
    jobs = [job.id for job in training_jobs(store, study_id)]
    return summary, tables, jobs, [run.model_dump() for run in rows(store, Run)]


def test_a_failed_extension_is_retried_with_its_switches_or_cancelled(store):
    feed = finished(store)
    before = results(store, feed.study_id)
    extend(feed, 48_000)
    assert [run.lofi_percent for run in rows(store, Run)] == [0, 12.5, 25] * 2
    feed.start_jobs()
    feed.finish(["PPO"])
    feed.advance(30)
    feed.fail("SAC", "It broke.")
    assert study_row(store, feed.study_id).state == State.FAILED
    with store.write() as session:  # as if they had diverged, each for itself
        for run in runs_of(session, feed.study_id):
            run.failure = run.failure and "It diverged."
            session.get_one(Job, run.job_id).state = State.FINISHED
    control.retry_study(store, feed.study_id)
    assert all(run.switch_weights_path for run in rows(store, Run))
    feed.start_jobs()
    feed.finish(["PPO"])
    feed.fail("SAC", "It broke again.")
    assert study_row(store, feed.study_id).state == State.FAILED
    control.cancel_study(store, feed.study_id)
    assert results(store, feed.study_id) == before
    with pytest.raises(ConflictError, match="has finished, so it cannot be cancelled"):
        control.cancel_study(store, feed.study_id)


def test_cancelled_runs_stay_and_the_last_cancel_undoes_the_extension(sqlite_store):
    store, feed = sqlite_store, Feed(sqlite_store, STUDY)
    feed.advance(100)
    control.cancel_run(store, 2)
    before = results(store, finished(store, feed).study_id)
    extend(feed, 24_000)
    assert run_states(store, feed.study_id)[:3] == [State.QUEUED, State.CANCELLED, State.QUEUED]
    for run in rows(store, Run, state=State.QUEUED):
        control.cancel_run(store, run.id)
    assert results(store, feed.study_id) == before


@pytest.mark.parametrize("whole", [True, False])
def test_the_weights_of_a_cancelled_extension_leave_the_disk(sqlite_store, whole):
    store, feed = sqlite_store, finished(sqlite_store)
    folder = study_row(store, feed.study_id).folder
    before = store.artifacts.sizes(folder)
    extend(feed, 24_000)
    with store.write() as session:  # one run has trained on, and waits for its evaluation
        run = session.get_one(Run, 1)
        run.weights_path, run.model_path = f"{folder}/new-policy", f"{folder}/new-model"
        for path in (run.weights_path, run.model_path):
            store.artifacts.write(path, b"unread")
    if whole:
        control.cancel_study(store, feed.study_id)
    for run in rows(store, Run, state=State.QUEUED):
        control.cancel_run(store, run.id)
    assert store.artifacts.sizes(folder) == before


def test_cancelled_seeds_leave_the_jobs_from_before_an_extension(sqlite_store):
    extend(feed := finished(store := sqlite_store), 24_000)
    feed.start_jobs()
    before = results(store, finished(store, feed).study_id)
    assert len(before[2]) == 4
    control.add_seeds(store, feed.study_id, [2])
    control.cancel_study(store, feed.study_id)
    assert results(store, feed.study_id) == before


def test_the_time_left_is_that_of_the_added_steps(sqlite_store):
    feed, left = finished(sqlite_store), []
    for steps in (6000, 12_000):
        extend(feed, steps)
        feed.start_jobs()
        feed.advance(0, ["PPO"])  # SAC's job, which is far the longer, has not reported
        with sqlite_store.engine.connect() as connection:
            left.append(seconds_left(connection, feed.study_id))
        control.cancel_study(sqlite_store, feed.study_id)
    assert left[1] == pytest.approx(2 * left[0], rel=0.05)


def test_a_run_that_was_cancelled_after_its_training_has_its_penalty_again(sqlite_store):
    late = STUDY | {"algorithms": ["PPO"], "lofi_percent": [0, 90]}  # which has a short window
    store, feed = sqlite_store, Workers(sqlite_store, late)
    feed.advance(feed.spec.rounds)
    control.cancel_run(store, 2)
    before = results(store, finished(store, feed).study_id)
    extend(feed, 24_000)
    control.cancel_run(store, 1)
    assert results(store, feed.study_id) == before
