"""How workers share a machine's GPUs, with torch's view of them made up."""

import gc
import os
from types import SimpleNamespace

import pytest
import torch

from mifi.learning import devices, engines
from mifi_backend.settings import Settings
from mifi_worker.runtime.compute import prepare_training
from tests.learning.training import run, tiny
from tests.support.lab import started, wait_for


@pytest.mark.parametrize(("visible", "cards"), [("", "01"), ("5,3", "53")], ids=["all", "some"])
def test_the_first_workers_are_dealt_out_over_the_gpus_and_share_them(monkeypatch, visible, cards):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    card = devices.Device("cuda:0", "A card", 80, flops_per_second=6)
    monkeypatch.setattr(devices, "find_device", lambda: card)
    monkeypatch.setattr(devices, "prepare_process", lambda threads: None)
    monkeypatch.setattr(gc, "freeze", lambda: None)

    def dealt(siblings):
        for index in range(siblings):
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
            machine = prepare_training(None, index, siblings, Settings())
            used = os.environ["CUDA_VISIBLE_DEVICES"] if machine.gpu else None
            yield (
                used,
                machine.gpus.workers,
                machine.gpus.memory_bytes,
                machine.gpus.flops_per_second,
            )

    assert list(dealt(3)) == [(cards[0], 3, 40, 3), (cards[1], 3, 80, 6), (cards[0], 3, 40, 3)]
    assert list(dealt(6)) == [(used, 4, 40, 3) for used in (*cards, *cards, None, None)]


@pytest.mark.parametrize(
    ("precision", "device", "major", "expected"),
    [
        ("tf32", "cuda:0", 8, "tf32"),
        ("tf32", "cuda:0", 7, "float32"),
        ("tf32", "cpu", 8, "float32"),
        ("float32", "cuda:0", 9, "float32"),
    ],
)
def test_tf32_is_used_only_if_asked_for_and_at_hand(
    monkeypatch, precision, device, major, expected
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (major, 0))
    seen = []
    monkeypatch.setitem(engines._ENGINES, "cohort", lambda *_: seen.extend(gpu_precisions()))
    spec, before = tiny("SAC", f"precision={precision}"), gpu_precisions()
    run(spec, device=device)
    assert devices.resolve_precision(spec, "SAC", device) == expected
    assert (seen, gpu_precisions()) == ([expected.replace("float32", "ieee")] * 3, before)


def gpu_precisions():
    kernels = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    return [own.fp32_precision for own in kernels]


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
    card.multi_processor_count, card.uuid = 40, "5d2c"
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(cuda and visible)))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    found = devices.find_device()
    assert (found.name, found.uuid) == (device, None if device == "cpu" else "GPU-5d2c")
    assert reason in found.warning if reason else found.warning is None


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a torch without CUDA")
def test_a_worker_says_at_its_start_why_it_leaves_the_gpu(sqlite_store, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with started(sqlite_store.settings, "worker", "--workers", "1", "--queue", "train") as worker:
        wait_for(lambda: "Training on the CPU, because torch" in worker.output(), "the warning")
