"""Derives today's figures from the episodes and generations that an earlier release stored."""

from sqlalchemy import Connection, select

from mifi_backend.kinds.registry import kind_of
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Study


def refresh_studies(connection: Connection) -> None:
    for study in connection.execute(select(Study)).all():
        kind_of(study).refresh(connection, study.id, stored_spec(study))
