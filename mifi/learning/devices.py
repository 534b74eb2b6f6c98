"""The hardware that a process trains on."""

import ctypes
import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import psutil
import torch

from mifi.spec import Algorithm, StudySpec

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h
_LANE_FLOPS_PER_SECOND = 0.9e9
"""Of each of a GPU's float32 units, as a cohort of 42 SAC runs used those of an H200."""


@dataclass(frozen=True)
class Device:
    """The CPU or GPU on which a worker trains."""

    name: str
    """As torch takes it: `cpu` or `cuda:0`."""
    description: str
    memory_bytes: int
    warning: str | None = None
    """Why this is the CPU, on a machine that seems to have a GPU."""
    flops_per_second: float = 0
    """Of a GPU: roughly what a large cohort gets from it in float32."""
    uuid: str | None = None
    """Of a GPU, as NVML writes it."""


def find_device() -> Device:
    """The first visible CUDA GPU if this build of torch can use it, or else the CPU."""
    obstacle = _gpu_obstacle()
    if torch.cuda.is_available() and not obstacle:
        gpu = torch.cuda.get_device_properties(0)
        lanes = 128 if (gpu.major, gpu.minor) >= (8, 6) else 64
        flops = gpu.multi_processor_count * lanes * _LANE_FLOPS_PER_SECOND
        return Device("cuda:0", gpu.name, gpu.total_memory, None, flops, f"GPU-{gpu.uuid}")
    warning = obstacle and (
        f"Training on the CPU, because torch {torch.__version__} {obstacle}. "
        'See "GPUs" in docs/deployment.md for how to install another build.'
    )
    return Device("cpu", cpu_description(), psutil.virtual_memory().total, warning)


def cpu_description() -> str:
    """The processor's name."""
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine()).strip()


def resolve_precision(
    spec: StudySpec, algorithm: Algorithm, device: str
) -> Literal["float32", "tf32", "bfloat16"]:
    """Give the precision to train in. It is float32 where the device lacks `auto`'s or `tf32`."""
    if spec.precision == "tf32":
        return "tf32" if _is_ampere_or_later(device) else "float32"
    if spec.precision != "auto":
        return spec.precision
    return (
        "bfloat16" if spec.engine_of(algorithm) == "cohort" and has_bfloat16(device) else "float32"
    )


@contextmanager
def multiplying_in(precision: str) -> Iterator[None]:
    """Meanwhile, a GPU rounds the factors of float32 products only if `precision` is `tf32`."""
    cudnn: Any = torch.backends.cudnn  # which rounds by default
    before = {
        own: own.fp32_precision for own in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)
    }
    for kernels in before:
        kernels.fp32_precision = "tf32" if precision == "tf32" else "ieee"
    try:
        yield
    finally:
        for kernels, earlier in before.items():
            kernels.fp32_precision = earlier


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


def _is_ampere_or_later(device: str) -> bool:
    return torch.device(device).type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def has_bfloat16(device: str) -> bool:
    """Whether the device has instructions for it, without which it is slower than float32."""
    if torch.device(device).type == "cuda":
        return _is_ampere_or_later(device)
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
