"""How long a study will take: measured speeds, carried over to jobs that have not run yet."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select
from sqlmodel import col

from mifi.analysis.wording import count
from mifi.spec import RunSpec, StudySpec
from mifi.spec.cohorts import cohort_memory_bytes, plan_cohorts, step_flops, trained_steps
from mifi_backend.jobs.planning import largest_worker
from mifi_backend.results.models import Estimate
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.settings import Settings
from mifi_backend.store.tables import ENDED, Job, Kind, Run, State, Study, Worker

RECENT_JOBS = 60
# A nominal core. Only ratios between jobs are taken from it; the scale is always a measurement.
_FLOPS_PER_SECOND = 60e9
_BLUESKY_STEP_SECONDS = 30e-6
_LOCKSTEP_SECONDS = 1e-3


@dataclass(frozen=True)
class _Cohort:
    """A training job, planned or under way."""

    spec: StudySpec
    runs: Sequence[RunSpec]
    unevaluated_runs: int
    running: bool = False
    progress: float = 0.0
    steps_per_second: float | None = None
    evaluation_seconds: float | None = None
    device: str = ""

    @property
    def steps(self) -> int:
        return sum(trained_steps(self.spec, self.runs).values())

    @property
    def evaluation_steps(self) -> int:
        return self.spec.eval_episodes * self.spec.task.episode_steps

    @property
    def nominal_seconds(self) -> float:
        return (
            self.steps * step_flops(self.spec, self.runs[0].algorithm) / _FLOPS_PER_SECOND
            + trained_steps(self.spec, self.runs).get("bluesky", 0) * _BLUESKY_STEP_SECONDS
            + self.spec.budget_steps / self.spec.n_envs * _LOCKSTEP_SECONDS
        )


class _Speeds:
    """Jobs whose speed was measured, newest first."""

    def __init__(self, cohorts: Iterable[_Cohort]) -> None:
        self.cohorts = [cohort for cohort in cohorts if cohort.steps_per_second]
        self._nominal = [cohort.nominal_seconds / cohort.steps for cohort in self.cohorts]
        self._evaluation_step_seconds = next(
            (
                c.evaluation_seconds / c.evaluation_steps
                for c in self.cohorts
                if c.evaluation_seconds
            ),
            _BLUESKY_STEP_SECONDS,
        )

    def seconds_left(self, cohort: _Cohort) -> float:
        speed = cohort.steps_per_second or self._carried_over(cohort)
        evaluation_steps = cohort.unevaluated_runs * cohort.evaluation_steps
        training = cohort.steps * (1 - cohort.progress) / speed
        return training + evaluation_steps * self._evaluation_step_seconds

    def _carried_over(self, cohort: _Cohort) -> float:
        """The speed of the most similar job, scaled by the work in a step."""
        nominal = cohort.nominal_seconds / cohort.steps
        known, known_nominal = min(
            zip(self.cohorts, self._nominal, strict=True),
            key=lambda pair: (
                pair[0].spec.engine != cohort.spec.engine,
                pair[0].runs[0].algorithm != cohort.runs[0].algorithm,
                abs(math.log(pair[1] / nominal)),
            ),
        )
        assert known.steps_per_second
        return known.steps_per_second * known_nominal / nominal


def estimate(connection: Connection, settings: Settings, spec: StudySpec) -> Estimate:
    """Raises `SpecError` if one run is too large for every worker."""
    capacity = largest_worker(connection, settings)
    plan = plan_cohorts(spec, spec.runs(), capacity.workers, capacity.memory_bytes, capacity.gpu)
    recent = select(col(Job.id)).where(col(Job.steps_per_second) > 0).order_by(col(Job.id).desc())
    measured = _cohorts(connection, col(Job.id).in_(recent.limit(RECENT_JOBS)))
    devices = set(connection.scalars(select(col(Worker.device)).filter_by(gpu=capacity.gpu)))
    speeds = _Speeds([cohort for cohort in measured if cohort.device in devices] or measured)
    seconds, basis = None, "No speed has been measured yet. Run a study, such as the demo, first."
    if speeds.cohorts:
        cohorts = [_Cohort(spec, runs, len(runs)) for runs in plan]
        seconds = _makespan(map(speeds.seconds_left, cohorts), capacity.workers)
        basis = (
            f"A rough figure for {count(capacity.workers, 'worker')}, scaled from the measured "
            f"speed of {count(len(speeds.cohorts), 'earlier job')}."
        )
    memory_bytes = max(cohort_memory_bytes(spec, runs) for runs in plan)
    return Estimate(
        seconds=seconds, memory_bytes=memory_bytes, workers=capacity.workers, basis=basis
    )


def seconds_left(connection: Connection, study_id: int) -> float | None:
    """If the study keeps the workers that it has now."""
    cohorts = _cohorts(connection, col(Job.study_id) == study_id)
    speeds = _Speeds(cohorts)
    if not speeds.cohorts:
        return None
    left = [cohort for cohort in reversed(cohorts) if cohort.unevaluated_runs]
    left.sort(key=lambda cohort: not cohort.running)
    return _makespan(map(speeds.seconds_left, left), sum(cohort.running for cohort in left))


def _makespan(seconds: Iterable[float], workers: int) -> float:
    """When the last job ends, if each goes in turn to the worker that is free first."""
    busy_until = [0.0] * max(workers, 1)
    for length in seconds:
        heapq.heapreplace(busy_until, busy_until[0] + length)
    return max(busy_until)


def _cohorts(connection: Connection, which: ColumnElement[bool]) -> list[_Cohort]:
    """Newest first."""
    columns = (Job.id, Job.study_id, Job.state, Job.progress, Job.provenance)
    speeds = (Job.steps_per_second, Job.evaluation_seconds)
    chosen = which, col(Job.kind) == Kind.TRAIN
    jobs = connection.execute(
        select(*map(col, columns + speeds)).where(*chosen).order_by(col(Job.id).desc())
    ).all()
    runs, unevaluated = defaultdict(list), defaultdict[int, int](int)
    identity = (Run.job_id, Run.state, Run.algorithm, Run.lofi_percent, Run.seed)
    for run in connection.execute(select(*map(col, identity)).join(Job).where(*chosen)).all():
        runs[run.job_id].append(RunSpec(run.algorithm, run.lofi_percent, run.seed))
        unevaluated[run.job_id] += run.state not in ENDED
    specs = {id_: spec_of(row_of(connection, Study, id_)) for id_ in {j.study_id for j in jobs}}
    return [
        _Cohort(
            specs[job.study_id],
            runs[job.id],
            unevaluated[job.id],
            job.state == State.RUNNING,
            job.progress,
            job.steps_per_second,
            job.evaluation_seconds,
            job.provenance[-1]["device"] if job.provenance else "",
        )
        for job in jobs
        if runs[job.id]
    ]
