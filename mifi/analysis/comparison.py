"""Several studies side by side."""

from collections.abc import Sequence

from mifi.analysis.answer import analyse
from mifi.analysis.differences import between_studies
from mifi.analysis.inputs import StudyResults
from mifi.analysis.models import ComparedStudy, StudyComparison


def compare_studies(studies: Sequence[StudyResults]) -> StudyComparison:
    """Give each study's statistics, and the settings in which the studies differ."""
    return StudyComparison(
        studies=[ComparedStudy(id=s.id, name=s.name, statistics=analyse(s)) for s in studies],
        differences=between_studies(studies),
    )
