from contextlib import closing

import pytest

from mifi_backend.server import running
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.support.servers import cluster_settings, http_client, local_settings


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared_store(request, tmp_path_factory):
    """One store for a module's tests, each of which makes its own studies."""
    folder = tmp_path_factory.mktemp("api")
    if request.param == "sqlite":
        settings = local_settings(folder)
    else:
        settings = cluster_settings(folder, *map(request.getfixturevalue, ("postgres", "redis")))
    with closing(Store(settings)) as store:
        migrate(store)
        yield store


@pytest.fixture(scope="module")
def api(shared_store):
    with (
        running(shared_store.settings) as url,
        http_client(f"{url}/api") as client,
    ):
        yield client
