"""The books of evaluations and replays."""

import math
import time
from functools import partial
from hashlib import sha256
from typing import Any

from sqlmodel import select

from mifi.sector.task import Task
from mifi.spec import HierarchySpec, StudySpec
from mifi_backend.artifacts import DamagedFileError
from mifi_backend.jobs.baselines import fingerprint
from mifi_backend.jobs.folders import replay_path
from mifi_backend.jobs.leases import Locked
from mifi_backend.jobs.replays import ReplayRequest
from mifi_backend.jobs.traffic import own_traffic
from mifi_backend.store import scenarios
from mifi_backend.store.generations import read_convergence
from mifi_backend.store.tables import Evaluation, FidelityGap, Run, State
from mifi_worker import flight_calls, recordings
from mifi_worker.attempt import Attempt
from mifi_worker.flight_calls import Flight, Play
from mifi_worker.pairing import pair_if_unpaired
from mifi_worker.reuse import code_versions

Columns = dict[str, Any]


def evaluate_runs(attempt: Attempt) -> None:
    """Each run is committed as it is done, so another attempt repeats at most one."""
    while runs := attempt.write(Locked.open_runs, changing=False):
        run = next(iter(runs.values()))
        try:
            _evaluate_run(attempt, run)
        except DamagedFileError as error:  # it fails alone, so that a retry trains it anew
            attempt.write(partial(Locked.fail_run, run_id=run.id, reason=str(error)))


def _evaluate_run(attempt: Attempt, run: Run) -> None:
    assert run.weights_path, "training ended without this run's weights"
    began, weights = time.monotonic(), attempt.load(run.weights_path)
    if isinstance(attempt.spec, HierarchySpec):
        (means, packed), gap = evaluate_team(attempt, attempt.spec, weights, run.id), None
    else:
        assert isinstance(attempt.spec, StudySpec)
        spec = attempt.spec.variant(run.variant)
        play, every = Play(weights, spec), range(spec.eval_episodes)
        packed = scenarios.pack(attempt.call(flight_calls.evaluate, play, every))
        means, gap = scenarios.summarise(packed), _fidelity_gap(attempt, spec, run)
        pair_if_unpaired(attempt, spec, run)
    attempt.write(partial(_finish_run, run.id, means, packed, gap, time.monotonic() - began))


def evaluate_team(
    attempt: Attempt, spec: HierarchySpec, weights: bytes | None = None, run_id: int | None = None
) -> tuple[Columns, bytes]:
    """Its means and its stored form. Without a run, of direct flight."""
    team = attempt.call(flight_calls.evaluate_team, spec, weights)
    if run_id:
        converged = attempt.write(
            lambda locked: read_convergence(locked.session.connection(), run_id), changing=False
        )
        team = team.model_copy(update={"converged_generation": converged})
    return {"eval_reward": team.score.performance}, team.model_dump_json().encode()


def record_replay(attempt: Attempt) -> None:
    study, job = attempt.lease.study, attempt.lease.job
    request = ReplayRequest.model_validate(job.request)
    weights = attempt.load(job.weights_path) if job.weights_path else None
    if isinstance(attempt.spec, HierarchySpec):
        flown = attempt.call(flight_calls.replay_team, attempt.spec, weights, request.scenario)
    else:
        assert isinstance(attempt.spec, StudySpec)
        flown = _fly_replay(attempt, attempt.spec, request, weights)
    path = attempt.save(replay_path(study, job), flown)

    def change(locked: Locked) -> None:
        locked.job.result_path = path

    attempt.write(change, changing=False)


def _fly_replay(
    attempt: Attempt, spec: StudySpec, request: ReplayRequest, weights: bytes | None
) -> bytes:
    spec = spec.variant(request.variant)
    if not isinstance(task := spec.task, Task):
        assert weights
        return attempt.call(recordings.record, spec, request, weights)
    pilot = weights or request.baseline
    assert pilot is not None
    assert pilot != "direct"
    flight = Flight(pilot, task, request.simulator_in(spec), request.conditions, request.shield)
    if request.traffic_id is None:
        return attempt.call(flight_calls.replay, flight, request.scenario)
    with attempt.lease.store.read() as session:
        traffic = own_traffic(session, request.traffic_id, str(request.ownship), task)
    return attempt.call(flight_calls.replay, flight, traffic)


def _fidelity_gap(attempt: Attempt, spec: StudySpec, run: Run) -> Columns | None:
    """Of the policy as it left LoFi. Runs that branch from one trunk there share it."""
    path = run.weights_path if run.lofi_percent == 100 else run.switch_weights_path
    if path is None:
        return None
    weights, played = attempt.load(path), (spec.task, spec.simulators, spec.eval_episodes)
    key = fingerprint(sha256(weights).hexdigest(), played, code_versions(attempt))
    same = select(FidelityGap).where(FidelityGap.fingerprint == key).limit(1)
    if known := attempt.write(lambda locked: locked.session.exec(same).first(), changing=False):
        return known.model_dump(exclude={"run_id"})
    every = range(spec.eval_episodes)
    low, high = attempt.call(flight_calls.rewards_in_both, Play(weights, spec), every)
    gaps = high - low
    return {
        "lofi_reward": float(low.mean()),
        "hifi_reward": float(high.mean()),
        "gap": float(gaps.mean()),
        "standard_error": float(gaps.std(ddof=1)) / math.sqrt(len(gaps)) if len(gaps) > 1 else None,
        "fingerprint": key,
    }


def _finish_run(
    run_id: int, means: Columns, packed: bytes, gap: Columns | None, seconds: float, locked: Locked
) -> None:
    if run := locked.open_runs().get(run_id):
        run.sqlmodel_update(means | {"state": State.FINISHED})
        locked.session.add(Evaluation(run_id=run.id, scenarios=packed))
        if gap:
            locked.session.add(FidelityGap(run_id=run.id, **gap))
        locked.job.evaluation_seconds = seconds
        locked.forget_crashes()
