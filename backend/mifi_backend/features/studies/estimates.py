"""How long a study will take: measured speeds, carried over to jobs that have not run yet."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, select
from sqlmodel import col

from mifi.analysis.wording import count
from mifi.spec import LaunchSpec
from mifi.spec.base import RunLabels
from mifi.spec.placement import deal, finishing_time, place_jobs
from mifi_backend.kinds.interface import Work
from mifi_backend.kinds.registry import launch_of
from mifi_backend.queue.planning import largest_worker
from mifi_backend.results.models import Estimate
from mifi_backend.results.rows import row_of
from mifi_backend.settings import Settings
from mifi_backend.store.specs import launchable_spec
from mifi_backend.store.tables import ENDED, Job, JobKind, Run, State, Study, Worker

RECENT_JOBS = 60
_UNMEASURED_EVALUATION_STEP_SECONDS = 30e-6
_EVALUATION_START_UP_SECONDS = 5.0
"""So much of an evaluation's time may be loading, which more episodes would not repeat."""
_RUN_SPEC = (
    col(Run.algorithm),
    col(Run.lofi_percent),
    col(Run.seed),
    col(Run.variant),
    col(Run.steps),
)


@dataclass(frozen=True)
class _Cohort:
    """A training job, planned or under way."""

    work: Work
    unevaluated_runs: int
    running: bool = False
    progress: float = 0.0
    steps_per_second: float | None = None
    evaluation_seconds: float | None = None


class _Speeds:
    """The newest measurement of each kind of work."""

    def __init__(self, newest_first: Sequence[_Cohort]) -> None:
        self.measured: dict[Work, float] = {}
        self._evaluations = [
            (cohort.work.evaluation_steps, seconds)
            for cohort in newest_first
            if (seconds := cohort.evaluation_seconds)
        ]
        for cohort in reversed(newest_first):
            if cohort.steps_per_second:
                self.measured[cohort.work] = cohort.steps_per_second
        self._speed_of = cache(self._carried_over)
        self._evaluation_like = cache(self._nearest_evaluation)

    def seconds_left(self, cohort: _Cohort) -> float:
        speed = cohort.steps_per_second or self._speed_of(cohort.work)
        training = cohort.work.steps * (1 - cohort.progress) / speed
        evaluation = self._evaluation_seconds(cohort.work.evaluation_steps, speed)
        return training + cohort.unevaluated_runs * evaluation

    def _evaluation_seconds(self, steps: int, training_speed: float) -> float:
        """Of one run."""
        if not self._evaluations:
            return steps * _UNMEASURED_EVALUATION_STEP_SECONDS
        timed_steps, seconds = self._evaluation_like(steps)
        if steps <= timed_steps:
            return seconds * steps / timed_steps
        # A short timing only bounds a step's cost. Between the bounds, it is like one of training.
        least, most = (seconds - _EVALUATION_START_UP_SECONDS) / timed_steps, seconds / timed_steps
        likely = max(1 / training_speed, _UNMEASURED_EVALUATION_STEP_SECONDS)
        return seconds + (steps - timed_steps) * min(max(likely, least), most)

    def _nearest_evaluation(self, steps: int) -> tuple[int, float]:
        """The steps and seconds of the newest that is at least as long, or else of the longest."""
        return max(self._evaluations, key=lambda timed: min(timed[0], steps))

    def _carried_over(self, work: Work) -> float:
        """The speed of the most similar job, scaled by the cost of a step."""
        similar = min(
            self.measured,
            key=lambda known: (
                known.task != work.task,
                known.on_gpu != work.on_gpu,
                known.engine != work.engine,
                known.algorithm != work.algorithm,
                abs(math.log(known.nominal_step_seconds / work.nominal_step_seconds)),
            ),
        )
        return self.measured[similar] * similar.nominal_step_seconds / work.nominal_step_seconds


def _work(spec: LaunchSpec, runs: Sequence[RunLabels], gpu_memory_bytes: int = 0) -> Work:
    work = launch_of(spec).work(spec, [spec.run_of(run) for run in runs])
    return replace(work, on_gpu=gpu_memory_bytes > 0)


def estimate(connection: Connection, settings: Settings, spec: LaunchSpec) -> Estimate:
    """Raises `SpecError` if one run is too large for every worker."""
    capacity = largest_worker(connection, settings)
    plan = place_jobs(spec, spec.runs(), capacity)
    recent = _recently_measured(connection, spec, {job.gpu_memory_bytes > 0 for job in plan})
    measured = _cohorts(connection, col(Job.id).in_(recent))
    seconds, basis = None, "No speed has been measured yet. Run a small study of this kind first."
    cohorts = [_Cohort(_work(spec, job.runs, job.gpu_memory_bytes), len(job.runs)) for job in plan]
    measured = [cohort for cohort in measured if cohort.work.task == cohorts[0].work.task]
    if spec.needs_check:
        basis = (
            "A worker checks the study first. The memory that its simulators and plug-ins take is "
            "not counted here, and the time left shows once it trains."
        )
    elif measured:
        seconds = finishing_time(plan, [*map(_Speeds(measured).seconds_left, cohorts)], capacity)
        basis = (
            f"A rough figure for {count(capacity.workers, 'worker')}, scaled from the measured "
            f"speed of {count(len(measured), 'earlier job')}."
        )
    memory_bytes = max(max(job.memory_bytes, job.gpu_memory_bytes) for job in plan)
    return Estimate(
        seconds=seconds, memory_bytes=memory_bytes, workers=capacity.workers, basis=basis
    )


def seconds_left(connection: Connection, study_id: int) -> float | None:
    """If the study keeps the workers that it has now."""
    cohorts = _cohorts(connection, col(Job.study_id) == study_id)
    speeds = _Speeds(cohorts)
    if not speeds.measured:
        return None
    left = [cohort for cohort in reversed(cohorts) if cohort.unevaluated_runs]
    left.sort(key=lambda cohort: not cohort.running)
    left += _unplanned(connection, study_id)
    ends = [0.0]
    for on_gpu in (False, True):
        own = [cohort for cohort in left if cohort.work.on_gpu == on_gpu]
        workers = max(sum(cohort.running for cohort in own), 1)
        ends += deal(map(speeds.seconds_left, own), [0.0] * workers)
    return max(ends)


def _unplanned(connection: Connection, study_id: int) -> list[_Cohort]:
    """Added seeds and restarted runs get their jobs only once a worker is free."""
    families: dict[tuple[str, int, str], list[RunLabels]] = defaultdict(list)
    for run in connection.execute(
        select(*_RUN_SPEC)
        .filter_by(study_id=study_id, job_id=None)
        .where(col(Run.state).not_in(ENDED))
    ):
        families[run.algorithm, run.seed, run.variant].append(run)
    if not families:
        return []
    spec = launchable_spec(row_of(connection, Study, study_id))
    return [
        _Cohort(work := _work(spec, runs), len(runs), progress=_extended_from(spec, runs, work))
        for runs in families.values()
    ]


def _extended_from(spec: LaunchSpec, runs: Sequence[Any], work: Work) -> float:
    """The progress with which a job of these rows begins: none, unless they had ended before."""
    own = spec.variant(runs[0].variant).curriculum
    if not (own and own.extended_at and all(run.steps >= own.extended_at[-1] for run in runs)):
        return 0
    return max(1 - len(runs) * (own.budget_steps - own.extended_at[-1]) / work.steps, 0)


def _recently_measured(
    connection: Connection, spec: LaunchSpec, gpu: Collection[bool]
) -> list[int]:
    """Ids of jobs of the spec's kind: those that ran on a device like the workers', if any did."""
    devices = set(connection.scalars(select(col(Worker.device)).where(col(Worker.gpu).in_(gpu))))
    jobs = connection.execute(
        select(col(Job.id), col(Job.provenance))
        .where(col(Job.steps_per_second) > 0)
        .where(col(Job.algorithm).in_(launch_of(spec).learners))
        .order_by(col(Job.id).desc())
        .limit(RECENT_JOBS)
    ).all()
    alike = [id_ for id_, attempts in jobs if attempts and attempts[-1]["device"] in devices]
    return alike or [id_ for id_, _ in jobs]


def _cohorts(connection: Connection, which: ColumnElement[bool]) -> list[_Cohort]:
    """Newest first."""
    runs: dict[int | None, list[RunLabels]] = defaultdict(list)
    unevaluated: Counter[int | None] = Counter()
    for run in connection.execute(
        select(col(Run.job_id), col(Run.state), *_RUN_SPEC).join(Job).where(which)
    ).all():
        runs[run.job_id].append(run)
        unevaluated[run.job_id] += run.state not in ENDED

    measures = col(Job.progress), col(Job.steps_per_second), col(Job.evaluation_seconds)
    jobs = connection.execute(
        select(col(Job.id), col(Job.study_id), col(Job.state), col(Job.gpu_memory_bytes), *measures)
        .where(which, col(Job.kind) == JobKind.TRAIN)
        .order_by(col(Job.id).desc())
    ).all()
    spec = cache(lambda study_id: launchable_spec(row_of(connection, Study, study_id)))
    return [
        _Cohort(
            work := _work(spec(study_id), runs[id_], gpu_bytes),
            unevaluated[id_],
            state == State.RUNNING,
            progress or _extended_from(spec(study_id), runs[id_], work),
            speed,
            evaluation,
        )
        for id_, study_id, state, gpu_bytes, progress, speed, evaluation in jobs
        if id_ in runs
    ]
