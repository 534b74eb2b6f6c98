"""Every file that a study is exported as, for the command and for the routes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Engine

from mifi_backend.features.energy.tables import energy_csv, run_energy_csv
from mifi_backend.features.exchange.sheets import (
    Sheet,
    as_csv,
    episode_sheet,
    evaluation_sheet,
    validation_sheet,
)
from mifi_backend.features.exchange.to_archive import study_archive
from mifi_backend.features.exchange.to_parquet import as_parquet
from mifi_backend.features.exchange.to_tensorboard import event_files
from mifi_backend.store import Store

_CSV, _PARQUET, _ZIP = "text/csv", "application/vnd.apache.parquet", "application/zip"


@dataclass(frozen=True)
class Export:
    file_name: str
    media_type: str
    description: str
    write: Callable[[Store, int], Iterator[bytes]]
    """Raises before its first chunk if the study has no such export."""

    def file_name_for(self, study_id: int) -> str:
        return f"study-{study_id}-{self.file_name}"


def _csv(file_name: str, description: str, sheet: Callable[[Engine, int], Sheet]) -> Export:
    def write(store: Store, study_id: int) -> Iterator[bytes]:
        return map(str.encode, as_csv(sheet(store.engine, study_id)))

    return Export(file_name, _CSV, description, write)


def _parquet(file_name: str, description: str, sheet: Callable[[Engine, int], Sheet]) -> Export:
    def write(store: Store, study_id: int) -> Iterator[bytes]:
        return as_parquet(sheet(store.engine, study_id))

    return Export(file_name, _PARQUET, description, write)


def _flight_sheet(engine: Engine, study_id: int) -> Sheet:
    return evaluation_sheet(engine, study_id, by_flight=True)


def _at_once(table: Callable[[Connection, int], str]) -> Callable[[Store, int], Iterator[bytes]]:
    def write(store: Store, study_id: int) -> Iterator[bytes]:
        with store.engine.connect() as connection:
            return iter([table(connection, study_id).encode()])

    return write


_ENERGY = "The energy and emissions of a run of each cell, and what each split saves."
_EPISODES = "Every training episode, by run and episode. A hierarchy study has generations instead."
_EVALUATIONS = "Every evaluation scenario of each run and baseline."
_FLIGHTS = "Every flight of those scenarios, for a task that scores each, such as the airspace."
_VALIDATIONS = "Every validation during training, by run and step."
EXPORTS = {
    "archive": Export(
        "archive.zip", _ZIP, "The whole study, for another installation to import.", study_archive
    ),
    "csv": _csv("episodes.csv", _EPISODES, episode_sheet),
    "parquet": _parquet("episodes.parquet", _EPISODES, episode_sheet),
    "evaluations-csv": _csv("evaluations.csv", _EVALUATIONS, evaluation_sheet),
    "evaluations-parquet": _parquet("evaluations.parquet", _EVALUATIONS, evaluation_sheet),
    "flights-csv": _csv("flights.csv", _FLIGHTS, _flight_sheet),
    "flights-parquet": _parquet("flights.parquet", _FLIGHTS, _flight_sheet),
    "validation-csv": _csv("validation.csv", _VALIDATIONS, validation_sheet),
    "validation-parquet": _parquet("validation.parquet", _VALIDATIONS, validation_sheet),
    "run-energy-csv": Export(
        "run-energy.csv",
        _CSV,
        "The energy and emissions of each run: as used, and as modelled for the run alone.",
        _at_once(run_energy_csv),
    ),
    "energy-csv": Export("energy.csv", _CSV, _ENERGY, _at_once(energy_csv)),
    "tensorboard": Export(
        "tensorboard.zip", _ZIP, "TensorBoard event files, in a folder for each run.", event_files
    ),
}
