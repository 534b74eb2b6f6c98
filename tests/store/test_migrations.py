from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, text
from sqlmodel import SQLModel

from mifi_backend.store.errors import ConflictError
from mifi_backend.store.migrate import migrate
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
