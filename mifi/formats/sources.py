"""A file, a folder, a zip or an upload, as named files. Nothing is ever unpacked to disk."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo, is_zipfile

from mifi.spec import Problem, SpecError

MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_INFLATION = 200
"""Of a zip's files against the zip. Logs shrink about threefold."""
_HARMLESS_BYTES = 2**24
WORKBOOKS = (".xlsx", ".xls", ".ods")
"""Some are zips within."""


class FormatError(SpecError):
    """Its message names the file, the line if there is one, and the cause."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        super().__init__(Problem("", remark(file, cause, line)))


def remark(file: str, text: str, line: int | None = None) -> str:
    return f"{file}: {text}" if line is None else f"{file}, line {line}: {text}"


@dataclass(frozen=True)
class SourceFile:
    name: str
    """Its path within the source, in printable characters."""
    size: int
    opener: Callable[[], IO[bytes]] | None
    """None for a link, a device or the like."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        assert self.opener is not None
        try:
            with self.opener() as file:
                yield file
        except (BadZipFile, EOFError, NotImplementedError, zlib.error) as error:
            raise FormatError(self.name, f"is damaged in the zip ({error})") from None


@dataclass(frozen=True)
class Source:
    name: str
    files: list[SourceFile]
    """By name."""
    folder: PurePosixPath
    """Where the files' names start from. It may tell a run's algorithm or seed."""
    packed_bytes: int | None = None
    """Of a zip."""

    def check_size(self, files: Iterable[SourceFile]) -> None:
        """Of those that will be read: the models in a folder of logs do not count."""
        size = sum(file.size for file in files)
        if size > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES / 2**30:g} GiB"
            raise FormatError(self.name, f"holds {size:,} bytes to read, over the limit of {limit}")
        if self.packed_bytes and size > max(MAX_INFLATION * self.packed_bytes, _HARMLESS_BYTES):
            limit = f"{MAX_INFLATION} times its own size"
            raise FormatError(self.name, f"unpacks to {size:,} bytes, over the limit of {limit}")


@contextmanager
def open_path(path: Path) -> Iterator[Source]:
    path = Path(os.path.normpath(path.expanduser().absolute()))
    if path.is_dir():
        found = list(islice(_walk(path), MAX_FILES + 1))
        files = [_local(file.relative_to(path).as_posix(), file) for file in found]
        yield _source(path.name, files, PurePosixPath(path.as_posix()))
    elif path.is_file():
        with open_files({path.name: path.resolve()}, PurePosixPath(path.parent.as_posix())) as one:
            yield one
    else:
        raise FormatError(str(path), "is no file or folder")


@contextmanager
def open_files(files: Mapping[str, Path], folder: PurePosixPath | None = None) -> Iterator[Source]:
    """Local files under the names that they were uploaded by. A zip that comes alone is opened."""
    folder, (first, *others) = folder or PurePosixPath(), list(files)
    is_zip = first.lower().endswith(".zip") or is_zipfile(files[first])
    if others or not is_zip or first.lower().endswith(WORKBOOKS):
        listed = [_local(_safe_name("The upload", name), path) for name, path in files.items()]
        tops = {file.name.partition("/")[0] for file in listed}
        yield _source(tops.pop() if len(tops) == 1 else f"{len(listed)} files", listed, folder)
        return
    name = _printable(first)
    try:
        packed = ZipFile(files[first])
    except (BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise FormatError(name, "is not a zip, or is cut short") from None
    with packed:
        members = [_member(name, packed, info) for info in packed.infolist() if not _is_dir(info)]
        stem = PurePosixPath(name).stem
        yield _source(name, members, folder / stem, files[first].stat().st_size)


def _source(
    name: str, files: list[SourceFile], folder: PurePosixPath, packed_bytes: int | None = None
) -> Source:
    name, by_name = _printable(name), {file.name: file for file in files}
    if len(files) > MAX_FILES:
        raise FormatError(name, f"holds more than the limit of {MAX_FILES:,} files")
    for file in files:
        if by_name[file.name] is not file:
            raise FormatError(name, f"holds {file.name} twice")
    return Source(name, sorted(files, key=lambda file: file.name), folder, packed_bytes)


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _local(name: str, path: Path) -> SourceFile:
    status = path.lstat()
    opener = (lambda: path.open("rb")) if stat.S_ISREG(status.st_mode) else None
    return SourceFile(_printable(name), status.st_size, opener)


def _is_dir(info: ZipInfo) -> bool:
    return info.filename.endswith(("/", "\\"))


def _member(zip_name: str, packed: ZipFile, info: ZipInfo) -> SourceFile:
    name = _safe_name(zip_name, info.filename)
    if stat.S_ISLNK(info.external_attr >> 16):
        raise FormatError(zip_name, f"holds {name}, a symbolic link; zip the files themselves")
    if info.header_offset < 0:
        raise FormatError(zip_name, "is damaged")
    if info.flag_bits & 1:
        raise FormatError(zip_name, "is encrypted; zip it without a password")
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise FormatError(zip_name, "is not compressed by Deflate; unpack it, or zip it again")
    return SourceFile(name, info.file_size, partial(packed.open, info))


def _safe_name(holder: str, name: str) -> str:
    path = PurePosixPath(_printable(name).replace("\\", "/"))
    if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0].endswith(":"):
        raise FormatError(holder, f"holds {name!r:.200}, a name that leads outside it")
    return str(path)


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
