"""Every episode, generation, validation or evaluation scenario of a study, in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Engine, bindparam, select
from sqlmodel import col

from mifi.analysis.tables import to_csv
from mifi_backend.kinds.interface import StudyKind
from mifi_backend.kinds.registry import kind_of
from mifi_backend.results.flights import flights
from mifi_backend.results.paging import Block, Columns
from mifi_backend.results.rows import kind_in_words, row_of, run_rows
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import Baseline, Evaluation, Study

_LABEL_TYPES: Columns = {
    "id": int,
    "algorithm": str,
    "lofi_percent": float,
    "seed": int,
    "variant": str,
}


@dataclass(frozen=True)
class Sheet:
    """A table whose pages are read as they are used. What is absent is None."""

    labels: Columns
    values: Columns
    pages: Iterator[tuple[Sequence[Any], Block]]
    """Each is the labels that its rows share, and their values."""


def as_csv(sheet: Sheet) -> Iterator[str]:
    yield to_csv([*sheet.labels, *sheet.values], []).removesuffix("\r\n") + "\n"
    for labels, block in sheet.pages:
        prefix, cells = _leading_cells(labels), map(_cells, block, sheet.values.values())
        yield prefix + f"\n{prefix}".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _leading_cells(values: Sequence[Any]) -> str:
    """Each with the comma after it."""
    return to_csv([], [[*values, None]]).removeprefix("\r\n").removesuffix("\r\n")


def _cells(values: Sequence[Any], kind: type) -> Iterable[str]:
    if kind is str:
        quoted = {text: _leading_cells([text])[:-1] for text in set(values)}
        return map(quoted.__getitem__, values)
    # JSON too has the shortest digits that give a number back, and finds them far sooner.
    return to_json(values).decode()[1:-1].replace("null", "").split(",")


def episode_sheet(engine: Engine, study_id: int) -> Sheet:
    """By run, and then by episode or generation."""
    with engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        kind = kind_of(study)
        values, pages_of_run = kind.episodes(connection, study, runs)
    labels = attrgetter(*kind.labels.values())
    pages = ((labels(run), block) for run in runs for block in pages_of_run(engine, run))
    return Sheet(_label_types(kind), values, pages)


def evaluation_sheet(engine: Engine, study_id: int, by_flight: bool = False) -> Sheet:
    """Runs, then baselines: by scenario, or by each flight of a scenario."""
    with engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        if (kind := kind_of(study)).evaluations is None:
            what = kind_in_words(study)
            raise ConflictError(f"Study {study_id} is {what}, which has no evaluations.")
        values, block_of = (flights if by_flight else kind.evaluations)(connection, study)
        keys, columns = (col(Baseline.variant), col(Baseline.name)), kind.labels.values()
        baselines = connection.execute(select(*keys).filter_by(study_id=study_id).order_by(*keys))
        of_run = select(col(Evaluation.scenarios)).filter_by(run_id=bindparam("run_id"))
        sources = [([*attrgetter(*columns)(run), None], of_run, {"run_id": run.id}) for run in runs]
        for variant, name in baselines:
            stored = select(col(Baseline.scenarios)).filter_by(
                study_id=study_id, variant=variant, name=name
            )
            labels = [variant if column == "variant" else None for column in columns]
            sources.append(([*labels, name], stored, {}))

    def pages() -> Iterator[tuple[Sequence[Any], Block]]:
        for labels, stored, keys in sources:
            with engine.connect() as connection:
                if (data := connection.scalar(stored, keys)) is None:
                    row_of(connection, Study, study_id)
            if data is not None and (block := block_of(data)):
                yield labels, block

    return Sheet(_label_types(kind) | {"baseline": str}, values, pages())


def validation_sheet(engine: Engine, study_id: int) -> Sheet:
    """By run, and then by step."""
    with engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        if (read := kind_of(study).validations) is None:
            what = kind_in_words(study)
            raise ConflictError(f"Study {study_id} is {what}, which has no validation in training.")
        values, pages_of_run = read(connection, study)
    pages = (([run.id], block) for run in runs for block in pages_of_run(engine, run))
    return Sheet({"run_id": int}, values, pages)


def _label_types(kind: StudyKind) -> Columns:
    return {heading: _LABEL_TYPES[column] for heading, column in kind.labels.items()}
