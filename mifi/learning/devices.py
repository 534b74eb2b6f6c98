"""The hardware that a process trains on."""

import ctypes
import inspect
import platform
from dataclasses import dataclass
from typing import Literal

import psutil
import torch

from mifi.spec import StudySpec

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


@dataclass(frozen=True)
class Device:
    name: str
    """As torch takes it: `cpu` or `cuda:0`."""
    description: str
    memory_bytes: int


def find_device() -> Device:
    """The first visible CUDA GPU, or else the CPU."""
    if torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(0)
        return Device("cuda:0", gpu.name, gpu.total_memory)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return Device("cpu", str(name).strip(), psutil.virtual_memory().total)


def resolve_precision(spec: StudySpec, device: str) -> Literal["float32", "bfloat16"]:
    if spec.precision != "auto":
        return spec.precision
    return "bfloat16" if spec.engine == "cohort" and _has_bfloat16(device) else "float32"


def prepare_process(threads: int = 1) -> None:
    """Settings for a process that does nothing but train."""
    torch.set_num_threads(threads)
    # The moments of a dead unit decay into denormals, which many CPUs are slow at.
    torch.set_flush_denormal(True)
    # Every model makes an optimiser, and these wrappers would spend seconds loading torch.compile.
    for name in ("add_param_group", "state_dict"):
        setattr(torch.optim.Optimizer, name, inspect.unwrap(getattr(torch.optim.Optimizer, name)))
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
