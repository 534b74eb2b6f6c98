"""What a worker calls in its child. Imports are inside, so that only the child loads them."""

import gc
import os
import platform
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from filelock import FileLock

from mifi.core.plugins import load_plugins
from mifi.hierarchy.interface import EvolutionJob
from mifi.learning.interface import DamagedCheckpointError, TrainingJob
from mifi.spec import StudySpec
from mifi.spec.checking import ready_to_run
from mifi.spec.cohorts import learner_of
from mifi_backend.settings import Settings
from mifi_worker.link import Link
from mifi_worker.relay import AttemptFiles, Relay, StoppedError

StepCosts = dict[tuple[str, str], dict[str, float]]
"""Seconds per step, by algorithm and variant, and then by simulator."""
_PASSES_OVER_VARIANTS = 3
_PACKAGES = (
    "mifi-lab",
    "bluesky-simulator",
    "gymnasium",
    "numba",
    "numpy",
    "openap",
    "stable-baselines3",
    "torch",
)


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    description: str = "CPU"
    gpu_memory_bytes: int | None = None
    """This worker's share."""
    warning: str | None = None


def prepare_training(link: Link, index: int, siblings: int, threads: int) -> Hardware:
    """Workers that were started together are dealt out over the machine's GPUs."""
    import torch

    import mifi.learning.engines  # noqa: F401  (loaded while there may be no job yet)
    from mifi.learning.devices import find_device, prepare_process

    gpus = max(torch.cuda.device_count(), 1)
    if gpus > 1:  # counting them has not started CUDA, so it can still be narrowed
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(gpus)))
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index % gpus]
    prepare_process(threads)
    device = find_device()
    gc.freeze()  # collections need not walk these libraries again
    if device.name == "cpu":
        return Hardware(device.name, device.description, warning=device.warning)
    sharing = len(range(index % gpus, siblings, gpus))
    return Hardware(device.name, device.description, device.memory_bytes // sharing)


def describe(link: Link, job: TrainingJob | EvolutionJob, hardware: Hardware) -> dict[str, Any]:
    import torch

    from mifi.learning.devices import resolve_precision

    if isinstance(job, EvolutionJob):
        on_cpu = hardware if hardware.device == "cpu" else Hardware()
        device, precision, threads = on_cpu.description, "float32", 1
    else:
        device, precision = (
            hardware.description,
            resolve_precision(job.shared, job.algorithm, hardware.device),
        )
        threads = torch.get_num_threads()
    plugins = isinstance(job, TrainingJob) and job.spec.needs_plugins and load_plugins()
    return {
        "host": platform.node(),
        "device": device,
        "precision": precision,
        "threads": threads,
        "packages": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    } | ({"plugins": plugins} if plugins else {})


def train(
    link: Link, job: TrainingJob | EvolutionJob, settings: Settings
) -> DamagedCheckpointError | StoppedError | None:
    """Returns what ended it early, if anything."""
    from mifi.hierarchy import training
    from mifi.learning import engines

    assert isinstance(job.files, AttemptFiles)
    gc.collect()  # the last job's buffers
    relay = Relay(link, job.files, settings)
    try:
        if isinstance(job, EvolutionJob):
            training.train(replace(job, files=relay), relay)
        else:
            engines.train(replace(job, files=relay), relay)
    except (DamagedCheckpointError, StoppedError) as ending:
        return ending
    return None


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
