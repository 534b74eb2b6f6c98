"""What a worker calls in its child. Imports are inside, so that only the child loads them."""

import gc
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from mifi.learning.interface import DamagedCheckpointError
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
    device: str = "cpu"
    description: str = "CPU"
    gpu_memory_bytes: int | None = None
    """This worker's share."""
    warning: str | None = None


@loading_libraries()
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
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports the rest of torch
    if device.name == "cpu":
        return Hardware(device.name, device.description, warning=device.warning)
    sharing = len(range(index % gpus, siblings, gpus))
    return Hardware(device.name, device.description, device.memory_bytes // sharing)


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
