"""What `make install` chooses, on a PATH of made-up Pythons. It installs nothing here."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import require

ROOT = Path(__file__).parents[2]
POSING = """#!{python} -IS
import os, sys, types
if sys.argv[1] == "-m":
    sys.exit("venv made by {name}")
sys.version_info, sys.platform = {version}, "{system}"
os.uname = lambda: types.SimpleNamespace(machine="x86_64")
exec(sys.argv[2])
"""


@pytest.fixture
def make(tmp_path):
    """Runs it with only these programs: Pythons by their version, and others with None."""
    for name in ("Makefile", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, tmp_path)
    (folder := tmp_path / "bin").mkdir()

    def run(programs, *arguments, system="linux"):
        scripts = {
            name: POSING.format(python=sys.executable, name=name, version=version, system=system)
            for name, version in programs.items()
        }
        for name, text in (scripts | {"uname": f"#!/bin/sh\necho {system.title()}\n"}).items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)
        command = [require("make", "make"), "install", *arguments]
        result = subprocess.run(command, cwd=tmp_path, env={"PATH": folder}, capture_output=True)
        return (result.stdout + result.stderr).decode()

    return run


@pytest.mark.parametrize(
    ("default", "chosen"), [((3, 10), "python3.12"), ((3, 11), "python3"), ((3, 14), "python3.12")]
)
def test_a_python_is_chosen_for_which_all_wheels_exist(make, default, chosen):
    assert f"venv made by {chosen}\n" in make({"python3": default, "python3.12": (3, 12)})


@pytest.mark.parametrize(("version", "system"), [((3, 15), "linux"), ((3, 12), "darwin")])
def test_without_one_it_says_which_are_needed(make, version, system):
    output = make({"python3": version}, system=system)
    assert "needs Python 3.11, 3.12 or 3.13, on Linux or a Mac with Apple silicon" in output
    assert "venv made" not in output


def test_cuda_is_installed_only_beside_nvidias_driver(make):
    python = {"python3": (3, 12)}
    assert "whl/cpu torch" in make(python, "--dry-run")
    assert "index-url" not in make(python | {"nvidia-smi": None}, "--dry-run")
    assert "index-url file:///mine torch" in make(python, "--dry-run", "TORCH_INDEX=file:///mine")
