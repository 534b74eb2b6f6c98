import pytest
from sqlalchemy import update

from mifi.spec import parse_spec
from mifi_backend.features.studies.estimates import estimate, seconds_left
from mifi_backend.queue import control
from mifi_backend.store.tables import Job, State
from tests.api.support import ONE_RUN, worker_online
from tests.jobs.test_gpus import ONE_GPU
from tests.support.generated import PROVENANCE, STEPS_PER_SECOND, Feed, generate_study

MEASURED = ONE_RUN | {"eval_episodes": 1}
SECONDS = 90_000 / STEPS_PER_SECOND


def estimated(store, **changes):
    with store.engine.connect() as connection:
        return estimate(connection, store.settings, parse_spec(MEASURED | changes))


def change_jobs(store, *where, **values):
    with store.write() as session:
        session.exec(update(Job).where(*where).values(**values))


def test_without_a_measurement_there_is_memory_but_no_time(sqlite_store):
    small, large = estimated(sqlite_store), estimated(sqlite_store, total_steps=1e6)

    assert small.seconds is None
    assert "No speed has been measured" in small.basis
    assert large.memory_bytes - small.memory_bytes > 900_000 * 31 * 4


def test_time_follows_the_measured_speed_the_work_and_the_workers(store):
    generate_study(store, MEASURED)
    small_batch = {"SAC": {"batch_size": 32}}
    with worker_online(store):
        assert estimated(store).seconds == pytest.approx(SECONDS, rel=1e-3)
        assert estimated(store, total_steps=900_000).seconds == pytest.approx(
            10 * SECONDS, rel=1e-3
        )
        assert estimated(store, hyperparameters=small_batch).seconds < SECONDS / 2
        assert estimated(store, seeds=[1, 2]).seconds > 1.5 * SECONDS
        with worker_online(store, id="lab-2"):
            assert estimated(store, seeds=[1, 2]).seconds == pytest.approx(SECONDS, rel=1e-3)

        change_jobs(store, evaluation_seconds=205.0)  # of which 5 s are taken for its start-up
        assert estimated(store, eval_episodes=10).seconds == pytest.approx(SECONDS + 2005)


def test_the_start_up_of_a_small_evaluation_is_paid_once_and_not_for_each_episode(sqlite_store):
    def evaluated_in(seconds, episodes):
        study_id = generate_study(sqlite_store, MEASURED | {"eval_episodes": episodes})
        change_jobs(sqlite_store, Job.study_id == study_id, evaluation_seconds=seconds)

    def evaluating(episodes):
        return estimated(sqlite_store, eval_episodes=episodes).seconds - SECONDS

    evaluated_in(2.0, episodes=1)
    assert evaluating(1) == pytest.approx(2)
    assert evaluating(1000) == pytest.approx(2 + 999 * 150 / STEPS_PER_SECOND)
    evaluated_in(6.0, episodes=1000)
    evaluated_in(2.0, episodes=1)
    assert evaluating(1000) == pytest.approx(6)


def test_a_speed_from_another_device_is_used_only_for_want_of_one_from_this(sqlite_store):
    generate_study(sqlite_store, MEASURED)
    on_gpu = Job.study_id == generate_study(sqlite_store, MEASURED), Job.algorithm == "SAC"
    faster = {"steps_per_second": 10 * STEPS_PER_SECOND, "gpu_memory_bytes": 1}
    change_jobs(sqlite_store, *on_gpu, provenance=[PROVENANCE | {"device": "GPU"}], **faster)

    with worker_online(sqlite_store):
        assert estimated(sqlite_store).seconds == pytest.approx(SECONDS, rel=1e-2)
    with worker_online(sqlite_store, device="GPU", gpu=True, gpus=ONE_GPU):
        assert estimated(sqlite_store).seconds == pytest.approx(SECONDS / 10, rel=1e-2)


def test_time_left_counts_the_jobs_that_wait_for_the_running_one(sqlite_store):
    twin = {"batch_size": 256, "policy_delay": 1}
    values = MEASURED | {"algorithms": ["DDPG", "TD3"], "hyperparameters": {"TD3": twin}}
    values["hyperparameters"]["DDPG"] = {"policy_kwargs": {"n_critics": 2}}  # the same work
    feed = Feed(sqlite_store, values)
    feed.advance(50, ["DDPG"])

    def left():
        with sqlite_store.engine.connect() as connection:
            return seconds_left(connection, feed.study_id)

    assert left() == pytest.approx(SECONDS, rel=1e-3)
    change_jobs(sqlite_store, Job.algorithm == "TD3", state=State.QUEUED)
    assert left() == pytest.approx(1.5 * SECONDS, rel=1e-3)


def test_time_left_counts_seeds_that_have_no_job_yet(sqlite_store):
    feed = Feed(sqlite_store, MEASURED)
    feed.advance(50)
    control.add_seeds(sqlite_store, feed.study_id, [901, 902])
    with sqlite_store.engine.connect() as connection:
        assert seconds_left(connection, feed.study_id) == pytest.approx(2.5 * SECONDS, rel=1e-2)
