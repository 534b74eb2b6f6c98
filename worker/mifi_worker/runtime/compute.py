"""What a worker calls in its child. Imports are inside, so that only the child loads them."""

import gc
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from mifi.learning.interface import DamagedCheckpointError
from mifi.spec.placement import Gpus
from mifi_backend.queue.machine import worker_memory_bytes
from mifi_backend.settings import Settings
from mifi_backend.startup import loading_libraries
from mifi_worker.runtime.link import Link
from mifi_worker.runtime.relay import Relay, StoppedError

Provenance = dict[str, Any]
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
    """The device of a job."""

    device: str = "cpu"
    description: str = "CPU"
    gpu_uuid: str | None = None


@dataclass(frozen=True)
class Machine:
    """What a worker has found."""

    cpu: Hardware = field(default_factory=Hardware)
    gpu: Hardware | None = None
    """If this worker is one of the few that use it."""
    gpus: Gpus | None = None
    """Among its siblings."""
    warning: str | None = None


@loading_libraries()
def prepare_training(link: Link, index: int, siblings: int, settings: Settings) -> Machine:
    """The first of the workers that were started together are dealt out over the machine's GPUs.

    Processes take turns on a GPU, so more than can keep it busy only make its cohorts small.
    """
    import torch

    import mifi.learning.engines  # noqa: F401  (loaded while there may be no job yet)
    from mifi.learning.devices import cpu_description, find_device, prepare_process

    cards = max(torch.cuda.device_count(), 1)
    if cards > 1:  # counting them has not started CUDA, so it can still be narrowed
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(cards)))
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index % cards]
    prepare_process(settings.worker_threads)
    device, cpu = find_device(), Hardware("cpu", cpu_description())
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports the rest of torch
    if device.name == "cpu":
        return Machine(cpu, warning=device.warning)
    users = min(siblings, cards * settings.gpu_workers)
    sharing = len(range(index % cards, users, cards))
    gpus = Gpus(
        workers=users,
        host_memory_bytes=worker_memory_bytes(settings, siblings),
        memory_bytes=device.memory_bytes // sharing,
        flops_per_second=device.flops_per_second / sharing,
    )
    gpu = Hardware(device.name, device.description, device.uuid)
    return Machine(cpu, gpu if index < users else None, gpus)


def provenance(device: str, precision: str, threads: int) -> Provenance:
    """Where and with what this process trains."""
    return {
        "host": platform.node(),
        "device": device,
        "precision": precision,
        "threads": threads,
        "packages": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }


def train(
    link: Link, engine: Callable[[Any, Relay], None], job: Any, settings: Settings
) -> DamagedCheckpointError | StoppedError | None:
    """Returns what ended it early, if anything."""
    gc.collect()  # the last job's buffers
    relay = Relay(link, job.files, settings)
    try:
        engine(replace(job, files=relay), relay)
    except (DamagedCheckpointError, StoppedError) as ending:
        return ending
    return None
