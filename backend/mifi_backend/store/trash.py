"""Deletion of what is too large or too far away to delete inside a transaction."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from mifi_backend.store.database import Store, now
from mifi_backend.store.tables import Episode, Generation, Run, Trash

_RETRY_LEASES = 5


def discard(session: Session, store: Store, folder: str, run_ids: Iterable[int] = ()) -> Trash:
    """Call `empty` after the commit.

    The reconciler empties it again a lease later: that finishes an interrupted deletion, and
    catches the files of a worker that had not yet heard.
    """
    due_at = now(session.connection()) + timedelta(seconds=store.settings.lease_seconds)
    trash = Trash(folder=folder, run_ids=list(run_ids), due_at=due_at)
    session.add(trash)
    return trash


def empty(store: Store, trash: Trash) -> bool:
    """False if files are left, because their file system did not answer."""
    for run_id in trash.run_ids:
        with store.write() as session:
            for table in (Episode, Generation):
                session.exec(delete(table).where(col(table.run_id) == run_id))
            session.exec(delete(Run).filter_by(id=run_id, study_id=None))  # of an import
    try:
        store.artifacts.remove_folder(trash.folder)
    except OSError:
        return False
    return True


def empty_due(store: Store) -> None:
    with store.read() as session:
        due = session.exec(select(Trash).where(Trash.due_at <= now(session.connection()))).all()
    for trash in due:
        emptied = empty(store, trash)
        with store.write() as session:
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
