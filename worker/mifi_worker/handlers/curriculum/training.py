"""How cohorts of policies train, in a curriculum study or in a search's trial."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlmodel import Session

from mifi.learning.interface import Checkpoint, RoundReport, TrainingJob
from mifi.spec import StudySpec
from mifi.spec.engines import beyond_exact_resume
from mifi.spec.lineage import rounds_trained
from mifi_backend.store.earlier_results import latest_results
from mifi_backend.store.episodes import rewind, write_rounds
from mifi_backend.store.records import read_usage
from mifi_backend.store.tables import Run
from mifi_worker.handlers.curriculum import calls
from mifi_worker.runtime.training import Trainer


def _rewind(
    session: Session, spec: StudySpec, runs: Mapping[int, Run], last: Checkpoint | None
) -> bool:
    """A run that the checkpoint lacks goes back to its last end, if it has been extended."""
    ends = latest_results(session, runs)
    episodes = {run_id: end.episodes for run_id, end in ends.items()}
    usage = {run_id: read_usage(end.usage) for run_id, end in ends.items()}
    if last:
        episodes, usage = episodes | last.episodes, usage | last.usage
    return rewind(session, spec, runs, episodes, usage)


def _steps_done(spec: StudySpec, runs: Collection[Run]) -> int:
    if not runs:
        return 0
    round_steps = spec.variant(next(iter(runs)).variant).round_steps
    rounds = {spec.run_of(run): run.steps // round_steps for run in runs}
    return rounds_trained(spec, rounds) * round_steps


def _timed(job: TrainingJob, reports: Sequence[RoundReport], seconds: float) -> list[RoundReport]:
    validating = sum(report.validation.seconds for report in reports if report.validation)
    pace = {"steps_per_second": job.shared.round_steps / (seconds - validating)}
    return [replace(report, diagnostics={**report.diagnostics, **pace}) for report in reports]


def _hindrance(job: TrainingJob) -> str | None:
    if job.engine != "sb3":
        return None
    cause = "a GPU" if job.device != "cpu" else beyond_exact_resume(job.shared, job.algorithm)
    return cause and f"trains with the sb3 engine and {cause}, and would resume to other episodes"


def _run_seconds(before: RoundReport, report: RoundReport) -> float:
    levels = zip(before.usage, report.usage, strict=True)
    trained = sum((now.seconds or 0) - (then.seconds or 0) for then, now in levels)
    validated = report.validation.seconds if report.validation else 0
    return (trained + validated) / report.shared_by


TRAINER = Trainer(
    job=TrainingJob,
    describe=calls.describe,
    train=calls.train,
    store=write_rounds,
    rewind=_rewind,
    steps_done=_steps_done,
    timed=_timed,
    hindrance=_hindrance,
    run_seconds=_run_seconds,
)
