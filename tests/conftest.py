import os
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from xdist.scheduler import LoadFileScheduling

from mifi_backend.startup import collect_garbage_less_often, loading_libraries
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.support.browser import Browsers
from tests.support.servers import Postgres, Redis, cluster_settings, in_memory, local_settings

DATABASES = ["sqlite", "postgres"]
COMPILING_KERNELS = ["sector/test_baselines.py", "hierarchy/test_rollouts.py"]
"""With Numba's cache empty, each process of the first labs would compile them for itself."""
SLOWEST_FIRST = [
    "deployment",
    "worker",
    "own_simulators",
    "hierarchy",
    "learning",
    "pages",
    "flying",
    "cli",
    "store",
]
SLOW = [
    # They start workers of their own. `pages/test_real_study.py` does so for `make test`.
    "cli/test_up.py",
    "deployment/test_installed.py",
    "flying",
    "hierarchy/test_stack.py",
    "own_simulators/test_lab.py",
    "pages/test_search.py",
    "results/test_own_metrics.py",
    "store/test_released.py",
    "worker",
    # They need many samples, or stock BlueSky.
    "airspace/test_stock_bluesky.py",
    "analysis/test_cheapest_errors.py",
    "analysis/test_error_rates.py",
    "api/test_schema.py",
    "learning/test_learns.py",
    "results/test_rollups.py",
    "sector/test_stock_bluesky.py",
]
"""Those of `make test-slow`."""
KEPT_TOGETHER = ["tests/flying"]
"""Its files share a worker's child and its studies, which each process would make for itself."""


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def browsers():
    with closing(Browsers()) as started:
        yield started


@pytest.fixture(scope="session")
def postgres_template(postgres, tmp_path_factory):
    """A database with the tables. Copying one is much quicker than migrating."""
    url = postgres.new_database()
    return _migrated(local_settings(tmp_path_factory.mktemp("template"), database_url=url))


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return _migrated(local_settings(tmp_path_factory.mktemp("template")))


def _migrated(settings):
    with closing(Store(settings)) as store:
        migrate(store)
    return store.engine.url.database


@contextmanager
def _on_cluster(request, template=None):
    folder, postgres, redis = map(request.getfixturevalue, ("tmp_path", "postgres", "redis"))
    settings = cluster_settings(folder, postgres, redis, template)
    yield settings
    postgres.drop_database(settings.database_url)  # while its files are cached, and quick to delete


@pytest.fixture(params=DATABASES)
def blank_settings(request, tmp_path):
    """Of each deployment, with a database that has no tables yet."""
    if request.param == "sqlite":
        yield local_settings(tmp_path)
        return
    with _on_cluster(request) as settings:
        yield settings


@pytest.fixture(params=DATABASES)
def store(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("sqlite_store")
        return
    template = request.getfixturevalue("postgres_template")
    with _on_cluster(request, template) as settings, closing(Store(settings)) as opened:
        yield opened


@pytest.fixture
def settings(store):
    return store.settings


@pytest.fixture
def sqlite_store(tmp_path, sqlite_template):
    with closing(Store(local_settings(tmp_path))) as opened:
        shutil.copy(sqlite_template, opened.engine.url.database)
        yield opened


def pytest_configure(config):
    config.addinivalue_line("markers", "whole_chromium: its module needs more than the shell")
    config.addinivalue_line("markers", "slow: run by `make test-slow`, and not by `make test`")
    collect_garbage_less_often()
    if folder := in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(folder))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading_libraries():
        return (yield)


class _ByFileOrFolder(LoadFileScheduling):
    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        folder = file.rpartition("/")[0]
        return folder if folder in KEPT_TOGETHER else file


def pytest_xdist_make_scheduler(config, log):
    return _ByFileOrFolder(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(Path(__file__).parent / name) for name in SLOW):
        item.add_marker("slow")


def pytest_collection_modifyitems(items):
    """Quick tests fill the end of a parallel run, so that no process waits for the others."""
    ranked = [Path(__file__).parent / name for name in COMPILING_KERNELS + SLOWEST_FIRST]
    rank = {path: place for place, path in enumerate(ranked)}
    items.sort(key=lambda item: rank.get(item.path, rank.get(item.path.parent, len(rank))))
