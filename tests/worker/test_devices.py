"""How workers share a machine's GPUs, with torch's view of them made up."""

import gc
import os

import pytest
import torch

from mifi.learning import devices
from mifi_worker.compute import prepare_training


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
