"""The one entry to training."""

from collections import defaultdict
from dataclasses import replace

from mifi.learning.cohort.engine import train_cohort
from mifi.learning.interface import Listener, TrainingJob
from mifi.learning.progress import Engine, Progress
from mifi.learning.sb3.engine import train_alone
from mifi.spec import RunSpec
from mifi.spec.checking import ready_to_run
from mifi.spec.cohorts import learner_of

_ENGINES: dict[str, Engine] = {"cohort": train_cohort, "sb3": train_alone}
_RESUMED = "resumed"


def train(job: TrainingJob, listener: Listener) -> None:
    """Train the job's runs with their engine, until all have ended or the listener stops it.

    Runs that the checkpoint covers go first, and any others then start afresh.
    """
    job = replace(job, spec=ready_to_run(job.spec))
    groups: dict[object, dict[int, RunSpec]] = defaultdict(dict, {_RESUMED: {}})
    for run_id, run in job.runs.items():
        if job.resume and run_id in job.resume.episodes:
            groups[_RESUMED][run_id] = run
        else:
            alone = job.spec.variant(run.variant).engine_of(run.algorithm) == "sb3"
            groups[run_id if alone else learner_of(job.spec, run)][run_id] = run
    for key, runs in groups.items():
        if not runs:
            continue
        part = replace(job, runs=runs, resume=job.resume if key == _RESUMED else None)
        progress = Progress(part, listener)
        _ENGINES[part.engine](part, progress)
        if progress.stopped:
            return
