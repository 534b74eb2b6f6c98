import tracemalloc

import pytest

from mifi_backend.features.exchange import sheets as export
from mifi_backend.queue.control import delete_study
from mifi_backend.store.errors import NotFoundError
from tests.api.support import ONE_RUN
from tests.support.generated import generate_study


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("mifi_backend.results.paging.CHUNK_EPISODES", 500)


def test_ten_times_the_episodes_take_no_more_memory(store):
    def peak_bytes(episodes):
        values = ONE_RUN | {"n_envs": 100, "total_steps": 150 * episodes}
        chunks = export.as_csv(export.episode_sheet(store.engine, generate_study(store, values)))
        tracemalloc.start()
        try:
            assert sum(chunk.count("\n") for chunk in chunks) == episodes + 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak_bytes(2000)
    assert peak_bytes(20_000) < 1.5 * small


def test_an_export_holds_no_connection_and_fails_if_its_study_is_deleted(store):
    study_id = generate_study(store, ONE_RUN)
    chunks = export.as_csv(export.episode_sheet(store.engine, study_id))
    next(chunks), next(chunks)
    assert store.engine.pool.checkedout() == 0

    delete_study(store, study_id)
    with pytest.raises(NotFoundError):
        next(chunks)
