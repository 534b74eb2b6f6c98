from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlmodel import select

from mifi_backend.store import Store
from mifi_backend.store.errors import STORE_DOWN, NotFoundError
from mifi_backend.store.migrate import migrate
from mifi_backend.store.studies import lock_study
from mifi_backend.store.tables import Study
from tests.support.jobs import launch, study_row
from tests.support.servers import cluster_settings


def add_a_second(store, study_id):
    with store.write() as session:
        lock_study(session, study_id).wall_seconds += 1


def test_concurrent_read_then_write_loses_no_update(store):
    study_id = launch(store)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_a_second, [store] * 120, [study_id] * 120))
    study = study_row(store, study_id)
    assert (study.wall_seconds, study.revision) == (120, 120)


def test_a_reader_keeps_its_snapshot_and_holds_up_no_writer(store):
    study_id = launch(store)
    with store.engine.connect() as connection:
        assert connection.scalar(select(Study.wall_seconds)) == 0
        add_a_second(store, study_id)
        assert connection.scalar(select(Study.wall_seconds)) == 0
    assert study_row(store, study_id).wall_seconds == 1


@pytest.mark.parametrize("study_id", [0, -1, 7, 2**31, 2**70])
def test_an_unknown_id_of_any_size_is_not_found(store, study_id):
    with pytest.raises(NotFoundError, match=f"no study {study_id}"):
        add_a_second(store, study_id)


def test_a_writer_frozen_in_a_transaction_loses_its_lock(tmp_path, postgres, redis):
    settings = cluster_settings(tmp_path, postgres, redis)
    impatient = settings.model_copy(update={"lease_seconds": 0.5})
    with closing(Store(settings)) as store, closing(Store(impatient)) as frozen:
        migrate(store)
        study_id = launch(store)

        def freeze_while_another_writes():
            with frozen.write() as session:
                lock_study(session, study_id).wall_seconds = 100
                add_a_second(store, study_id)

        with pytest.raises(STORE_DOWN):
            freeze_while_another_writes()
        assert study_row(store, study_id).wall_seconds == 1
