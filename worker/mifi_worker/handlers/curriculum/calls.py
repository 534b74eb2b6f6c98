"""What a curriculum's training calls in the child. Only the child loads the inner imports."""

from contextlib import nullcontext

from filelock import FileLock

from mifi.core.plugins import load_plugins
from mifi.learning.interface import TrainingJob
from mifi.spec import StudySpec
from mifi.spec.checking import ready_to_run
from mifi.spec.cohorts import learner_of
from mifi_backend.settings import Settings
from mifi_worker.runtime.compute import Hardware, Provenance, provenance
from mifi_worker.runtime.link import Link
from mifi_worker.runtime.relay import Relay

StepCosts = dict[tuple[str, str], dict[str, float]]
"""Seconds per step, by algorithm and variant, and then by simulator."""
_PASSES_OVER_VARIANTS = 3


def describe(link: Link, job: TrainingJob, hardware: Hardware) -> Provenance:
    import torch

    from mifi.learning.devices import resolve_precision
    from mifi.learning.sb3.classes import releases_behind

    precision = resolve_precision(job.shared, job.algorithm, hardware.device)
    plugins = load_plugins() if job.spec.needs_plugins else {}
    if (chosen := job.shared.hyperparameters).needs_plugins(job.algorithm):
        extractor = chosen.of(job.algorithm).policy_kwargs.features_extractor_class
        plugins = releases_behind(job.algorithm, extractor) | plugins
    found = provenance(hardware.description, precision, torch.get_num_threads())
    return found | ({"plugins": plugins} if plugins else {})


def train(job: TrainingJob, relay: Relay) -> None:
    from mifi.learning import engines

    engines.train(job, relay)


def time_steps(link: Link, spec: StudySpec, device: str) -> StepCosts:
    from mifi.learning.timing import step_seconds

    spec = ready_to_run(spec)
    learners = dict.fromkeys(learner_of(spec, run) for run in spec.runs())
    # A GPU is timed by the wall clock, so workers that start together take turns.
    turn = nullcontext() if device == "cpu" else FileLock(Settings().home / "timing.lock")
    with turn:
        passes = [
            {(name, v): step_seconds(spec, name, device, v) for name, v in learners}
            # Variants of one algorithm differ by little, so a busy moment must not decide.
            for _ in range(_PASSES_OVER_VARIANTS if len(learners) > len(spec.algorithms) else 1)
        ]
    quickest = {
        learner: min((costs[learner] for costs in passes), key=lambda cost: sum(cost.values()))
        for learner in learners
    }
    return {
        learner: {simulator: float(cost) for simulator, cost in by_simulator.items()}
        for learner, by_simulator in quickest.items()
    }
