"""Numba's cache, in a copy of the package whose source is edited."""

import os
import shutil
import subprocess
import sys
from math import radians, tan
from pathlib import Path

import pytest

import mifi

ONE_SECOND_OF_TURN = """
import sys
from pathlib import Path
import numpy as np
import mifi.sector.aircraft

if sys.argv[1:]:
    path = Path(mifi.sector.aircraft.__file__)
    path.write_text(path.read_text().replace("BANK_DEG = 25.0", "BANK_DEG = 5.0"))

from mifi.sector import traffic
from mifi.sector.simulators.twin import _fly

state, commands = np.full((16, 1), 200.0), np.full((2, 1), 300.0)
_fly(state, np.arange(2), commands, 1, 200.0)
print(state[traffic.TRACK_RAD, 0] - 200, _fly.stats.cache_hits.total())
"""


def test_a_kernel_is_compiled_again_when_a_constant_in_another_file_changes(tmp_path):
    ignored = shutil.ignore_patterns("*.nb?")
    shutil.copytree(Path(mifi.__file__).parent, tmp_path / "mifi", ignore=ignored)

    def turn(*arguments):
        command = [sys.executable, "-c", ONE_SECOND_OF_TURN, *arguments]
        variables = os.environ | {"PYTHONPATH": str(tmp_path)}
        turn_rad, hits = subprocess.check_output(command, cwd=tmp_path, env=variables).split()
        return float(turn_rad), int(hits)

    def at_bank(bank_deg):
        return pytest.approx(9.80665 * tan(radians(bank_deg)) / 200)

    assert turn() == (at_bank(25), 0)
    assert turn("edit the bank angle after loading it") == (at_bank(25), 0)
    assert turn() == (at_bank(5), 0)
    assert turn() == (at_bank(5), 1)
