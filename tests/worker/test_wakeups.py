"""With heartbeats an hour apart, only Celery can tell a worker that there is a job."""

from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.queue.wakeups import wake
from mifi_backend.store.tables import Job, Queue, State, Worker
from tests.support.jobs import launch, rows
from tests.support.lab import started, wait_for


def test_a_wake_up_starts_a_job_once_however_often_it_comes(store, request):
    settings = store.settings.model_copy(
        update={"heartbeat_seconds": 3600, "lease_seconds": 20_000}
    )
    study_id = launch(store)

    def is_idle():
        done = all(job.state == State.FINISHED for job in rows(store, Job))
        return done and rows(store, Worker, job_id=None)

    with started(settings, "worker", "--queue", "short"):
        wait_for(is_idle, "the baseline")
        for scenario in range(3):
            if scenario == 2 and settings.broker_url.startswith("redis"):
                redis = request.getfixturevalue("redis")
                redis.stop()
                redis.start()
            request_replay(store, study_id, ReplayRequest(baseline="straight", scenario=scenario))
            wait_for(is_idle, "a replay")
            wake(settings, Queue.SHORT, 5)
    assert [job.attempt for job in rows(store, Job)] == [1] * 4
