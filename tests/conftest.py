from contextlib import closing

import pytest

from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.support.servers import Postgres, Redis, cluster_settings, local_settings


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def blank_settings(request, tmp_path):
    """Of each deployment, with a database that has no tables yet."""
    if request.param == "sqlite":
        yield local_settings(tmp_path)
        return
    postgres, redis = map(request.getfixturevalue, ("postgres", "redis"))
    settings = cluster_settings(tmp_path, postgres, redis)
    yield settings
    postgres.drop_database(settings.database_url)  # while its files are cached, and quick to delete


@pytest.fixture
def store(blank_settings):
    with closing(Store(blank_settings)) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def settings(store):
    return store.settings


@pytest.fixture
def sqlite_store(tmp_path):
    with closing(Store(local_settings(tmp_path))) as opened:
        migrate(opened)
        yield opened


def pytest_collection_modifyitems(items):
    """Tests that start whole labs go first, so that quick ones fill the end of a parallel run."""
    slow = ("worker", "pages", "deployment", "hierarchy", "cli", "store")
    items.sort(key=lambda item: item.path.parent.name not in slow)
