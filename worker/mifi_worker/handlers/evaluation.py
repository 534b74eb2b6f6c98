"""What a worker does for a model that was trained elsewhere."""

from functools import partial

from sqlmodel import select

from mifi.spec.checking import ready_to_run
from mifi.studies.evaluation.normalization import Normalization
from mifi.studies.evaluation.spec import EvaluationSpec
from mifi_backend.queue.folders import run_path
from mifi_backend.queue.leases import Locked
from mifi_backend.store.tables import Run, State
from mifi_worker.handlers.curriculum.baselines import evaluate_baselines
from mifi_worker.handlers.curriculum.evaluation import evaluate_run
from mifi_worker.handlers.curriculum.replays import fly_replay
from mifi_worker.handlers.interface import Handler
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware, Provenance, provenance
from mifi_worker.runtime.flying import evaluate_runs
from mifi_worker.runtime.link import Link
from mifi_worker.runtime.training import note_provenance


def _policy(attempt: Attempt, spec: EvaluationSpec) -> tuple[bytes, Provenance]:
    own = select(Run.model_path).filter_by(study_id=attempt.lease.study.id)
    path = attempt.write(lambda locked: locked.session.exec(own).one(), changing=False)
    limit = attempt.settings.stall_seconds
    return attempt.call(_rebuild, spec, attempt.load(str(path)), seconds=limit)


def _rebuild(link: Link, spec: EvaluationSpec, content: bytes) -> tuple[bytes, Provenance]:
    """Called in the child."""
    from mifi.core.plugins import load_plugins
    from mifi.formats.sb3_model import read_model
    from mifi.learning.sb3.rebuilding import rebuild_policy
    from mifi.studies.evaluation.fit import check_fit

    model, given = read_model(spec.model.file, content), spec.normalization
    spaces = check_fit(model, ready_to_run(spec))
    columns = given.columns(spaces.observation) if isinstance(given, Normalization) else None
    plugins = load_plugins()
    found = provenance("CPU", "float32", 1) | ({"plugins": plugins} if plugins else {})
    return rebuild_policy(model, spaces, columns), found


def _evaluate(attempt: Attempt, hardware: Hardware, spec: EvaluationSpec) -> None:
    for run_id in attempt.write(Locked.open_runs, changing=False):
        weights, found = _policy(attempt, spec)
        name = run_path(attempt.lease.study, attempt.lease.job, run_id, "final.safetensors")
        attempt.write(partial(_store, run_id, attempt.save(name, weights), found))
    evaluate_runs(attempt, partial(evaluate_run, attempt, spec.evaluated_as))


def _store(run_id: int, path: str, found: Provenance, locked: Locked) -> None:
    if run := locked.open_runs().get(run_id):
        run.weights_path, run.state = path, State.EVALUATING
        note_provenance(found, locked)


HANDLER = Handler(
    train=_evaluate,
    check=_policy,
    baselines=lambda attempt, spec: evaluate_baselines(attempt, spec.evaluated_as),
    replay=lambda attempt, spec, request, weights: fly_replay(
        attempt, spec.evaluated_as, request, weights
    ),
)
