from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

from mifi_backend.server import running
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.studies import runs_of
from tests.support.browser import page, tab, watch
from tests.support.generated import Feed, generate_study
from tests.support.servers import local_settings

__all__ = ["page", "tab", "watch"]

SMALL = {
    "name": "Small",
    "algorithms": ["PPO", "SAC"],
    "lofi_percent": [0, 50, 100],
    "seeds": [1, 2, 3],
    "total_steps": 300_000,
    "n_envs": 10,
    "eval_episodes": 40,
}


@dataclass
class Site:
    """A server without workers, whose studies are generated."""

    url: str
    store: Store

    def finished(self, **changes):
        """The address of a new, finished study."""
        study_id = generate_study(self.store, SMALL | changes)
        with self.store.write() as session:
            for run in runs_of(session, study_id):
                run.weights_path = "unread"  # replays can be asked for, though no worker flies them
        return f"{self.url}/studies/{study_id}"

    def training(self, rounds, **changes):
        """A study under way, and its address."""
        feed = Feed(self.store, SMALL | changes)
        feed.advance(rounds)
        return feed, f"{self.url}/studies/{feed.study_id}"


@contextmanager
def _serving(folder):
    with closing(Store(local_settings(folder))) as store:
        migrate(store)
        with running(store.settings) as url:
            yield Site(url, store)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with _serving(tmp_path_factory.mktemp("site")) as served:
        yield served


@pytest.fixture
def empty_site(tmp_path):
    with _serving(tmp_path) as served:
        yield served


@pytest.fixture(scope="module")
def study(site):
    """The address of a finished study that no test changes."""
    return site.finished()
