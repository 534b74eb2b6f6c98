"""The books of work that only flies policies: evaluations, the baseline and replays."""

import time
from functools import partial
from typing import NamedTuple

from mifi.analysis.hierarchy.metrics import converged_generation
from mifi.spec import HierarchySpec, StudySpec
from mifi_backend.jobs.folders import replay_path
from mifi_backend.jobs.leases import Locked
from mifi_backend.jobs.replays import ReplayRequest
from mifi_backend.store import scenarios
from mifi_backend.store.generations import read_performance
from mifi_backend.store.tables import Baseline, Evaluation, Run, State
from mifi_worker import compute
from mifi_worker.attempt import Attempt


class _Result(NamedTuple):
    """The columns of an evaluation."""

    eval_reward: float
    conflict_free: float
    scenarios: bytes


def evaluate_runs(attempt: Attempt) -> None:
    """Each run is committed as it is done, so another attempt repeats at most one."""
    while runs := attempt.write(Locked.open_runs, changing=False):
        run = next(iter(runs.values()))
        assert run.weights_path, "training ended without this run's weights"
        began = time.monotonic()
        result = _evaluate(attempt, run)
        attempt.write(partial(_finish_run, run.id, result, time.monotonic() - began))


def evaluate_baseline(attempt: Attempt) -> None:
    job, result = attempt.lease.job, _evaluate(attempt, None)
    baseline = Baseline(study_id=job.study_id, name=str(job.key), **result._asdict())
    attempt.write(lambda locked: locked.session.merge(baseline))


def record_replay(attempt: Attempt) -> None:
    study, job = attempt.lease.study, attempt.lease.job
    request = ReplayRequest.model_validate(job.request)
    weights = attempt.load(job.weights_path) if job.weights_path else None
    if isinstance(attempt.spec, HierarchySpec):
        flight = attempt.call(compute.replay_team, attempt.spec, weights, request.scenario)
    else:
        task = attempt.spec.task
        flight = attempt.call(compute.replay, task, weights, request.simulator, request.scenario)
    path = attempt.save(replay_path(study, job), flight)

    def change(locked: Locked) -> None:
        locked.job.result_path = path

    attempt.write(change, changing=False)


def _evaluate(attempt: Attempt, run: Run | None) -> _Result:
    """Without a run, of the baseline."""
    weights = attempt.load(run.weights_path) if run and run.weights_path else None
    if isinstance(attempt.spec, StudySpec):
        packed = scenarios.pack(*attempt.call(compute.evaluate, attempt.spec, weights))
        return _Result(*scenarios.summarise(packed).values(), packed)
    team = attempt.call(compute.evaluate_team, attempt.spec, weights)
    if run:
        curve = attempt.write(
            lambda locked: read_performance(locked.session, run.id), changing=False
        )
        team = team.model_copy(update={"converged_generation": converged_generation(curve)})
    return _Result(team.score.performance, team.score.clean_share, team.model_dump_json().encode())


def _finish_run(run_id: int, result: _Result, seconds: float, locked: Locked) -> None:
    if run := locked.open_runs().get(run_id):
        run.eval_reward, run.conflict_free = result.eval_reward, result.conflict_free
        run.state = State.FINISHED
        locked.session.add(Evaluation(run_id=run.id, scenarios=result.scenarios))
        locked.job.evaluation_seconds = seconds
        locked.forget_crashes()
