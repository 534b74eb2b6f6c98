import math

import numpy as np
import pytest

from mifi.spec import parse_spec
from mifi_backend.store.episodes import MAX_DIAGNOSTICS_PER_RUN, rewind, write_rounds
from mifi_backend.store.records import unpack_metrics
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import (
    CurveTile,
    Diagnostic,
    Episode,
    Run,
    RunRecord,
    Transfer,
    Validation,
)
from tests.support.jobs import launch, round_report, rows
from tests.support.lab import TINY

SPEC = parse_spec(TINY)


def change(store, function, argument, spec=SPEC):
    with store.write() as session:
        lock_study(session, 1)
        return function(session, spec, {run.id: run for run in runs_of(session, 1)}, argument)


def rounds(indices, run_ids=(1, 3)):
    return [round_report(SPEC, run, i, actor_loss=i) for i in indices for run in run_ids]


def everything(store):
    tables = (Episode, Diagnostic, CurveTile, Transfer, Run, RunRecord, Validation)
    return [[dict(row) for row in rows(store, table)] for table in tables]


def test_every_value_comes_back_exactly(store):
    launch(store)
    reports = rounds(range(3), [2])
    reports[0].reward[:] = -5e-324, -0.1 - 0.2
    change(store, write_rounds, reports)
    stored = rows(store, Episode)
    assert [(row.run_id, row.episode, row.simulator) for row in stored] == [
        (2, episode, "lofi") for episode in range(6)
    ]
    assert [row.step for row in stored] == [40, 40, 80, 80, 120, 120]
    assert [row.length for row in stored] == [20] * 6
    assert [row.reward for row in stored] == [value for r in reports for value in r.reward]
    written = np.hstack([list(report.metrics.values()) for report in reports])
    assert unpack_metrics([row.metrics for row in stored]).tolist() == written.tolist()
    assert [run.episodes for run in rows(store, Run)] == [0, 6, 0, 0]


def test_a_repeated_batch_is_stored_once_and_a_gap_is_refused(store):
    launch(store)
    change(store, write_rounds, rounds(range(4)))
    change(store, write_rounds, rounds(range(2, 5)))
    assert [row.episode for row in rows(store, Episode, run_id=1)] == list(range(10))
    with pytest.raises(ValueError, match="skips from 10 to 12"):
        change(store, write_rounds, rounds([6]))


def test_a_rewind_leaves_no_trace_once_the_rounds_are_written_again(store):
    launch(store)
    change(store, write_rounds, rounds(range(SPEC.rounds)))
    undisturbed = everything(store)

    assert change(store, rewind, {3: 44})
    assert [run.episodes for run in rows(store, Run)] == [0, 0, 44, 0]
    assert (len(rows(store, Episode)), len(rows(store, Diagnostic))) == (44, 22)
    assert not change(store, rewind, {3: 44})

    change(store, write_rounds, rounds(range(SPEC.rounds)))
    assert everything(store) == undisturbed


def test_diagnostics_are_bounded_and_finite(sqlite_store):
    launch(sqlite_store, total_steps=1300 * 40)
    spec = parse_spec(TINY | {"total_steps": 1300 * 40})
    reports = [round_report(spec, 1, i, actor_loss=i, critic_loss=math.inf) for i in range(1300)]
    change(sqlite_store, write_rounds, reports, spec)
    stored = rows(sqlite_store, Diagnostic)
    assert MAX_DIAGNOSTICS_PER_RUN / 2 < len(stored) <= MAX_DIAGNOSTICS_PER_RUN
    assert all(row.actor_loss == row.episode // 2 and row.critic_loss is None for row in stored)
