"""The kinds of study, and the types of their responses. A new one is listed here."""

from collections.abc import Mapping
from typing import Any, Literal

from sqlalchemy import Row

from mifi.analysis import Statistics
from mifi.spec import LaunchSpec
from mifi.studies.hierarchy.figures import HierarchyFigureName
from mifi_backend.kinds.curriculum.kind import CURRICULUM
from mifi_backend.kinds.evaluation import EVALUATION
from mifi_backend.kinds.hierarchy.kind import HIERARCHY
from mifi_backend.kinds.hierarchy.models import (
    HierarchyStatistics,
    HierarchySummary,
    TeamRun,
    TeamRunDetail,
)
from mifi_backend.kinds.imported import IMPORTED
from mifi_backend.kinds.interface import Launch, StudyKind
from mifi_backend.kinds.search.kind import SEARCH
from mifi_backend.kinds.search.trials import SearchSummary
from mifi_backend.results.models import Run, RunDetail, Summary
from mifi_backend.store.tables import Study

STUDY_KINDS: Mapping[str, StudyKind] = {
    "curriculum": CURRICULUM,
    "hierarchy": HIERARCHY,
    "search": SEARCH,
    "imported": IMPORTED,
    "evaluation": EVALUATION,
}
AnySummary = Summary | HierarchySummary | SearchSummary
AnyStatistics = Statistics | HierarchyStatistics
AnyListedRun = Run | TeamRun
AnyRunDetail = RunDetail | TeamRunDetail
RunFigureName = Literal[
    "curves", "diagnostics", "lofi_share", "validation", "validation_steps", HierarchyFigureName
]


def kind_of(study: Study | Row[Any]) -> StudyKind:
    return STUDY_KINDS[study.spec["kind"]]


def launch_of(spec: LaunchSpec) -> Launch:
    launch = STUDY_KINDS[spec.kind].launch
    assert launch is not None
    return launch
