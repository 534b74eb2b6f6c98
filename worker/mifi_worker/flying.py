"""The books of work that only flies policies: evaluations, the baseline and replays."""

import time
from functools import partial

from mifi_backend.jobs.folders import replay_path
from mifi_backend.jobs.leases import Locked
from mifi_backend.jobs.replays import ReplayRequest
from mifi_backend.store import scenarios
from mifi_backend.store.tables import Baseline, Evaluation, State
from mifi_worker import compute
from mifi_worker.attempt import Attempt


def evaluate_runs(attempt: Attempt) -> None:
    """Each run is committed as it is done, so another attempt repeats at most one."""
    while runs := attempt.write(Locked.open_runs, changing=False):
        run = next(iter(runs.values()))
        assert run.weights_path, "training ended without this run's weights"
        began = time.monotonic()
        result = _evaluate(attempt, attempt.load(run.weights_path))
        attempt.write(partial(_finish_run, run.id, result, time.monotonic() - began))


def evaluate_baseline(attempt: Attempt) -> None:
    result = _evaluate(attempt, None)
    reward, conflict_free = scenarios.summarise(result)
    job = attempt.lease.job
    baseline = Baseline(
        study_id=job.study_id,
        name=str(job.key),
        eval_reward=reward,
        conflict_free=conflict_free,
        scenarios=result,
    )
    attempt.write(lambda locked: locked.session.merge(baseline))


def record_replay(attempt: Attempt) -> None:
    study, job = attempt.lease.study, attempt.lease.job
    request = ReplayRequest.model_validate(job.request)
    weights = attempt.load(job.weights_path) if job.weights_path else None
    task = attempt.spec.task
    flight = attempt.call(compute.replay, task, weights, request.simulator, request.scenario)
    path = attempt.save(replay_path(study, job), flight)

    def change(locked: Locked) -> None:
        locked.job.result_path = path

    attempt.write(change, changing=False)


def _evaluate(attempt: Attempt, weights: bytes | None) -> bytes:
    return scenarios.pack(*attempt.call(compute.evaluate, attempt.spec, weights))


def _finish_run(run_id: int, result: bytes, seconds: float, locked: Locked) -> None:
    if run := locked.open_runs().get(run_id):
        run.eval_reward, run.conflict_free = scenarios.summarise(result)
        run.state = State.FINISHED
        locked.session.add(Evaluation(run_id=run.id, scenarios=result))
        locked.job.evaluation_seconds = seconds
        locked.forget_crashes()
