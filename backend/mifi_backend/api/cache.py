"""One computation for all the pages that ask for the same result of the same change."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine

from mifi_backend.results.rows import row_of
from mifi_backend.store.tables import Study

T = TypeVar("T")
MAX_ENTRIES = 64


@dataclass
class _Entry:
    revision: int = -1
    value: Any = None
    lock: Lock = field(default_factory=Lock)


class ResultCache:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = Lock()

    def get(
        self,
        compute: Callable[[Connection, int], T],
        study_id: int,
        revision: int | None = None,
        key: Hashable = None,
    ) -> T:
        """A result that is no older than `revision`, or else than the study is now.

        `key` names the result, if `compute` alone does not.
        """
        with self._engine.connect() as connection:
            current = row_of(connection, Study, study_id).revision
        entry = self._entry((study_id, key or compute))
        with entry.lock:
            if entry.revision < (current if revision is None else min(revision, current)):
                with self._engine.connect() as connection:
                    seen = row_of(connection, Study, study_id).revision
                    entry.value, entry.revision = compute(connection, study_id), seen
            value: T = entry.value
            return value

    def _entry(self, key: Hashable) -> _Entry:
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
            if len(self._entries) > MAX_ENTRIES:
                self._entries.popitem(last=False)
            return entry
