"""Flying jobs run one at a time in a real child process, with policies made by hand."""

from functools import partial

import numpy as np

from mifi.core.simulator import Simulator
from mifi.learning.policy import save_network
from mifi.sector.task import Task
from mifi_backend.queue import roster
from mifi_backend.queue.leases import claim
from mifi_backend.queue.slots import Slot
from mifi_backend.store.studies import lock_study, runs_of, settle
from mifi_backend.store.tables import Job, JobKind, Queue, State
from mifi_worker.handlers.curriculum.evaluation import evaluate_run
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware
from mifi_worker.runtime.flying import evaluate_runs
from mifi_worker.runtime.process import Child
from mifi_worker.runtime.runner import run_job
from mifi_worker.runtime.worker import JobTaker
from tests.support.jobs import join, launch, rows

CROWDED = {
    "seeds": [1],
    "lofi_percent": [0],
    "eval_episodes": 6,
    "task": {"episode_steps": 20, "spawn": "inside", "density_per_nm2": 0.015},
}
"""Short episodes that nevertheless have conflicts."""
HEAD_ON = """\
00:00:00.00>POLY AREA 52.4,3.5 52.4,5 51.6,5 51.6,3.5
00:00:00.00>CRE OWN1 A320 52 4 90 FL350 0.76
00:00:00.00>CRE <B>X B738 52.01 4.5 270 FL350 0.76
00:00:00.00>CRE HIGH A320 52 4.2 0 FL390 0.76
00:00:30.00>CRE LATE A320 52.3 4.2 180 FL350 0.76
00:00:40.00>ECHO <i>hello</i>
"""


def turning_policy(turn):
    """It ignores the traffic."""
    layer = np.zeros((2, 31), np.float32), np.array([turn, 0], np.float32)
    spaces = Task().spaces(Simulator(name="lofi"))
    return save_network(
        {"": [layer]}, hidden_tanh=False, output_limit=1, squash=False, spaces=spaces
    )


class Bench:
    def __init__(self, store):
        self.store, self._child = store, Child(store.settings)

    @property
    def child(self):
        if not self._child.alive:
            self._child = Child(self.store.settings)
        return self._child

    def close(self):
        self._child.kill()

    def work_once(self, stopping=lambda: False):
        """As a short worker does. Returns the job that it took."""
        worker = join(self.store, queue=Queue.SHORT)
        if lease := claim(self.store, worker):
            run_job(Attempt(lease, self.child, stopping), Hardware())
        roster.forget(self.store, worker.id)
        return lease and rows(self.store, Job, id=lease.job.id)

    def work(self):
        """Until nothing is left for a short worker."""
        taker = JobTaker(self.store, Slot(queue=Queue.SHORT))
        taker._child = self.child
        taker.take_jobs()
        roster.forget(self.store, taker.row.id)

    def finished_study(self, weights=None, **changes):
        """Without `weights`, each run turns gently at the end, and more sharply at a switch."""
        store = self.store
        study_id = launch(store, **CROWDED | changes)
        with store.write() as session:
            study = lock_study(session, study_id)
            session.add(job := Job(study_id=study_id, kind=JobKind.TRAIN, queue=Queue.TRAIN))
            session.flush()
            for run in runs_of(session, study_id):
                run.job_id, path = job.id, f"{study.folder}/{run.id}.safetensors"
                final = weights or turning_policy(0.02)
                run.weights_path = store.artifacts.write_checked(path, final)
                if 0 < run.lofi_percent < 100:
                    run.switch_weights_path = store.artifacts.write_checked(
                        path, turning_policy(0.5)
                    )
            settle(session, study)
        worker = join(store, study_id=study_id)
        attempt = Attempt(claim(store, worker), self.child, lambda: False)
        evaluate_runs(attempt, partial(evaluate_run, attempt, attempt.spec))
        attempt.write(lambda locked: locked.end_attempt(State.FINISHED))
        roster.forget(store, worker.id)
        self.work()
        return study_id
