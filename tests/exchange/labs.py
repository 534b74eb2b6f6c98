import json

from sqlalchemy import func, select
from sqlmodel import SQLModel

from mifi.core.errors import validated
from mifi.formats.sources import open_path
from mifi_backend.features.exchange.exporting import EXPORTS
from mifi_backend.features.exchange.importing import ImportOptions, import_source
from mifi_backend.features.studies.summary import read_summary


def import_path(store, path, **options):
    with open_path(path) as source:
        return import_source(store, source, validated(ImportOptions, options))


def export(store, study_id, format_):
    return b"".join(EXPORTS[format_].write(store, study_id))


def save_archive(store, study_id, path):
    path.write_bytes(export(store, study_id, "archive"))
    return path


def summary_of(store, study_id):
    """Without the ids, which an installation may have given out already."""
    ids = {"id": True, "cells": {"__all__": {"run_ids"}}, "init_from": {"__all__": {"run_id"}}}
    with store.engine.connect() as connection:
        return json.loads(read_summary(connection, study_id).model_dump_json(exclude=ids))


def contents(store):
    """The number of rows in each table that has any, and of files."""
    with store.engine.connect() as connection:
        counts = {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in SQLModel.metadata.tables.items()
        }
    counts["files"] = len(store.artifacts.names("studies"))
    return {name: count for name, count in counts.items() if count}
