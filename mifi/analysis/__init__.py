"""Metrics, statistics and tables: pure functions of a study's results."""

from mifi.analysis.answer import analyse
from mifi.analysis.comparison import compare_studies
from mifi.analysis.inputs import Buckets, Diagnostics, RunResult, StudyResults
from mifi.analysis.metrics import (
    METRICS,
    conflict_free_share,
    first_round_needed,
    hifi_steps,
    measure_transfer,
    switch_episode,
    train_seconds,
)
from mifi.analysis.models import Cell, Comparison, Spread, Statistics, Transfer
from mifi.analysis.summary import spread, summarise
from mifi.analysis.tables import results_csv, results_latex

__all__ = [
    "METRICS",
    "Buckets",
    "Cell",
    "Comparison",
    "Diagnostics",
    "RunResult",
    "Spread",
    "Statistics",
    "StudyResults",
    "Transfer",
    "analyse",
    "compare_studies",
    "conflict_free_share",
    "first_round_needed",
    "hifi_steps",
    "measure_transfer",
    "results_csv",
    "results_latex",
    "spread",
    "summarise",
    "switch_episode",
    "train_seconds",
]
