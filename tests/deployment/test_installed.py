"""The package as users install it, away from the checkout."""

import json
import re
import shutil
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import lab
from tests.support.servers import local_settings

ROOT = Path(__file__).parents[2]


def git(folder, *arguments):
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@localhost"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, so that building leaves the checkout alone."""
    copy = tmp_path / "repository"
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git(copy, "init", "--quiet")
    git(copy, "add", "--all")
    git(copy, "commit", "--quiet", "--no-gpg-sign", "--message", "Copy")
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_and_up_work_outside_the_checkout(source, repository, tmp_path, monkeypatch):
    venv.create(folder := tmp_path / "venv", symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    # Dependencies come from here. A plain path does not run the editable install's own hook.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]
    target = f"git+file://{repository}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, repository], check=True)
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *alone, "--ignore-installed", target], check=True)

    for ours, theirs in {"mifi": "mifi", "backend/mifi_backend": "mifi_backend"}.items():
        modules = [
            path.relative_to(repository / ours) for path in (repository / ours).rglob("*.py")
        ]
        assert [module for module in modules if not (packages / theirs / module).exists()] == []
    shutil.rmtree(repository)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lab, "MIFI", [str(folder / "bin/mifi")])
    where = [folder / "bin/python", "-c", "import mifi; print(mifi.__file__)"]
    assert str(packages) in subprocess.check_output(where, text=True)

    settings = local_settings(tmp_path)
    (spec := tmp_path / "spec.json").write_text(json.dumps(lab.TINY | {"seeds": [1]}))
    result = lab.mifi(settings, "run", spec, "--json", "--workers", "1")
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    assert [cell["eval_reward"]["n"] for cell in summary["cells"]] == [1, 1]

    with lab.running_lab(settings, "--workers", "1") as up, httpx.Client(base_url=up.url) as client:
        assert client.get("/api/presets").status_code == 200
        page = client.get(f"/studies/{summary['id']}").raise_for_status().text
        assets = re.findall(r'(?:src|href)="(/[^"]+\.(?:js|css)[^"]*)"', page)
        assert len(assets) >= 2
        assert {client.get(asset).status_code for asset in assets} == {200}


def test_the_lock_satisfies_every_range():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    locked = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for group in project["optional-dependencies"].values() for line in group]
    for requirement in map(Requirement, project["dependencies"] + extras):
        if requirement.name != project["name"]:
            assert locked[canonicalize_name(requirement.name)] in requirement.specifier
