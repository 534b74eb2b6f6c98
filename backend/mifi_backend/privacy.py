"""Keeps a lab's files from the other users of its machine, whatever the umask is."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from sqlalchemy import make_url

from mifi_backend.settings import Settings

_OTHER_USERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(settings: Settings) -> None:
    """Create the home, the SQLite files and the local artifacts, or close those that exist."""
    make_home(settings.home)
    for url in (settings.database_url, settings.broker_url.removeprefix("sqla+")):
        if url.startswith("sqlite"):
            _make_database(Path(make_url(url).database or ""))
    artifacts = settings.artifacts_url.removeprefix("file://")
    if "://" not in artifacts:
        with suppress(OSError):  # whoever writes a file there reports the cause
            _make_artifacts(Path(artifacts).expanduser() / "studies")


def make_home(home: Path) -> None:
    """Closing the folder closes all that is in it."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_for_everyone = home.stat().st_mode & stat.S_ISVTX  # as /tmp is
    if not is_for_everyone:
        _withdraw(home, _OTHER_USERS)
    if home.stat().st_mode & _OTHER_USERS:
        raise PermissionError(
            f"the home {home} cannot be closed to other users. "
            "Set MIFI_HOME to a folder that is yours alone."
        )


def _make_database(path: Path) -> None:
    """SQLite gives its side files the mode of the database."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # to open and close it would drop this process's locks on it
        path.touch(0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm", ".lock"):
        with suppress(FileNotFoundError):
            _withdraw(Path(f"{path}{suffix}"), _OTHER_USERS)


def _make_artifacts(folder: Path) -> None:
    """The set-group-ID bit is how an owner says that a folder is for a group to share."""
    folder.mkdir(parents=True, exist_ok=True)
    is_shared = folder.stat().st_mode & stat.S_ISGID
    _withdraw(folder, stat.S_IRWXO if is_shared else _OTHER_USERS)


def _withdraw(path: Path, rights: int) -> None:
    """What belongs to another user is left for that user's own processes to close."""
    found = path.stat()
    if found.st_uid == os.geteuid() and found.st_mode & rights:
        path.chmod(stat.S_IMODE(found.st_mode) & ~rights)
