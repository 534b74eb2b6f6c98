"""The hardware that a process trains on."""

import ctypes
import os
import platform
import re
import shutil
from dataclasses import dataclass
from typing import Literal

import psutil
import torch

from mifi.spec import Algorithm, StudySpec

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


@dataclass(frozen=True)
class Device:
    """The CPU or GPU on which a worker trains."""

    name: str
    """As torch takes it: `cpu` or `cuda:0`."""
    description: str
    memory_bytes: int
    warning: str | None = None
    """Why this is the CPU, on a machine that seems to have a GPU."""


def find_device() -> Device:
    """The first visible CUDA GPU if this build of torch can use it, or else the CPU."""
    obstacle = _gpu_obstacle()
    if torch.cuda.is_available() and not obstacle:
        gpu = torch.cuda.get_device_properties(0)
        return Device("cuda:0", gpu.name, gpu.total_memory)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    warning = obstacle and (
        f"Training on the CPU, because torch {torch.__version__} {obstacle}. "
        'See "GPUs" in docs/deployment.md for how to install another build.'
    )
    return Device("cpu", str(name).strip(), psutil.virtual_memory().total, warning)


def resolve_precision(
    spec: StudySpec, algorithm: Algorithm, device: str
) -> Literal["float32", "bfloat16"]:
    """Give the precision to train in, deciding `auto` by the engine and the device."""
    if spec.precision != "auto":
        return spec.precision
    return (
        "bfloat16" if spec.engine_of(algorithm) == "cohort" and _has_bfloat16(device) else "float32"
    )


def prepare_process(threads: int = 1) -> None:
    """Settings for a process that does nothing but train."""
    torch.set_num_threads(threads)
    # The moments of a dead unit decay into denormals, which many CPUs are slow at.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every update's activations go back to the kernel and are faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def _has_bfloat16(device: str) -> bool:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _gpu_obstacle() -> str | None:
    """What keeps this build of torch from a GPU that the user has not hidden."""
    if torch.version.cuda is None:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        unused = shutil.which("nvidia-smi") and not (hidden or torch.cuda.is_available())
        return "is built without CUDA, although NVIDIA's driver is installed" if unused else None
    if not torch.cuda.is_available():
        # The count comes from the driver itself, even from one that CUDA refuses.
        cause = f"cannot start CUDA {torch.version.cuda}, which may need a newer NVIDIA driver"
        return cause if torch.cuda.device_count() else None
    gpu = torch.cuda.get_device_properties(0)
    if any(_runs_on(target, gpu.major, gpu.minor) for target in torch.cuda.get_arch_list()):
        return None
    return f"has no code for the {gpu.name} (compute capability {gpu.major}.{gpu.minor})"


def _runs_on(target: str, major: int, minor: int) -> bool:
    """Machine code, as `sm_80`, runs within its major version; `compute_80` on any later GPU."""
    built_for = divmod(int(re.sub(r"\D", "", target)), 10)
    return built_for <= (major, minor) and (target.startswith("compute") or built_for[0] == major)
