from contextlib import closing

import pytest

from mifi_backend.server import running
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.flying.bench import Bench
from tests.support.browser import page, tab, watch
from tests.support.servers import http_client, local_settings

__all__ = ["page", "tab", "watch"]


@pytest.fixture(scope="session")
def shared_bench(tmp_path_factory):
    """BlueSky starts once for all these tests, each of which leaves no job behind."""
    with closing(Store(local_settings(tmp_path_factory.mktemp("flying")))) as store:
        migrate(store)
        with closing(Bench(store)) as bench:
            yield bench


@pytest.fixture
def bench(shared_bench):
    yield shared_bench
    shared_bench.work()


@pytest.fixture(scope="session")
def study_id(shared_bench):
    """Finished, with a variant on another task."""
    wide = {"task": {"separation_nm": 8}}
    return shared_bench.finished_study(lofi_percent=[0, 50], variants={"wide": wide})


@pytest.fixture(scope="module")
def url(shared_bench):
    with running(shared_bench.store.settings) as address:
        yield address


@pytest.fixture(scope="module")
def api(url):
    with http_client(f"{url}/api") as client:
        yield client


@pytest.fixture
def calls(bench, monkeypatch):
    """The name and arguments of each call that the child is given."""
    made, send = [], bench.child.send

    def note(call):
        made.append((call.function.__name__, *call.arguments))
        send(call)

    monkeypatch.setattr(bench.child, "send", note)
    return made
