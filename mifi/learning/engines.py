"""The one entry to training."""

from dataclasses import replace

from mifi.learning.boundary import Boundary, Engine
from mifi.learning.cohort.engine import train_cohort
from mifi.learning.interface import Listener, TrainingJob
from mifi.learning.sb3.engine import train_alone


def train(job: TrainingJob, listener: Listener) -> None:
    """Train the job's runs with the spec's engine, until all have ended or the listener stops it.

    Runs that the checkpoint covers go first, and any others then start afresh.
    """
    resumed = [run_id for run_id in job.runs if job.resume and run_id in job.resume.episodes]
    fresh = [run_id for run_id in job.runs if run_id not in resumed]
    engine: Engine
    if job.spec.engine == "sb3":
        engine, groups = train_alone, [resumed, *([run_id] for run_id in fresh)]
    else:
        engine, groups = train_cohort, [resumed, fresh]
    for group in filter(None, groups):
        runs = {run_id: job.runs[run_id] for run_id in group}
        part = replace(job, runs=runs, resume=job.resume if group is resumed else None)
        boundary = Boundary(part, listener)
        engine(part, boundary)
        if boundary.stopped:
            return
