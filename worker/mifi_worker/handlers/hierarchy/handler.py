"""What a worker does for a hierarchy study."""

from functools import partial

from mifi.hierarchy.interface import EvolutionJob, TeamEvaluation
from mifi.spec import HierarchySpec
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.kinds.hierarchy.generations import (
    read_convergence,
    rewind_generations,
    write_generations,
)
from mifi_backend.store.tables import Baseline, Run
from mifi_worker.handlers.hierarchy import calls
from mifi_worker.handlers.interface import Handler
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware
from mifi_worker.runtime.flying import Evaluated, evaluate_runs
from mifi_worker.runtime.training import Trainer, Training

_TRAINER = Trainer(
    job=lambda spec, runs, files, resume, device: EvolutionJob(spec, runs, files, resume),
    describe=calls.describe,
    train=calls.train,
    store=lambda session, spec, runs, reports: write_generations(session, runs, reports),
    rewind=lambda session, spec, runs, last: rewind_generations(
        session, runs, last.episodes if last else {}
    ),
    steps_done=lambda spec, runs: sum(run.episodes for run in runs) * spec.population,
)


def _train(attempt: Attempt, hardware: Hardware, spec: HierarchySpec) -> None:
    Training(attempt, hardware, _TRAINER, spec).run()
    evaluate_runs(attempt, partial(_evaluate_run, attempt, spec))


def _evaluate_run(attempt: Attempt, spec: HierarchySpec, run: Run, weights: bytes) -> Evaluated:
    team = attempt.call(calls.evaluate_team, spec, weights)
    converged = attempt.write(
        lambda locked: read_convergence(locked.session.connection(), run.id), changing=False
    )
    return _stored(team.model_copy(update={"converged_generation": converged}))


def _evaluate_direct_flight(attempt: Attempt, spec: HierarchySpec) -> None:
    means, packed, _ = _stored(attempt.call(calls.evaluate_team, spec, None))
    direct = Baseline(study_id=attempt.lease.study.id, name="direct", scenarios=packed, **means)
    attempt.write(lambda locked: locked.session.merge(direct))


def _stored(team: TeamEvaluation) -> Evaluated:
    return Evaluated({"eval_reward": team.score.performance}, team.model_dump_json().encode())


def _replay(
    attempt: Attempt, spec: HierarchySpec, request: ReplayRequest, weights: bytes | None
) -> bytes:
    return attempt.call(calls.replay_team, spec, weights, request.scenario)


HANDLER = Handler(train=_train, baselines=_evaluate_direct_flight, replay=_replay)
