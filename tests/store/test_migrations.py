from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, text
from sqlmodel import SQLModel

from mifi_backend.features.simulators.queries import read_comparison
from mifi_backend.queue.leases import claim
from mifi_backend.store import Store
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.migrate import alembic_config, migrate
from mifi_backend.store.tables import Queue
from tests.support.jobs import join
from tests.support.lab import mifi


def test_migrations_match_the_models(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        assert compare_metadata(context, SQLModel.metadata) == []


def test_sqlite_table_options_match_the_models(sqlite_store):
    """Alembic's comparison does not look at these."""

    def options(engine):
        with engine.connect() as connection:
            tables = connection.execute(text("SELECT name, sql FROM sqlite_master"))
            return {
                (name, option)
                for name, sql in tables
                for option in ("AUTOINCREMENT", "WITHOUT ROWID")
                if option in (sql or "")
            }

    SQLModel.metadata.create_all(from_models := create_engine("sqlite://"))
    assert options(sqlite_store.engine) == options(from_models) > {("episode", "WITHOUT ROWID")}


def test_processes_may_migrate_at_once(blank_settings):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(mifi, [blank_settings] * 2, ["migrate"] * 2))
    assert [result.stderr for result in results] == ["The database is up to date.\n"] * 2


def test_a_store_from_a_newer_version_is_refused(store):
    with store.write() as session:
        session.exec(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="newer version"):
        migrate(store)


def test_a_comparison_from_before_it_had_a_job_opens_and_goes_on(blank_settings):
    stored = text(
        "INSERT INTO comparison (id, key, request, state, attempt, failure, asked_at) "
        "VALUES (:id, :state, '{\"seed\": 5}', :state, 1, :failure, '2026-01-01 00:00:00')"
    )
    with closing(Store(blank_settings)) as store:
        with store.write() as session:
            command.upgrade(alembic_config(session.connection()), "0007")
            session.connection().execute(stored, {"id": 3, "state": "running", "failure": None})
            session.connection().execute(stored, {"id": 7, "state": "failed", "failure": "Why."})
        migrate(store)
        with store.engine.connect() as connection:
            opened = [read_comparison(connection, id_) for id_ in (3, 7)]
        found = [(each.state, each.error, each.request.seed) for each in opened]
        assert found == [("queued", None, 5), ("failed", "Why.", 5)]
        assert claim(store, join(store, queue=Queue.SHORT)).job.request == {"seed": 5}
