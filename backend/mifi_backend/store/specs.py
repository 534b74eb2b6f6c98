"""The spec that a study's row holds. Nothing else opens one."""

import json
from functools import lru_cache
from typing import Any, TypeVar

from sqlalchemy import Row

from mifi.spec import AnySpec, LaunchSpec, open_spec
from mifi.spec.base import LaunchableSpec
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import Study

Spec = TypeVar("Spec", bound=AnySpec)


def stored_spec(study: Study | Row[Any]) -> AnySpec:
    """With what its check found out about its task. Callers share it, so none may change it."""
    return _opened(json.dumps([study.spec, study.descriptions]))


def stored_as(kind: type[Spec], study: Study | Row[Any]) -> Spec:
    """`stored_spec`, for a caller that has seen to the study's kind."""
    spec = stored_spec(study)
    assert isinstance(spec, kind)
    return spec


def launchable_spec(study: Study | Row[Any]) -> LaunchSpec:
    """`stored_spec`, of a study that was not read from logs."""
    if not isinstance(spec := stored_spec(study), LaunchableSpec):
        raise ConflictError(
            f"Study {study.id} was imported from logs, so it has no spec to launch."
        )
    return spec


@lru_cache(maxsize=1024)
def _opened(stored: str) -> AnySpec:
    """Studies are read again at every event, and validating specs would be most of that work."""
    return open_spec(*json.loads(stored))
