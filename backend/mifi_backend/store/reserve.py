"""Room that is set aside beside a SQLite database, since even a deletion must first be written."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Connection

from mifi_backend.disks import DiskFullError, has_room, margin_bytes

_OPENING_BYTES = 2**16
"""Even to read, SQLite must create its shared-memory file."""


class Reserve:
    """Half of the disk's margin as a file, where other programs cannot take it."""

    def __init__(self, url: URL) -> None:
        database = Path(url.database or "")
        self._database, self._folder = database, database.parent
        self._file = database.with_name(f"{database.name}.reserve")

    @property
    def bytes(self) -> int:
        return margin_bytes(self._folder) // 2

    def shortage(self, for_bytes: int = 0) -> DiskFullError | None:
        """The file counts as free, so that releasing it lets no ordinary writer go on."""
        full = not has_room(self._folder, for_bytes - self._held_bytes())
        return DiskFullError.holding(self._database) if full else None

    def refill(self) -> None:
        if self._held_bytes() < self.bytes and not self.shortage():
            with suppress(OSError):  # a quota, or a disk that has filled this moment
                self._file.write_bytes(os.urandom(self.bytes))  # zeros could be compressed away

    def release(self) -> None:
        self._file.unlink(missing_ok=True)

    def make_room_to_open(self) -> None:
        if shutil.disk_usage(self._folder).free < _OPENING_BYTES:
            self.release()

    def _held_bytes(self) -> int:
        try:
            return self._file.stat().st_size
        except FileNotFoundError:
            return 0


def full_disk_reason(connection: Connection) -> str | None:
    """Why nothing can be stored, if that shows without a write. Postgres has its own disks."""
    if connection.dialect.name != "sqlite":
        return None
    shortage = Reserve(connection.engine.url).shortage()
    return str(shortage) if shortage else None
