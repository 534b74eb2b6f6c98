"""A study's summary, and its result table."""

from typing import Literal

from sqlalchemy import Connection

from mifi.analysis.cheapest import DEFAULT_TERMS, Terms
from mifi_backend.features.energy.queries import Ledger
from mifi_backend.kinds.registry import AnySummary, kind_of
from mifi_backend.results.rows import row_of, wrong_kind
from mifi_backend.store import tables


def read_summary(connection: Connection, study_id: int, terms: Terms = DEFAULT_TERMS) -> AnySummary:
    study = row_of(connection, tables.Study, study_id)
    summary: AnySummary = kind_of(study).summary(connection, study, terms)
    return summary.model_copy(update={"energy": Ledger(connection, study).of_study()})


def result_table(connection: Connection, study_id: int, form: Literal["tex", "csv"]) -> str:
    study = row_of(connection, tables.Study, study_id)
    if (table := kind_of(study).tables.get(form)) is None:
        raise wrong_kind(study, "curriculum")
    return table(connection, study)
