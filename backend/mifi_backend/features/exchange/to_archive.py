"""A whole study as one zip, in constant memory."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

from pydantic_core import to_json
from sqlalchemy import bindparam, select
from sqlmodel import col

from mifi_backend.features.exchange import archive
from mifi_backend.features.exchange.archive import Head, Model, member_of, table_of
from mifi_backend.features.exchange.streams import zipped
from mifi_backend.results.paging import NUMBERED_BY, pages_of
from mifi_backend.results.rows import row_of, run_rows
from mifi_backend.store import Store
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import ENDED, Job, Run, State, Study

_LINE_BYTES = 2**22
_Member = tuple[str, Iterable[bytes]]


def study_archive(store: Store, study_id: int) -> Iterator[bytes]:
    """A study that cannot be archived raises before the first chunk."""
    with store.engine.connect() as connection:
        study = row_of(connection, Study, study_id)
        if study.state in (State.QUEUED, State.RUNNING):
            raise ConflictError(
                f"Study {study_id} is {study.state}. Archive it when it has ended, or pause it."
            )
        head, runs = archive.read_head(connection, study_id), run_rows(connection, study_id)
    stored = {f"{study.folder}/{name}" for name in store.artifacts.names(study.folder)}
    names: dict[str, str] = {}
    for row, column in archive.path_cells(head):
        if (path := row[column]) not in stored:
            raise ConflictError(f"{path} is not in the artifact store. Check MIFI_ARTIFACTS_URL.")
        row[column] = names.setdefault(path, f"files/{len(names)}{PurePosixPath(path).suffix}")
    for path in names:
        store.artifacts.read(path)  # once the zip is under way, damage could only cut it short
    for row in (*head[Study], *head[Job], *head[Run]):
        if row["state"] not in ENDED:
            row["state"] = State.CANCELLED
    head[Study][0] |= {"pause_requested": False, "clocked_at": None, "earlier_spec": None}
    for job in head[Job]:
        job |= {"worker_id": None, "leased_until": None}
    return zipped(_with_checksums(_members(store, head, runs, names)))


def _with_checksums(members: Iterable[_Member]) -> Iterator[_Member]:
    checksums: dict[str, int] = {}

    def counted(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        checksums[name] = 0
        for chunk in chunks:
            checksums[name] = zlib.crc32(chunk, checksums[name])
            yield chunk

    for name, chunks in members:
        yield name, counted(name, chunks)
    yield archive.CHECKSUMS, [to_json(checksums)]


def _members(
    store: Store, head: Head, runs: Sequence[Any], names: dict[str, str]
) -> Iterator[_Member]:
    study_id = head[Study][0]["id"]
    manifest = {"version": archive.VERSION, "written_by": version("mifi-lab")}
    yield archive.MANIFEST, [to_json(manifest)]
    for model, rows in head.items():
        if rows:
            yield member_of(model), _lines(list(rows[0]), [tuple(row.values()) for row in rows])
    for model in archive.OF_RUNS:
        yield member_of(model), _lines_of_runs(store, study_id, model, runs)
    for path, name in names.items():
        yield name, [store.artifacts.read(path)]
    with store.engine.connect() as connection:
        study = row_of(connection, Study, study_id)
        changed = [(run.episodes, run.eval_reward) for run in run_rows(connection, study_id)] != [
            (run.episodes, run.eval_reward) for run in runs
        ]
    if changed or study.rewinds != head[Study][0]["rewinds"]:
        raise ConflictError(f"Study {study_id} changed while it was being archived. Try again.")


def _lines_of_runs(
    store: Store, study_id: int, model: Model, runs: Sequence[Any]
) -> Iterator[bytes]:
    table = table_of(model)
    names, of_run = table.columns.keys(), select(table).filter_by(run_id=bindparam("run_id"))
    has_rows = select(table).filter_by(run_id=col(Run.id)).exists()
    with store.engine.connect() as connection:
        having = set(
            connection.scalars(select(col(Run.id)).filter_by(study_id=study_id).where(has_rows))
        )
    for run in (run for run in runs if run.id in having):
        if model in NUMBERED_BY:
            for page in pages_of(store.engine, run, model, names):
                yield from _lines(names, page)
        else:
            with store.engine.connect() as connection:
                rows = connection.execute(of_run, {"run_id": run.id}).all()
            yield from _lines(names, rows)


def _lines(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[bytes]:
    if not rows:
        return
    line = to_json(dict(zip(names, zip(*rows, strict=True), strict=True)), bytes_mode="base64")
    if len(line) <= _LINE_BYTES or len(rows) == 1:
        yield line + b"\n"
    else:
        yield from _lines(names, rows[: len(rows) // 2])
        yield from _lines(names, rows[len(rows) // 2 :])
