"""An imported study's `init_from`, whose run ids were those of another lab."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from sqlalchemy import Connection, delete, select, update
from sqlmodel import col

from mifi_backend.features.exchange.archive import Values
from mifi_backend.features.exchange.staging import insert_one
from mifi_backend.store import Store
from mifi_backend.store.tables import Run, Study


def renumber_sources(
    store: Store, connection: Connection, study_id: int, rows: list[Values]
) -> None:
    """Give these rows of `initial_weights`, and the study's spec, the ids that hold here."""
    ids: dict[int, int] = {}
    for row in rows:
        ids[row["init_from"]] = _id_here(store, connection, row["model_path"], ids.values())
        row["init_from"] = ids[row["init_from"]]

    def renumbered(part: dict[str, Any]) -> dict[str, Any]:
        return part | {"init_from": ids[part["init_from"]]} if part.get("init_from") else part

    spec = connection.execute(select(col(Study.spec)).filter_by(id=study_id)).scalar_one()
    if variants := spec.get("variants"):
        spec = spec | {"variants": {name: renumbered(own) for name, own in variants.items()}}
    connection.execute(update(Study).filter_by(id=study_id).values(spec=renumbered(spec)))


def _id_here(store: Store, connection: Connection, path: str, taken: Iterable[int]) -> int:
    """That of a run which has this very model, or else one that no run will ever have."""
    checksum = PurePosixPath(path).suffixes[0]
    alike = select(col(Run.id), col(Run.model_path)).where(
        col(Run.model_path).contains(checksum),
        col(Run.study_id).is_not(None),
        col(Run.id).not_in(list(taken)),
    )
    for run_id, model_path in connection.execute(alike.order_by(col(Run.id))).all():
        if store.artifacts.read(str(model_path)) == store.artifacts.read(path):
            return run_id
    unused = insert_one(connection, Run, {"variant": "", "metrics": {}, "step_seconds": {}})
    connection.execute(delete(Run).filter_by(id=unused))
    return unused
