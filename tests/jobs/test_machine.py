import os

import psutil
import pytest

from mifi_backend.queue import cgroups
from mifi_backend.queue.machine import GIB, default_workers, worker_memory_bytes
from tests.support.servers import local_settings

UNLIMITED_V1 = 9223372036854771712
LAYOUTS = {
    "Slurm, v1": (
        "4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm/job_7\n2:cpuset:/other\n0::/\n",
        [
            ("/", "memory", "cgroup cgroup rw,memory"),
            ("/", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"),
            ("/", "unified", "cgroup2 cgroup2 rw"),
        ],
        {
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/slurm/job_7/memory.limit_in_bytes": GIB,
            "memory/slurm/job_8/memory.limit_in_bytes": GIB // 2,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100_000,
            "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": 250_000,
            "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": 100_000,
        },
    ),
    "Docker, v1": (
        "4:memory:/docker/abc\n3:cpu:/docker/abc\n",
        [
            ("/docker/abc", "memory", "cgroup cgroup ro,memory"),
            ("/docker/abc", "cpu", "cgroup cgroup ro,cpu"),
        ],
        {
            "memory/memory.limit_in_bytes": GIB,
            "cpu/cpu.cfs_quota_us": 150_000,
            "cpu/cpu.cfs_period_us": 50_000,
        },
    ),
    "v2": (
        "0::/lab.slice/job\n",
        [("/", "all", "cgroup2 cgroup2 rw,nsdelegate")],
        {
            "all/lab.slice/job/memory.max": "max",
            "all/lab.slice/job/cpu.max": "300000 100000",
            "all/lab.slice/memory.max": GIB,
            "all/lab.slice/cpu.max": "max 100000",
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workers_keep_to_a_gibibyte_and_three_cores(layout, tmp_path, monkeypatch):
    memberships, mounts, files = LAYOUTS[layout]
    mountinfo = [f"9 1 0:9 {top} {tmp_path}/{at} rw shared:4 - {rest}" for top, at, rest in mounts]
    for name, text in (files | {"cgroup": memberships, "mountinfo": "\n".join(mountinfo)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    monkeypatch.setattr(cgroups, "OWN_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert worker_memory_bytes(local_settings(tmp_path), 2) == pytest.approx(0.4 * GIB)
    assert default_workers(local_settings(tmp_path, worker_memory_gb=0.1)) == 3


def test_without_control_groups_the_whole_machine_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "OWN_PROCESS", tmp_path)
    whole = psutil.virtual_memory().total
    assert worker_memory_bytes(local_settings(tmp_path), 1) == pytest.approx(0.8 * whole)
