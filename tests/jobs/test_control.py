from datetime import timedelta
from functools import partial

import pytest

from mifi.spec import SpecError, open_spec, parse_spec
from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.features.studies.runs import read_failed_logs
from mifi_backend.queue import control
from mifi_backend.queue.folders import checkpoint_folder
from mifi_backend.queue.leases import LeaseLostError, Locked, claim
from mifi_backend.queue.reconciler import Reconciler
from mifi_backend.store import trash
from mifi_backend.store.database import now
from mifi_backend.store.episodes import write_rounds
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.tables import Episode, Job, Queue, Run, State, Study, Trash
from mifi_worker.handlers.curriculum.step_costs import adopt_first_timing
from tests.support.jobs import join, launch, round_report, rows, run_states, study_row
from tests.support.lab import TINY, invoke


def begin(store, worker):
    """Claim a job, and store a round and a checkpoint file."""
    lease, spec = claim(store, worker), parse_spec(TINY)

    def store_round(locked):
        runs = locked.open_runs()
        write_rounds(locked.session, spec, runs, [round_report(spec, run, 0) for run in runs])

    lease.write(store_round)
    store.artifacts.write(f"{checkpoint_folder(lease.study, lease.job)}/1-state", b"weights")
    return lease


def end(lease, state, failure=None):
    lease.write(lambda locked: locked.end_attempt(state, failure))


def checkpoint_files(store, lease):
    return store.artifacts.names(checkpoint_folder(lease.study, lease.job))


def test_a_study_is_paused_once_its_jobs_are_released(store):
    study_id, worker = launch(store), join(store)
    lease = begin(store, worker)
    control.pause_study(store, study_id)
    assert study_row(store, study_id).state == State.RUNNING
    assert lease.write(lambda locked: locked.is_paused)

    end(lease, State.QUEUED)
    assert set(run_states(store, study_id)) == {study_row(store, study_id).state} == {State.PAUSED}
    assert claim(store, worker) is None
    control.resume_study(store, study_id)
    assert claim(store, worker).job.id == lease.job.id


def test_cancelling_keeps_episodes_and_is_final(store):
    study_id, worker = launch(store), join(store)
    lease = begin(store, worker)
    for _ in range(2):
        control.cancel_study(store, study_id)
    assert set(run_states(store, study_id)) == {study_row(store, study_id).state}
    assert study_row(store, study_id).state == State.CANCELLED
    assert (len(rows(store, Episode)), checkpoint_files(store, lease)) == (8, [])
    assert claim(store, worker) is None
    with pytest.raises(LeaseLostError):
        lease.write(Locked.open_runs)
    for action in (control.pause_study, control.resume_study, control.retry_study):
        with pytest.raises(ConflictError, match="was cancelled"):
            action(store, study_id)


def test_a_job_is_cancelled_with_its_last_run_and_a_study_likewise(store):
    study_id = launch(store)
    lease = begin(store, join(store, siblings=2))
    first, last = lease.write(Locked.open_runs)
    control.cancel_run(store, first)
    assert list(lease.write(Locked.open_runs)) == [last]
    control.cancel_run(store, last)
    assert rows(store, Job, id=lease.job.id)[0].state == State.CANCELLED
    assert study_row(store, study_id).state == State.QUEUED
    for run in rows(store, Run, state=State.QUEUED):
        control.cancel_run(store, run.id)
    assert study_row(store, study_id).state == State.CANCELLED
    with pytest.raises(NotFoundError, match="no run"):
        control.cancel_run(store, 2**40)


def test_a_retry_resumes_a_crashed_job_and_restarts_a_diverged_run(store):
    study_id, worker = launch(store), join(store)
    lease = begin(store, worker)
    with pytest.raises(ConflictError, match="Nothing"):
        control.retry_study(store, study_id)

    def diverge(locked):
        run = locked.open_runs()[1]
        run.state, run.failure = State.FAILED, "diverged"

    lease.write(diverge)
    end(lease, State.FAILED, "crashed")
    control.retry_study(store, study_id)
    assert study_row(store, study_id).failure is None
    resumed, restarted = claim(store, worker), claim(store, worker)
    assert (resumed.job.id, list(resumed.write(Locked.open_runs))) == (lease.job.id, [2, 3, 4])
    assert checkpoint_files(store, resumed) == ["1-state"]
    assert list(restarted.write(Locked.open_runs)) == [1]


def test_seeds_reopen_a_finished_study(store):
    study_id, worker = launch(store), join(store)
    for lease in iter(lambda: claim(store, worker), None):
        end(lease, State.FINISHED)
    assert study_row(store, study_id).state == State.FINISHED
    for bad in ([2], [3, 3], [-1], ["x"], [], range(3, 4000)):
        with pytest.raises(SpecError, match=r"^seeds: "):
            control.add_seeds(store, study_id, bad)

    control.add_seeds(store, study_id, ["7"])
    study = study_row(store, study_id)
    assert (study.state, study.spec["seeds"]) == (State.QUEUED, [1, 2, 7])
    added = claim(store, worker).write(Locked.open_runs).values()
    assert [(run.lofi_percent, run.seed) for run in added] == [(0, 7), (50, 7)]


def test_seeds_do_not_give_validation_to_a_study_from_before_it(sqlite_store):
    study_id = launch(store := sqlite_store)
    with store.write() as session:
        study = session.get_one(Study, study_id)
        study.spec = {key: value for key, value in study.spec.items() if key != "eval_every"}
    control.add_seeds(store, study_id, [3])
    assert open_spec(study_row(store, study_id).spec).eval_every == 0


def test_cancelling_added_seeds_gives_the_finished_study_back(store):
    study_id, worker = launch(store), join(store, siblings=2)
    for lease in iter(lambda: claim(store, worker), None):
        end(lease, State.FINISHED)
    finished = rows(store, Run), rows(store, Job)
    control.add_seeds(store, study_id, [7])
    lease = begin(store, worker)
    control.add_seeds(store, study_id, [8])
    control.pause_study(store, study_id)
    assert "Study 1 is finished" in invoke(store.settings, "cancel", study_id).stderr
    assert (rows(store, Run), rows(store, Job)) == finished
    assert rows(store, Episode) == checkpoint_files(store, lease) == []
    assert study_row(store, study_id).spec["seeds"] == [1, 2]

    control.add_seeds(store, study_id, [7, 8])
    end(claim(store, worker), State.FINISHED)
    control.cancel_study(store, study_id)
    study = study_row(store, study_id)
    assert (study.state, study.spec["seeds"]) == (State.FINISHED, [1, 2, 7])
    assert run_states(store, study_id) == [State.FINISHED] * 6


def test_deleting_takes_one_study_whole_and_its_ids_stay_unused(store):
    kept_id, worker = launch(store), join(store)
    kept = begin(store, worker)
    doomed_id = launch(store)
    end(claim(store, worker), State.FINISHED)
    doomed = begin(store, worker)
    control.delete_study(store, doomed_id)

    assert store.artifacts.names(doomed.study.folder) == []
    assert checkpoint_files(store, kept) == ["1-state"]
    assert {row.run_id for row in rows(store, Episode)} == {1, 2, 3, 4}
    assert {row.study_id for table in (Run, Job) for row in rows(store, table)} == {kept_id}
    with pytest.raises(LeaseLostError):
        doomed.write(Locked.open_runs)
    assert rows(store, Run, study_id=launch(store))[0].id == 9


def test_an_interrupted_deletion_is_finished_later(store, monkeypatch):
    study_id = launch(store)
    lease = begin(store, join(store))
    with monkeypatch.context() as patch:
        patch.setattr(trash, "empty", lambda *_: False)
        control.delete_study(store, study_id)
    assert (rows(store, Study), len(rows(store, Episode))) == ([], 8)

    monkeypatch.setattr(trash, "now", lambda connection: now(connection) + timedelta(hours=1))
    Reconciler(store).reconcile()
    assert rows(store, Episode) == rows(store, Trash) == []
    assert store.artifacts.names(lease.study.folder) == []


def test_a_replay_is_made_once_and_only_of_what_exists(store):
    study_id, other_id = launch(store), launch(store)
    straight = ReplayRequest(baseline="straight", scenario=3)
    job_id = request_replay(store, study_id, straight)
    assert request_replay(store, study_id, straight) == job_id
    assert request_replay(store, other_id, straight) != job_id
    end(claim(store, join(store, queue=Queue.SHORT)), State.FAILED, "crashed")
    assert study_row(store, study_id).failure is None
    assert rows(store, Job, id=request_replay(store, study_id, straight))[0].state == State.QUEUED

    for request, error, cause in [
        ({"baseline": "straight", "scenario": 4}, SpecError, "scenario: should be below 4"),
        ({"run_id": 5}, NotFoundError, "has no run 5"),
        ({"run_id": 1}, ConflictError, "has not finished training"),
        ({"run_id": 1, "stage": "switch"}, ConflictError, "has no switch"),
        ({"run_id": 3, "stage": "switch"}, ConflictError, "has not reached its switch"),
    ]:
        with pytest.raises(error, match=cause):
            request_replay(store, study_id, ReplayRequest(**request))


def test_files_that_cannot_be_deleted_are_not_tried_at_every_pass(store, monkeypatch):
    for study_id in (launch(store), launch(store)):
        control.delete_study(store, study_id)
    tries = []
    monkeypatch.setattr(trash, "empty", lambda _, row: tries.append(row.id))
    monkeypatch.setattr(trash, "now", lambda connection: now(connection) + timedelta(hours=1))
    for _ in range(3):
        Reconciler(store).reconcile()
    assert (len(tries), len(rows(store, Trash))) == (1, 2)


def test_a_study_keeps_its_first_timing_on_every_kind_of_worker(store):
    launch(store)
    lease = begin(store, join(store))
    spec = open_spec(lease.study.spec)
    slow, quick = {"lofi": 1e-3, "twin": 2e-3}, {"lofi": 1e-4, "twin": 2e-4}
    assert not lease.write(partial(adopt_first_timing, spec, {}, "CPU"))
    assert lease.write(partial(adopt_first_timing, spec, {("SAC", "base"): slow}, "CPU"))
    assert lease.write(partial(adopt_first_timing, spec, {("SAC", "base"): quick}, "GPU"))
    assert [run.step_seconds for run in rows(store, Run, job_id=lease.job.id)] == [slow] * 4


def test_a_failed_baseline_shows_its_log(store):
    study_id = launch(store)
    lease = claim(store, join(store, queue=Queue.SHORT))
    lease.write(lambda locked: locked.log("BlueSky would not start"))
    with store.engine.connect() as connection:
        assert read_failed_logs(connection, study_id) == ""
    end(lease, State.FAILED, "crashed")
    with store.engine.connect() as connection:
        assert "BlueSky would not start" in read_failed_logs(connection, study_id)
