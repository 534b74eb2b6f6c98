"""The kinds of study, as the science knows them. A new one is listed here."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from mifi.spec.study import StudySpec
from mifi.spec.tasks import read_descriptions
from mifi.studies.hierarchy.spec import HierarchySpec
from mifi.studies.imported.spec import ImportedSpec
from mifi.studies.search.spec import SearchSpec

LaunchSpec = StudySpec | HierarchySpec | SearchSpec
AnySpec = LaunchSpec | ImportedSpec
KindName = Literal["curriculum", "hierarchy", "search"]

_STORED: Mapping[str, type[AnySpec]] = {
    model.model_fields["kind"].default: model for model in get_args(AnySpec)
}
KINDS: Mapping[str, type[LaunchSpec]] = {
    name: model for name, model in _STORED.items() if issubclass(model, LaunchSpec)
}
"""Those that can be launched."""


def open_spec(stored: Mapping[str, Any], descriptions: Mapping[str, Any] | None = None) -> AnySpec:
    """From `model_dump(mode="json")`, with the descriptions that `check_spec` gave, if it has."""
    return _STORED[stored["kind"]].model_validate(stored, context=read_descriptions(descriptions))
