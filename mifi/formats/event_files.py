"""TensorBoard's event files. Its own writer needs a file on disk, and checksums in Python."""

import struct
from collections.abc import Iterable, Iterator

from google_crc32c import value as crc32c

Point = tuple[int, Iterable[tuple[str, float | None]]]
"""A step, and its scalars by tag. One that is None is left out."""


def event_file(wall_time: float, batches: Iterable[Iterable[Point]]) -> Iterator[bytes]:
    """A chunk of the file for each batch."""
    from tensorboard.compat.proto.event_pb2 import Event  # slow to import

    yield _record(Event(wall_time=wall_time, file_version="brain.Event:2").SerializeToString())
    for batch in batches:
        records, event = [], Event(wall_time=wall_time)
        values = event.summary.value
        for step, scalars in batch:
            event.step = step
            del values[:]
            for tag, scalar in scalars:
                if scalar is not None:
                    values.add(tag=tag, simple_value=scalar)
            if values:
                records.append(_record(event.SerializeToString()))
        yield b"".join(records)


def _record(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return length + _checksum(length) + data + _checksum(data)


def _checksum(data: bytes) -> bytes:
    """A CRC-32C, masked as TFRecord has it."""
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
