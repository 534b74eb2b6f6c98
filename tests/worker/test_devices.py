"""How workers share a machine's GPUs, with torch's view of them made up."""

import gc
import os
from types import SimpleNamespace

import pytest
import torch

from mifi.learning import devices
from mifi_worker.runtime.compute import prepare_training
from tests.support.lab import started, wait_for


@pytest.mark.parametrize(
    ("visible", "expected"), [("", ["0", "1", "0"]), ("5,3", ["5", "3", "5"])], ids=["all", "some"]
)
def test_workers_are_dealt_out_over_the_gpus_and_share_their_memory(monkeypatch, visible, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "find_device", lambda: devices.Device("cuda:0", "A card", 80))
    monkeypatch.setattr(devices, "prepare_process", lambda threads: None)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    chosen, memory = [], []
    for index in range(3):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        memory.append(prepare_training(None, index, 3, 1).gpu_memory_bytes)
        chosen.append(os.environ["CUDA_VISIBLE_DEVICES"])
    assert (chosen, memory) == (expected, [40, 80, 40])


CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("cuda", "starts", "capability", "visible", "device", "reason"),
    [
        ("13.0", True, (8, 9), "0", "cuda:0", None),
        ("13.0", True, (13, 0), "0", "cuda:0", None),
        ("13.0", True, (7, 0), "0", "cpu", "no code for the Card (compute capability 7.0)"),
        ("13.0", True, (11, 0), "0", "cpu", "no code for the Card (compute capability 11.0)"),
        ("13.0", False, (8, 0), "0", "cpu", "cannot start CUDA 13.0"),
        ("13.0", False, (8, 0), "", "cpu", None),
        (None, False, (8, 0), "0", "cpu", "is built without CUDA"),
        (None, False, (8, 0), "", "cpu", None),
    ],
)
def test_a_gpu_is_used_or_the_reason_is_given(
    monkeypatch, tmp_path, cuda, starts, capability, visible, device, reason
):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    card = SimpleNamespace(name="Card", major=capability[0], minor=capability[1], total_memory=80)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(cuda and visible)))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    found = devices.find_device()
    assert found.name == device
    assert reason in found.warning if reason else found.warning is None


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a torch without CUDA")
def test_a_worker_says_at_its_start_why_it_leaves_the_gpu(sqlite_store, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with started(sqlite_store.settings, "worker", "--workers", "1", "--queue", "train") as worker:
        wait_for(lambda: "Training on the CPU, because torch" in worker.output(), "the warning")
