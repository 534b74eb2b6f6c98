"""Deletion of what is too large or too far away to delete inside a transaction."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from mifi_backend.store.database import Store, now
from mifi_backend.store.tables import Episode, Generation, Run, State, Trash

_RETRY_LEASES = 5
_ROWS_AT_ONCE = 10_000


def discard(session: Session, store: Store, folder: str) -> Trash:
    """Call `empty` after the commit.

    The reconciler empties it again a lease later: that finishes an interrupted deletion, and
    catches the files of a worker that had not yet heard.
    """
    due_at = now(session.connection()) + timedelta(seconds=store.settings.lease_seconds)
    trash = Trash(folder=folder, due_at=due_at)
    session.add(trash)
    return trash


def empty(store: Store, trash: Trash) -> bool:
    """False if files are left, because their file system did not answer."""
    emptied = False
    with suppress(OSError):  # first, since on a full disk this makes room for the rest
        store.artifacts.remove_folder(trash.folder)
        emptied = True
    for run_id in trash.run_ids:
        while not _delete_some_of_run(store, run_id):
            pass
    if trash.run_ids:
        store.shrink()
    return emptied


def _delete_some_of_run(store: Store, run_id: int) -> bool:
    """True once it is gone. A transaction must be small to fit on a full disk."""
    with store.write(urgent=True) as session:
        for table, number in ((Episode, Episode.episode), (Generation, Generation.generation)):
            of_run = col(table.run_id) == run_id
            numbers = select(number).where(of_run).order_by(col(number))
            if (left := session.exec(numbers.offset(_ROWS_AT_ONCE).limit(1)).first()) is not None:
                session.exec(delete(table).where(of_run, col(number) < left))
                return False
            session.exec(delete(table).where(of_run))
        session.exec(delete(Run).filter_by(id=run_id, study_id=None))
    return True


def discard_runs(session: Session, store: Store, folder: str, runs: Sequence[Run]) -> Trash:
    """As `discard`. The runs leave their study at once."""
    for run in runs:
        run.sqlmodel_update({"study_id": None, "job_id": None, "state": State.CANCELLED})
    session.flush()
    trash = discard(session, store, folder)
    trash.run_ids = [run.id for run in runs]
    return trash


def empty_due(store: Store) -> None:
    with store.read() as session:
        due = session.exec(select(Trash).where(Trash.due_at <= now(session.connection()))).all()
    for trash in due:
        emptied = empty(store, trash)
        with store.write(urgent=True) as session:
            if not emptied:
                # Waiting on a dead file system at every pass would keep leases from expiring.
                later = now(session.connection()) + timedelta(
                    seconds=_RETRY_LEASES * store.settings.lease_seconds
                )
                session.exec(
                    update(Trash)
                    .where(col(Trash.id).in_([each.id for each in due]))
                    .values(due_at=later)
                )
                return
            session.exec(delete(Trash).where(col(Trash.id) == trash.id))
