"""A study's answer, gains and verdicts, alone or beside those of others."""

from collections.abc import Sequence

from sqlalchemy import Connection

from mifi import analysis
from mifi_backend.kinds.registry import AnyStatistics, kind_of
from mifi_backend.results.loading import load_results
from mifi_backend.results.rows import row_of, spec_of, wrong_kind
from mifi_backend.store.tables import Study


def read_statistics(connection: Connection, study_id: int) -> AnyStatistics:
    study = row_of(connection, Study, study_id)
    if (read := kind_of(study).statistics) is None:
        raise wrong_kind(study, "curriculum")
    statistics: AnyStatistics = read(connection, study)
    return statistics


def read_ablation(connection: Connection, study_id: int) -> analysis.Ablation:
    spec_of(row_of(connection, Study, study_id))
    return analysis.compare_variants(load_results(connection, study_id))


def read_comparison(connection: Connection, study_ids: Sequence[int]) -> analysis.StudyComparison:
    return analysis.compare_studies(load_several(connection, study_ids))


def load_several(connection: Connection, study_ids: Sequence[int]) -> list[analysis.StudyResults]:
    return [load_results(connection, study_id) for study_id in dict.fromkeys(study_ids)]
