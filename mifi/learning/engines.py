"""The one entry to training."""

from collections import defaultdict
from dataclasses import replace

from mifi.core.errors import refuse
from mifi.learning.calibrating import calibrate_runs
from mifi.learning.cohort.engine import train_cohort
from mifi.learning.devices import multiplying_in, resolve_precision
from mifi.learning.interface import Listener, TrainingJob
from mifi.learning.progress import Engine, Progress
from mifi.learning.sb3.engine import train_alone
from mifi.learning.sb3.starts import age_of, digest_of_weights
from mifi.spec import RunSpec
from mifi.spec.checking import ready_to_run
from mifi.spec.cohorts import learner_of
from mifi.spec.lineage import lineage

_ENGINES: dict[str, Engine] = {"cohort": train_cohort, "sb3": train_alone}
_RESUMED = "resumed"


def train(job: TrainingJob, listener: Listener) -> None:
    """Train the job's runs with their engine, until all have ended or the listener stops it.

    Runs that the checkpoint covers go first, and any others then begin at their starts.
    """
    spec = ready_to_run(job.spec)
    calibrations = calibrate_runs(spec, job.runs.values(), job.calibrations)
    _train_in_groups(replace(job, spec=spec, calibrations=calibrations), listener)


def _train_in_groups(job: TrainingJob, listener: Listener) -> bool:
    """Each to the end of its stage, and then through any later ones. False if it was stopped."""
    groups: dict[object, dict[int, RunSpec]] = defaultdict(dict, {_RESUMED: {}})
    numbers = _numbers_of_weights(job)
    for run_id, run in job.runs.items():
        groups[_group_of(job, run_id, numbers.get(run_id, 0))][run_id] = run
    for key, runs in groups.items():
        if not runs:
            continue
        part = replace(job, runs=runs, resume=job.resume if key == _RESUMED else None)
        progress = Progress(part, listener)
        with multiplying_in(resolve_precision(part.shared, part.algorithm, part.device)):
            _ENGINES[part.engine](part, progress)
        going_on = {run_id: runs[run_id] for run_id in progress.next_starts}
        later = replace(job, runs=going_on, resume=None, starts=progress.next_starts)
        if progress.stopped or (going_on and not _train_in_groups(later, listener)):
            return False
    return True


def _numbers_of_weights(job: TrainingJob) -> dict[int, int]:
    """By run id, which of its lineage's different starts a run has.

    A cohort trains a lineage as one, but its runs may have kept different best policies.
    """
    seen: dict[object, dict[bytes, int]] = defaultdict(dict)
    numbers = {}
    for run_id, run in job.runs.items():
        if (start := job.starts.get(run_id)) and start.usage:
            known = seen[lineage(job.spec, run).branch]
            numbers[run_id] = known.setdefault(digest_of_weights(start), len(known))
    return numbers


def _group_of(job: TrainingJob, run_id: int, weights_number: int) -> object:
    run, start = job.runs[run_id], job.starts.get(run_id)
    if job.resume and run_id in job.resume.episodes:
        return _RESUMED
    spec = job.spec.variant(run.variant)
    if spec.init_from and not start:
        raise refuse("init_from", "needs that run's model.zip among the job's `starts`")
    if spec.engine_of(run.algorithm) == "sb3":
        return run_id
    # A cohort's optimisers have one count of updates, and runs of one lineage one start.
    return learner_of(job.spec, run), job.first_round(run_id), age_of(start), weights_number
