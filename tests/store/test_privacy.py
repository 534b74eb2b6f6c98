"""No other user of the machine can read a lab's files, wherever they are and whoever made them."""

import os
import stat
from contextlib import closing

import pytest

from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.support.jobs import launch
from tests.support.lab import mifi
from tests.support.servers import local_settings


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    """The files with content that another user could reach and read."""
    found = []
    for path in folder.iterdir():
        if path.stat().st_mode & 0o077 and path.is_dir():
            found += open_to_others(path)
        elif path.stat().st_mode & 0o077 and path.stat().st_size:
            found.append(path)
    return found


@pytest.mark.parametrize("outside_the_home", [False, True])
def test_new_files_are_private_and_open_ones_become_so(tmp_path, outside_the_home):
    urls = {
        "database_url": f"sqlite:///{tmp_path}/data/lab.sqlite",
        "broker_url": f"sqla+sqlite:///{tmp_path}/data/queue.sqlite",
        "artifacts_url": f"file://{tmp_path}/files",
    }
    settings = local_settings(tmp_path, **urls if outside_the_home else {})
    with closing(Store(settings)) as store:
        migrate(store)
        launch(store)
        assert open_to_others(tmp_path) == []

        for path in tmp_path.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        assert len(open_to_others(tmp_path)) >= 5
        Store(settings).close()
        assert open_to_others(tmp_path) == []


def test_artifacts_in_a_groups_folder_stay_open_to_that_group(tmp_path):
    (shared := tmp_path / "shared/studies").mkdir(parents=True)
    shared.chmod(0o2775)
    Store(local_settings(tmp_path, artifacts_url=str(shared.parent))).close()
    assert stat.S_IMODE(shared.stat().st_mode) == 0o2770


def test_a_folder_that_is_for_everyone_is_refused_as_a_home_and_left_alone(tmp_path):
    (common := tmp_path / "common").mkdir()
    common.chmod(0o1777)
    result = mifi(local_settings(tmp_path, home=common, token=None), "token")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"Error: the home {common} cannot be closed to other users.")
    assert (stat.S_IMODE(common.stat().st_mode), list(common.iterdir())) == (0o1777, [])
