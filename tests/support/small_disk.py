"""A real file system of 40 MiB, in a mount namespace that only a test's commands enter."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import lab
from tests.support.servers import require


class SmallDisk:
    def __init__(self, seen_from_outside):
        self._folder, self._filler = seen_from_outside, seen_from_outside / "filler"

    @property
    def free_bytes(self):
        return shutil.disk_usage(self._folder).free

    def fill(self, leaving=0):
        """As another program would."""
        with self._filler.open("ab", buffering=0) as filler:
            filler.write(bytes(max(self.free_bytes - leaving, 0)))

    def find(self, pattern):
        return list(self._folder.rglob(pattern))

    def clear(self):
        self._filler.unlink()


@contextmanager
def small_disk(folder, monkeypatch):
    """Mounted on `folder` for every `mifi` command that starts meanwhile."""
    script = 'mount -t tmpfs -o size=40m tmpfs "$0" && echo mounted && cat'
    alone = [require("unshare", "util-linux"), "--user", "--map-root-user", "--mount"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*alone, "sh", "-c", script, folder], text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"this system allows no mount namespace: {holder.stderr.read()}")
        options = f"--target={holder.pid} --user --mount --preserve-credentials".split()
        enter = [require("nsenter", "util-linux"), *options, f"--wd={Path.cwd()}"]
        monkeypatch.setattr(lab, "MIFI", [*enter, *lab.MIFI])
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))
