"""What this machine can give its workers."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from mifi_backend.settings import Settings

GIB = 2**30
MAX_DEFAULT_WORKERS = 8
_SHARE_FOR_WORKERS = 0.8


def memory_bytes() -> int:
    """Physical memory, or less where a container or Slurm sets a limit."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limits.append(int(Path(f"/sys/fs/cgroup{folder}/memory.max").read_text()))
    return min(limits)


def worker_memory_bytes(settings: Settings, workers: int) -> int:
    if settings.worker_memory_gb:
        return int(settings.worker_memory_gb * GIB)
    return int(memory_bytes() * _SHARE_FOR_WORKERS / workers)


def default_workers(settings: Settings, needed_bytes: int = 0) -> int:
    """One per core, while each has 2 GiB and `needed_bytes`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    each = max((settings.worker_memory_gb or 2) * GIB, needed_bytes)
    fitting = int(memory_bytes() * _SHARE_FOR_WORKERS / each)
    return max(1, min((cores or 1) // settings.worker_threads, fitting, MAX_DEFAULT_WORKERS))
