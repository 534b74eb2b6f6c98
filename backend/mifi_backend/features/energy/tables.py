"""A study's energy as tables: by cell for readers, and by run for scripts."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row

from mifi.analysis.tables import Value, to_csv
from mifi.analysis.wording import percent
from mifi_backend.energy_factors import EnergyFactors
from mifi_backend.features.energy.notes import either
from mifi_backend.features.energy.queries import Ledger
from mifi_backend.results.energy_models import (
    AlonePower,
    Amount,
    CellEnergy,
    Explained,
    StudyEnergy,
    Used,
)
from mifi_backend.results.rows import row_of
from mifi_backend.results.text import UNKNOWN, TextTable, emissions, energy
from mifi_backend.store.tables import Study

COLUMNS = {"used": "Used by a run", "alone": "A run alone", "saved": "Saved"}
"""By the field of a cell. All but the first are modelled."""
_METHOD = [
    *(f"used_{name}" for name in EnergyFactors.model_fields),
    *(f"alone_{name}" for name in AlonePower.model_fields),
]


def energy_text(study: StudyEnergy) -> Iterator[str | TextTable]:
    def text(cell: CellEnergy, name: str) -> str:
        if (amount := getattr(cell, name)) is None:
            return UNKNOWN
        share = f" ({percent(cell.saved_share or 0)})" * (name == "saved")
        return (
            f"{'≈ ' * (name != 'used')}{energy(amount.kwh)}, {emissions(amount.co2_grams)}{share}"
        )

    if columns := {k: v for k, v in COLUMNS.items() if any(getattr(c, k) for c in study.cells)}:
        rows = [(cell.name, *(text(cell, name) for name in columns)) for cell in study.cells]
        yield TextTable(["Energy", *columns.values()], rows)
    yield " ".join(study.notes)


def energy_csv(connection: Connection, study_id: int) -> str:
    """A row for each cell."""
    ledger = Ledger(connection, row_of(connection, Study, study_id))
    study = ledger.of_study()
    labels = {k: v for k, v in ledger.kind.labels.items() if v not in ("id", "seed")}
    rows = (
        [
            *(getattr(cell, column) for column in labels.values()),
            cell.runs,
            *(value for name in COLUMNS for value in _values(getattr(cell, name), Amount)),
            cell.saved_share,
            study.used.source if study.used else None,
            *_method(study),
        ]
        for cell in study.cells
    )
    amounts = [f"{name}_{field}" for name in COLUMNS for field in Amount.model_fields]
    return to_csv([*labels, "runs", *amounts, "saved_share", "used_source", *_METHOD], rows)


def run_energy_csv(connection: Connection, study_id: int) -> str:
    """A row for each run."""
    ledger = Ledger(connection, row_of(connection, Study, study_id))
    labels = attrgetter(*ledger.kind.labels.values())

    def row(run: Row[Any]) -> list[Value]:
        own = ledger.of_run(run.id)
        return [*labels(run), *_values(own.used, Used), *_values(own.alone, Amount), *_method(own)]

    used = [f"used_{field}" for field in Used.model_fields]
    alone = [f"alone_{field}" for field in Amount.model_fields]
    return to_csv([*ledger.kind.labels, *used, *alone, *_METHOD], map(row, ledger.runs))


def _method(own: Explained) -> list[Value]:
    names = EnergyFactors.model_fields
    factors = [either(own.factors, name) if own.factors else None for name in names]
    return [*factors, *_values(own.power, AlonePower)]


def _values(figures: BaseModel | None, model: type[BaseModel]) -> list[Value]:
    return [getattr(figures, field, None) for field in model.model_fields]
