"""Watching a study from outside while real workers run it."""

import json

import psutil

from mifi_backend.queue.folders import checkpoint_folder
from mifi_backend.store.tables import ENDED, JobCheckpoints, Run, State, Worker
from tests.support.jobs import rows, study_row, training_jobs
from tests.support.lab import TINY, wait_for

BRISK = {"heartbeat_seconds": 0.25, "lease_seconds": 4, "checkpoint_seconds": 0.2}
ENDLESS = {"total_steps": 4_000_000}


def spec_file(folder, **changes):
    path = folder / "spec.json"
    path.write_text(json.dumps(TINY | changes))
    return path


class Watch:
    """Of a study with one training job, or of its first."""

    def __init__(self, store, study_id):
        self.store, self.study_id = store, study_id

    @property
    def study(self):
        return study_row(self.store, self.study_id)

    @property
    def job(self):
        return wait_for(lambda: training_jobs(self.store, self.study_id), "a plan")[0]

    @property
    def runs(self):
        return rows(self.store, Run, study_id=self.study_id)

    @property
    def episodes(self):
        return max(run.episodes for run in self.runs)

    @property
    def checkpoints(self):
        stored = rows(self.store, JobCheckpoints, job_id=self.job.id)
        return stored[0].newest_first if stored else []

    @property
    def checkpoint_folder(self):
        return checkpoint_folder(self.study, self.job)

    def until(self, condition, what):
        def holds():
            ended = self.study.state in ENDED
            value = condition()
            assert value or not ended, f"the study ended before {what}: {self.job.log}"
            return value

        return wait_for(holds, what)

    def until_state(self, state):
        self.until(lambda: self.study.state == state, f"it was {state}")

    def until_unsaved_episodes(self, attempt=1):
        """Until this attempt or a later one has checkpointed, and stored episodes after that."""

        def has_them():
            episodes, job, checkpoints = self.episodes, self.job, self.checkpoints
            if job.state != State.RUNNING or job.attempt < attempt or not checkpoints:
                return False
            newest = checkpoints[0]
            is_own = newest["index"].startswith(f"{job.attempt}-")
            return is_own and episodes > max(newest["episodes"].values())

        self.until(has_them, "episodes after a checkpoint")

    def processes(self):
        """The worker that has the job, and its child."""

        def find():
            for row in rows(self.store, Worker, id=self.job.worker_id):
                worker = psutil.Process(row.pid)
                return worker, *worker.children()
            return None

        return self.until(find, "a worker took the job")
