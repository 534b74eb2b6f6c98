"""Checkpoint files that are checked as they are read. Importing this needs no torch."""

import zlib
from collections.abc import Iterable

from mifi.learning.interface import Checkpoint, CheckpointFiles, DamagedCheckpointError


class CheckedFiles:
    """A job's checkpoint files, whose CRC-32 is noted on writing and checked on reading."""

    def __init__(self, files: CheckpointFiles, resume: Checkpoint | None) -> None:
        self._files = files
        self._checksums = dict(resume.files) if resume else {}

    def write(self, name: str, data: bytes) -> str:
        stored = self._files.write(name, data)
        self._checksums[stored] = zlib.crc32(data)
        return stored

    def read(self, name: str) -> bytes:
        try:
            data = self._files.read(name)
        except FileNotFoundError:
            raise DamagedCheckpointError(f"{name} is missing") from None
        if zlib.crc32(data) != self._checksums[name]:
            raise DamagedCheckpointError(f"{name} fails its checksum")
        return data

    def checkpoint(self, episodes: dict[int, int], index: str, others: Iterable[str]) -> Checkpoint:
        """The checkpoint that these files make. Any other is forgotten."""
        self._checksums = {name: self._checksums[name] for name in (index, *others)}
        return Checkpoint(episodes=episodes, files=self._checksums, index=index)
