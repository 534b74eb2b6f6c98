from operator import attrgetter

import numpy as np
import pytest
from sqlalchemy.exc import DataError

from mifi_backend.store.bulk import insert_columns, insert_rows
from mifi_backend.store.tables import Diagnostic, Episode
from tests.support.generated import Feed
from tests.support.jobs import rows

COLUMNS = {
    "run_id": [1, 1, 2],
    "episode": np.arange(3, dtype=np.int32),
    "step": np.array([0, -1, 2**31 - 1]),
    "simulator": ["None", '{"a,b"}\\ é', ""],
    "reward": np.array([0.1, -5e-324, 1e308]),
    "length": [1, 7, 7],
    "metrics": [b"", b'\0"\\{', bytes(range(256))],
}


def stored(store):
    return {name: [getattr(row, name) for row in rows(store, Episode)] for name in COLUMNS}


def test_values_come_back_exactly(store):
    with store.write() as session:
        insert_columns(session.connection(), "episode", COLUMNS)
        insert_columns(session.connection(), "episode", {name: [] for name in COLUMNS})
        insert_rows(session.connection(), "episode", list(COLUMNS), [])
    assert stored(store) == {name: list(values) for name, values in COLUMNS.items()}


def test_bytes_of_one_length_come_back_exactly(store):
    packed = [b"\0\1", b"\xff'", b"%s"]
    with store.write() as session:
        insert_columns(session.connection(), "episode", COLUMNS | {"metrics": packed})
    assert stored(store)["metrics"] == packed


def test_infinities_come_back(store):
    rewards = [np.inf, -np.inf, 1.0]
    with store.write() as session:
        insert_columns(session.connection(), "episode", COLUMNS | {"reward": rewards})
    assert stored(store)["reward"] == rewards


def test_a_missing_value_stays_null(store):
    with store.write() as session:
        insert_columns(
            session.connection(), "episode", COLUMNS | {"simulator": [None, "NULL", None]}
        )
    assert stored(store)["simulator"] == [None, "NULL", None]


def test_a_missing_number_stays_null(store):
    feed = Feed(store, {"seeds": [1], "algorithms": ["SAC"], "lofi_percent": [0]})
    samples = [(1, None, 1, None), (1, 2, 3, -1e-7)]
    with feed.store.write() as session:
        names = "run_id", "episode", "step", "actor_loss"
        insert_rows(session.connection(), "diagnostic", names, samples)
    assert [attrgetter(*names)(row) for row in rows(store, Diagnostic)] == samples


def test_values_that_do_not_fit_are_refused(store):
    with pytest.raises(ValueError, match="differ in length"), store.write() as session:
        insert_columns(session.connection(), "episode", COLUMNS | {"step": [1]})
    if store.engine.dialect.name == "postgresql":
        with pytest.raises(DataError, match="out of range"), store.write() as session:
            insert_columns(session.connection(), "episode", COLUMNS | {"episode": [0, 1, 2**32]})
    assert rows(store, Episode) == []
