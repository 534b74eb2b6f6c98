"""The limits that a container or a scheduler sets through Linux's control groups, v1 or v2."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_PROCESS = Path("/proc/self")


def memory_limits() -> dict[str, int]:
    """Bytes, by the folder of each group that holds this process and has a limit."""
    limits = {}
    for folder in _groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limits[str(folder)] = int((folder / name).read_text())
    return limits


def cpu_quotas() -> list[float]:
    """Cores, for each group that holds this process and has a quota."""
    quotas = []
    for folder in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no quota reads "max", or in v1 -1
                words = " ".join((folder / name).read_text() for name in names).split()
                quota_us, period_us = map(int, words)
                if quota_us > 0:
                    quotas.append(quota_us / period_us)
    return quotas


def _groups(controller: str) -> Iterator[Path]:
    """The process's own group and those above it, whose limits hold too."""
    try:
        memberships = (OWN_PROCESS / "cgroup").read_text(errors="replace").splitlines()
        mounts = (OWN_PROCESS / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:  # not Linux
        return
    group_by_controller: dict[str, Path] = {}
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        group_by_controller |= dict.fromkeys(controllers.split(","), Path(path))
    for line in mounts:
        # The fields are those of proc_pid_mountinfo(5).
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        is_v1 = kind == "cgroup" and controller in options.split(",")
        if not (is_v1 or kind == "cgroup2"):
            continue
        group = group_by_controller.get(controller if is_v1 else "")
        if group and group.is_relative_to(top):  # a container mounts only its own part
            within = group.relative_to(top)
            yield from (mount_point / folder for folder in (within, *within.parents))
