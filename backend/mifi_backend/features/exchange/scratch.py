"""Temporary space for an import."""

import errno
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from mifi_backend.disks import DiskFullError


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """It has no name, so no other user can open it, and not even `kill -9` leaves it behind."""
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or error.filename:
            raise
        raise DiskFullError(
            f"There is no room for the import in {tempfile.gettempdir()}, the folder for temporary "
            "files. Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from error


def open_part(file: IO[bytes], start: int, size: int) -> IO[bytes]:
    """Some flushed bytes of `file`, as a file of their own."""
    return io.BufferedReader(_Part(file, start, size))


class _Part(io.RawIOBase):
    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        if origins[whence] + offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._position)
        if wanted <= 0:
            return 0
        data = os.pread(self._file.fileno(), wanted, self._start + self._position)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
