"""The trained weights that a job's runs begin with: their own, or those of `init_from`."""

from functools import cache, partial

from sqlmodel import select

from mifi.formats.sb3_model import read_model
from mifi.learning.interface import Best, Start, TrainedRun
from mifi.spec import StudySpec
from mifi.spec.checking import ready_to_run
from mifi.spec.fitting import check_fit, sources_of
from mifi_backend.queue.leases import Locked
from mifi_backend.store.earlier_results import latest_results
from mifi_backend.store.policy_tables import EarlierResult, InitialWeights
from mifi_backend.store.records import read_usage
from mifi_backend.store.tables import Validation
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.link import Link


def read_starts(attempt: Attempt, spec: StudySpec) -> dict[int, Start]:
    """By run id, for those of the job's runs that do not begin from scratch."""
    runs = attempt.write(Locked.open_runs, changing=False)
    ends = attempt.write(lambda locked: latest_results(locked.session, runs), changing=False)
    copies, load, starts = attempt.write(_copies, changing=False), cache(attempt.load), {}
    for run_id, run in runs.items():
        if end := ends.get(run_id):
            model_zip = load(end.model_path)
            best = _best(attempt, end, model_zip) if spec.final_policy == "best" else None
            starts[run_id] = Start(model_zip, read_usage(end.usage), best)
        elif source_id := spec.variant(run.variant).init_from:
            starts[run_id] = Start(load(copies[source_id].model_path))
    return starts


def check_sources(attempt: Attempt, spec: StudySpec) -> None:
    """In the study's check, which is the first to know a plug-in's task or network."""
    for copy in attempt.write(_copies, changing=False).values():
        source = copy.init_from, copy.algorithm, attempt.load(copy.model_path)
        attempt.call(_check_source, spec, *source)


def _check_source(link: Link, spec: StudySpec, run_id: int, algorithm: str, model: bytes) -> None:
    """Called in the child."""
    spec, saved = ready_to_run(spec), read_model("model.zip", model)
    for variant, source_id in sources_of(spec).items():
        if source_id == run_id:
            check_fit(spec, variant, algorithm, saved)


def _copies(locked: Locked) -> dict[int, InitialWeights]:
    own = select(InitialWeights).filter_by(study_id=locked.study.id)
    return {row.init_from: row for row in locked.session.exec(own)}


def _best(attempt: Attempt, end: EarlierResult, model_zip: bytes) -> Best | None:
    validation = attempt.write(partial(_validation_of, end), changing=False)
    if validation is None:
        return None
    policy = TrainedRun(attempt.load(end.weights_path), model_zip, validation.step)
    return Best(validation.reward, policy)


def _validation_of(end: EarlierResult, locked: Locked) -> Validation | None:
    return locked.session.get(Validation, (end.run_id, end.policy_step))
