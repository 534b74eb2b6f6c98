"""Files on any fsspec URL. A file is written once, and counts when a row names it."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any


class ArtifactsError(OSError):
    """The file system refused, or did not answer."""


class Artifacts:
    """Paths are relative to the URL. Whatever the file system, a failure is an `ArtifactsError`,
    or a `FileNotFoundError` for a file that is not there.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    def write(self, path: str, data: bytes) -> None:
        with self._at(path) as (system, target):
            if type(system).__name__ != "LocalFileSystem":
                system.makedirs(posixpath.dirname(target), exist_ok=True)
                system.pipe_file(target, data)
                return
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            with Path(target).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())

    def read(self, path: str) -> bytes:
        with self._at(path) as (system, target):
            data: bytes = system.cat_file(target)
            return data

    def names(self, folder: str) -> list[str]:
        """Every file under `folder`, relative to it."""
        with self._at(folder) as (system, target):
            return [posixpath.relpath(path, target) for path in system.find(target)]

    def remove_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError), self._at(path) as (system, target):
                system.rm_file(target)

    def remove_folder(self, folder: str) -> None:
        self.remove_files(f"{folder}/{name}" for name in self.names(folder))
        with suppress(FileNotFoundError), self._at(folder) as (system, target):
            system.rm(target, recursive=True)

    @cached_property
    def _root(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs  # slow to import, and most commands touch no file

        system, root = url_to_fs(self._url, use_listings_cache=False)
        return system, root.rstrip("/")

    @contextmanager
    def _at(self, path: str) -> Iterator[tuple[Any, str]]:
        try:
            system, root = self._root
            yield system, f"{root}/{path}"
        except FileNotFoundError:
            raise
        except Exception as error:  # each file system has errors of its own
            raise ArtifactsError(f"cannot use the artifacts at {self._url}: {error}") from error
