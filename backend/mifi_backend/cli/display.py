"""Studies, workers and results as text."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from sqlalchemy import Connection, or_, select
from sqlmodel import col

from mifi.analysis import Spread, StudyResults, compare_variants
from mifi.analysis.differences import variant_cautions
from mifi.analysis.remarks import WEAK_MARK
from mifi.analysis.tables import spread_in
from mifi.analysis.wording import count, series_name, split_name
from mifi.spec import BASE_VARIANT
from mifi.spec.hierarchy import MODES
from mifi.spec.kinds import needs_check
from mifi_backend.results.hierarchy_models import HierarchySummary, TeamRun
from mifi_backend.results.models import Study, Summary, Worker
from mifi_backend.results.runs import list_runs
from mifi_backend.results.summary import AnySummary
from mifi_backend.results.trials import SearchSummary
from mifi_backend.store.tables import ON_REQUEST, Job, Run, State
from mifi_backend.terminal import inert, show

_LOG_LINES = 40
_BEST_TRIALS = 10
_UNWRAPPED_COLUMNS = 10_000


def describe(study: Study) -> str:
    progress = study.progress
    if study.spec.kind == "imported":
        return f"imported, {count(progress.runs, 'run')}, {count(progress.episodes, 'episode')}"
    if needs_check(study.spec) and study.state == State.FAILED:
        return "failed its check"
    if needs_check(study.spec) and study.state == State.RUNNING:
        return "checking its simulators"
    finished = progress.runs_by_state.get(State.FINISHED, 0)
    parts = [
        "pausing" if study.pausing else study.state.value,
        f"{int(progress.fraction * 100)}% trained",
        f"{finished}/{progress.runs} runs finished",
    ]
    if progress.seconds_left is not None:
        parts.append(f"about {_duration(progress.seconds_left)} left")
    return ". ".join(filter(None, (", ".join(parts), study.waiting_reason or study.warning)))


def print_overview(
    studies: Sequence[Study], workers: Sequence[Worker], full_disk: str | None
) -> None:
    if studies:
        _print_table(["Study", "Name", "State"], [(s.id, s.name, describe(s)) for s in studies])
    else:
        show("There is no study yet. Try: mifi run demo")
    if workers:
        header = ["Worker", "Queue", "Device", "Job", "Steps/s", "Heartbeat"]
        _print_table(header, map(_worker_row, workers))
    if full_disk or not workers:
        show(full_disk or "No worker is online.")


def print_summary(study: Study, summary: AnySummary) -> None:
    show(f"{study.name} (study {study.id}): {describe(study)}")
    imported = study.spec.kind == "imported"
    if isinstance(summary, HierarchySummary):
        _print_teams(summary)
    elif isinstance(summary, SearchSummary):
        _print_trials(summary)
    else:
        _print_policies(summary, imported)
    if not imported:
        show(f"The study's measured wall time: {_duration(summary.wall_seconds)}.")


def print_variants(results: StudyResults) -> None:
    for answer in compare_variants(results).answers:
        show(f"\n{series_name(answer.algorithm, answer.variant)} against {answer.algorithm}:")
        for sentence in answer.findings:
            show(f"  {sentence}")
    for caution in variant_cautions(results):
        show(f"Caution: {caution}")


def _print_teams(summary: HierarchySummary) -> None:
    rows = [
        (
            cell.mode,
            "none" if cell.noise_offset is None else f"{cell.noise_offset:g}",
            cell.performance.n if cell.performance else 0,
            _spread(cell.performance, 0),
            _spread(cell.violations),
            _spread(cell.hifi_calls, 0),
        )
        for cell in summary.cells
    ]
    _print_table(["Mode", "Noise", "n", "Performance", "Violations", "HiFi calls"], rows)
    for name, score in summary.baselines.items():
        show(f"Baseline `{name}`: performance {score.performance:.0f}.")
    show("For one rollout, as mean ± standard deviation over n seeds.")


def _print_trials(summary: SearchSummary) -> None:
    scores = [(t.validation_reward, t) for t in summary.trials if t.validation_reward is not None]
    if not scores:
        show(f"No trial has a score. {summary.left_out}".strip())
        return
    scores.sort(key=lambda pair: -pair[0])
    rows = [
        (
            trial.number,
            f"{score:.2f}",
            ", ".join(f"{path}: {value}" for path, value in (trial.hyperparameters or {}).items()),
        )
        for score, trial in scores[:_BEST_TRIALS]
    ]
    _print_table(["Trial", "Validation reward", "Hyperparameters"], rows)
    if len(rows) < len(scores):
        show(f"The best {len(rows)} of {count(len(scores), 'scored trial')}.")
    if summary.left_out:
        show(summary.left_out)
    show(f"Launch the best with: mifi finish {summary.id}")


def _print_policies(summary: Summary, imported: bool) -> None:
    metrics = [metric for metric in summary.metrics if metric.shown == "with_reward"]
    columns: list[tuple[str, str, float]] = [("Raw penalty", "transfer_penalty", 1)]
    if not imported:
        penalties = [("Paired penalty", "paired_penalty", 1), *columns]
        columns = [
            ("Eval. reward", "eval_reward", 1),
            *((metric.heading, metric.name, metric.factor) for metric in metrics),
            *(penalties if any(cell.lofi_percent for cell in summary.cells) else ()),
        ]
    columns.append(("Logged s" if imported else "Modelled s", "train_seconds", 1))
    rows = [
        (
            series_name(cell.algorithm, cell.variant)
            + f" {WEAK_MARK}" * (cell.beats_baseline is False),
            "–" if cell.lofi_percent is None else f"{cell.lofi_percent:g}",
            len(cell.run_ids) if imported else cell.eval_reward.n if cell.eval_reward else 0,
            *(
                "≈ " * (name == "train_seconds" and not imported) + _spread(value, factor=factor)
                if (value := spread_in(cell, name))
                else "–"
                for _, name, factor in columns
            ),
        )
        for cell in summary.cells
    ]
    _print_table(["Algorithm", "LoFi %", "n", *(heading for heading, *_ in columns)], rows)
    for variant, baselines in {
        BASE_VARIANT: summary.baselines,
        **summary.variant_baselines,
    }.items():
        for name, baseline in baselines.items():
            means = [f"evaluation reward {baseline.eval_reward.mean:.2f}"] + [
                f"{metric.heading} {metric.factor * value.mean:.2f}"
                for metric in metrics
                if (value := baseline.metrics[metric.name])
            ]
            show(f"Baseline `{series_name(name, variant)}`: {'; '.join(means)}.")
    if imported:
        show("Mean ± standard deviation over n runs. Logs hold no evaluation.")
    else:
        show("Mean ± standard deviation over n seeds. Training time is modelled, for a run alone.")
    if any(cell.beats_baseline is False for cell in summary.cells):
        show(f"{WEAK_MARK} No better than its task's simplest baseline.")


def print_runs(connection: Connection, study_id: int) -> None:
    """Those that have not finished, and the log of whatever failed."""
    rows = [
        (
            run.id,
            run.mode
            if isinstance(run, TeamRun)
            else f"{series_name(run.algorithm, run.variant)}, {split_name(run.lofi_percent)}",
            run.seed,
            run.state,
            run.error or "",
        )
        for run in list_runs(connection, study_id)
        if run.state != State.FINISHED
    ]
    if rows:
        _print_table(["Run", "Trains", "Seed", "State", "Failure"], rows)
    of_failed_runs = select(col(Run.job_id)).where(col(Run.state) == State.FAILED)
    failed = select(col(Job.id), col(Job.log)).where(
        col(Job.study_id) == study_id,
        col(Job.kind).not_in(ON_REQUEST),
        or_(col(Job.state) == State.FAILED, col(Job.id).in_(of_failed_runs)),
    )
    for job_id, log in connection.execute(failed):
        show("\n  ".join([f"Log of job {job_id}:", *log.splitlines()[-_LOG_LINES:]]))


def _worker_row(worker: Worker) -> Sequence[object]:
    job = worker.job
    unit = " rollouts" if job and job.algorithm in MODES else ""
    return (
        worker.id,
        worker.queue,
        worker.device,
        f"{job.algorithm or job.kind} of study {job.study_id}" if job else "",
        f"{worker.steps_per_second:,.0f}{unit}" if worker.steps_per_second else "",
        f"{worker.heartbeat_age_seconds:.0f} s ago" + ("" if worker.online else ", offline"),
    )


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(
        *(Column(Text(inert(name)), overflow="fold") for name in header), box=box.SIMPLE_HEAD
    )
    for row in rows:
        table.add_row(*(Text(inert(str(value))) for value in row))  # a name is never markup
    console = Console()
    if not console.is_terminal:  # a row stays one line, for grep
        console.width = _UNWRAPPED_COLUMNS
    console.print(table)


def _spread(spread: Spread | None, decimals: int = 2, factor: float = 1) -> str:
    if spread is None:
        return "–"
    parts = (part for part in (spread.mean, spread.std) if part is not None)
    return " ± ".join(f"{factor * part:.{decimals}f}" for part in parts)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
