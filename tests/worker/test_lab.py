"""One `mifi up` with one training worker, and what users do to the studies in it."""

import json
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import pytest

from mifi_backend.artifacts import DamagedFileError
from mifi_backend.features.energy.queries import Ledger
from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.queue import control
from mifi_backend.queue.leases import MAX_CRASHES
from mifi_backend.results.rows import row_of
from mifi_backend.store import Store, scenarios
from mifi_backend.store.tables import (
    Baseline,
    Episode,
    Evaluation,
    Job,
    Queue,
    State,
    Study,
    Worker,
)
from tests.exchange.labs import summary_of
from tests.support.gate import gated
from tests.support.jobs import episodes_of, launch, rows, run_states, waits_for
from tests.support.lab import invoke, mifi, running_lab, wait_for
from tests.support.servers import local_settings
from tests.support.watching import BRISK, ENDLESS, Watch, spec_file


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with gated(tmp_path_factory.mktemp("gate")) as gate:
        yield gate


@pytest.fixture(scope="module")
def lab(tmp_path_factory, gate):
    changes = BRISK | {"lease_seconds": 60, "stall_seconds": 5, "yield_seconds": 2}
    settings = local_settings(tmp_path_factory.mktemp("lab"), **changes)
    with running_lab(settings, "--workers", 1), closing(Store(settings)) as store:
        wait_for(lambda: rows(store, Worker, queue=Queue.TRAIN), "its worker")
        yield store


@pytest.fixture
def begin(lab):
    """Launches a study, and deletes it after the test."""
    watches = []

    def launch_and_watch(**changes):
        watches.append(Watch(lab, launch(lab, **changes)))
        return watches[-1]

    yield launch_and_watch
    for watch in watches:
        control.delete_study(lab, watch.study_id)


def test_a_finished_run_has_its_results_files_and_provenance(lab, begin):
    watch = begin()
    watch.until_state(State.FINISHED)
    for run in watch.runs:
        flown = scenarios.unpack(rows(lab, Evaluation, run_id=run.id)[0].scenarios)
        assert (len(flown), run.eval_reward) == (4, pytest.approx(flown["reward"].mean()))
        assert "policy.pth" in ZipFile(BytesIO(lab.artifacts.read(run.model_path))).namelist()
        assert bool(run.switch_weights_path) == (run.lofi_percent == 50)
    for path in (run.switch_weights_path, run.weights_path, run.model_path):
        lab.artifacts.write(path, lab.artifacts.read(path)[:-1] + b"?")
        with pytest.raises(DamagedFileError):
            lab.artifacts.read(path)
    job = watch.job
    (provenance,) = job.provenance
    assert provenance["device"] == rows(lab, Worker, queue=Queue.TRAIN)[0].device
    assert (provenance["precision"], provenance["threads"]) == ("float32", 1)
    assert {"torch", "bluesky-simulator", "mifi-lab"} < provenance["packages"].keys()
    assert (job.steps, job.progress) == (4 * 1600, 1)
    assert job.steps_per_second > 0
    assert watch.study.wall_seconds > 0
    with lab.engine.connect() as connection:
        ledger = Ledger(connection, row_of(connection, Study, watch.study_id))
        used, parts = ledger.of_study().used, [ledger.of_run(run.id) for run in watch.runs]
    assert all(part.used.kwh > 0 and part.alone.kwh > 0 for part in parts)
    assert sum(part.used.kwh for part in parts) < used.kwh  # its baselines are no run's
    wait_for(lambda: not lab.artifacts.names(watch.checkpoint_folder), "checkpoints to go")

    added = invoke(lab.settings, "add-seeds", watch.study_id, "3,4", "--json")
    assert [cell["eval_reward"]["n"] for cell in json.loads(added.stdout)["cells"]] == [4, 4]
    costs = [run.step_seconds for run in watch.runs]
    assert costs == [costs[0]] * 8
    assert costs[0].keys() == {"lofi", "twin"}


def test_with_one_simulator_on_both_sides_the_paired_penalty_is_zero(lab, begin):
    watch = begin(low_fidelity="twin")
    watch.until_state(State.FINISHED)
    pure, mixed = summary_of(lab, watch.study_id)["cells"]
    assert pure["paired_penalty"] is None
    assert mixed["paired_penalty"] == pytest.approx({"mean": 0, "std": 0, "n": 2}, abs=1e-5)
    assert mixed["transfer_penalty"]["std"] > 0.01


def test_without_pure_hifi_a_run_is_paired_with_straight_flight(lab, begin):
    # A policy that can neither turn nor change speed is straight flight, whatever it learns.
    task = {"episode_steps": 20, "max_heading_change_deg": 1e-9, "max_speed_change_kt": 0}
    watch = begin(low_fidelity="twin", lofi_percent=[50], task=task | {"spawn": "inside"})
    watch.until_state(State.FINISHED)
    (cell,) = summary_of(lab, watch.study_id)["cells"]
    assert cell["paired_penalty"] == pytest.approx({"mean": 0, "std": 0, "n": 2}, abs=1e-5)
    assert cell["transfer_penalty"]["std"] > 0.01


def test_a_job_that_keeps_crashing_fails_with_its_reason_and_can_be_retried(lab, begin, gate):
    gate.close()
    watch = begin()
    control.pause_study(lab, watch.study_id)
    watch.until_state(State.PAUSED)
    gate.open()
    lab.artifacts.remove_files([spec := f"{watch.study.folder}/spec.json"])
    failed = invoke(lab.settings, "resume", watch.study_id)
    assert failed.exit_code == 1
    assert "every machine needs the same MIFI_ARTIFACTS_URL" in failed.stderr
    assert run_states(lab, watch.study_id) == [State.FAILED] * 4
    assert invoke(lab.settings, "status", watch.study_id).stdout.count(" crashed: ") == MAX_CRASHES

    lab.artifacts.write(spec, b"")
    assert invoke(lab.settings, "retry", watch.study_id).exit_code == 0
    assert run_states(lab, watch.study_id) == [State.FINISHED] * 4


def test_a_diverged_run_fails_with_its_reason_while_others_finish(lab, begin):
    small = {"policy_kwargs": {"net_arch": [16]}}
    reckless = {"batch_size": 16, "learning_rate": 1, "target_entropy": 10}
    hyperparameters = {"SAC": small | reckless, "A2C": small}
    watch = begin(algorithms=["SAC", "A2C"], seeds=[1], hyperparameters=hyperparameters)
    watch.until_state(State.FAILED)
    assert run_states(lab, watch.study_id) == [State.FAILED] * 2 + [State.FINISHED] * 2
    assert "diverged" in watch.runs[0].failure
    assert watch.study.failure == watch.runs[0].failure


def test_a_process_that_hangs_in_evaluation_is_replaced_without_retraining(lab, begin, gate):
    gate.hang_next_evaluation()
    watch = begin(seeds=[1])
    watch.until_state(State.FINISHED)
    assert "its process hung" in watch.job.log
    assert (watch.job.attempt, watch.study.rewinds) == (2, 0)
    assert all(f"/{watch.job.id}-1-final" in run.weights_path for run in watch.runs)


def test_a_study_that_yields_ends_with_the_same_episodes_as_one_that_does_not(lab, begin, gate):
    """It yields three times: with a checkpoint, from an endless round and from an evaluation."""
    changes = {"seeds": [1], "total_steps": 1200}
    gate.close()
    yielding = begin(**changes)
    yielding.until_unsaved_episodes()
    steady = begin(priority=1, **changes)
    steady.until(lambda: steady.episodes, "it had the only worker")
    assert run_states(lab, yielding.study_id) == [State.QUEUED] * 2
    assert f"yields to a train job of study {steady.study_id}" in yielding.job.log
    assert f"busy with study {steady.study_id}, at a higher priority" in waits_for(
        lab, yielding.study_id
    )
    control.pause_study(lab, yielding.study_id)
    gate.open()
    steady.until_state(State.FINISHED)

    def displace_from(work):
        yielding.until(lambda: gate.is_in_endless(work), f"its endless {work}")
        begin(priority=1, seeds=[1], lofi_percent=[0], total_steps=200).until_state(State.FINISHED)

    gate.close()
    gate.make_endless("round")
    control.resume_study(lab, yielding.study_id)
    displace_from("round")
    gate.make_endless("evaluation")
    gate.open()
    displace_from("evaluation")

    yielding.until_state(State.FINISHED)
    job = yielding.job
    assert (job.attempt, job.log.count("yields to"), job.lost_workers) == (4, 3, 0)
    assert (steady.job.attempt, yielding.study.rewinds) == (1, 1)
    assert episodes_of(lab, yielding.study_id) == episodes_of(lab, steady.study_id)
    assert [run.eval_reward for run in yielding.runs] == [run.eval_reward for run in steady.runs]


def replays_do_not_wait(lab, finished):
    run = finished.runs[-1]

    def replayed(**request):
        job_id = request_replay(lab, finished.study_id, ReplayRequest(scenario=2, **request))
        (job,) = wait_for(lambda: rows(lab, Job, id=job_id, state=State.FINISHED), "the replay")
        return json.loads(lab.artifacts.read(job.result_path))["reward"]

    def evaluated(table, **where):
        return scenarios.unpack(rows(lab, table, **where)[0].scenarios)["reward"][2]

    final = replayed(run_id=run.id)
    assert final == pytest.approx(evaluated(Evaluation, run_id=run.id), abs=1e-4)
    straight = evaluated(Baseline, study_id=finished.study_id, name="straight")
    assert replayed(baseline="straight") == pytest.approx(straight, abs=1e-4)
    assert replayed(run_id=run.id, stage="switch") != final
    assert replayed(run_id=run.id, simulator="lofi") != final


def mifi_run_does_not_wait(lab, folder):
    with gated(folder):  # an open one of its own
        beside = mifi(lab.settings, "run", spec_file(folder, seeds=[1]), "--workers", 1, "--json")
    assert json.loads(beside.stdout)["state"] == "finished"


def a_cancelled_run_stops_alone(lab, watch):
    watch.until_unsaved_episodes()
    control.cancel_run(lab, watch.runs[0].id)
    cancelled, *_ = watch.runs
    watch.until(lambda: str(cancelled.id) not in watch.checkpoints[0]["episodes"], "it left")
    assert watch.runs[0].episodes == cancelled.episodes < watch.episodes
    assert run_states(lab, watch.study_id) == [State.CANCELLED] + [State.RUNNING] * 3


def a_deleted_study_leaves_nothing(lab, watch):
    folder, runs, (_, child) = watch.study.folder, watch.runs, watch.processes()
    assert invoke(lab.settings, "delete", watch.study_id, "--yes").exit_code == 0
    wait_for(lambda: not child.is_running(), "training to stop")
    wait_for(lambda: not lab.artifacts.names(folder), "its files to go")
    assert not any(rows(lab, Episode, run_id=run.id) for run in runs)


def test_what_users_do_while_a_study_trains(lab, begin, gate, tmp_path):
    """It comes last, as the worker needs a new child after it."""
    finished = begin()
    finished.until_state(State.FINISHED)
    endless = Watch(lab, launch(lab, **ENDLESS))
    endless.until(lambda: endless.episodes, "training")
    endless.until(lambda: rows(lab, Worker, job_id=endless.job.id)[0].steps_per_second, "its pace")
    gate.close()  # it keeps the worker, and leaves the CPU to the others
    replays_do_not_wait(lab, finished)
    mifi_run_does_not_wait(lab, tmp_path)
    assert (endless.job.state, endless.job.attempt) == (State.RUNNING, 1)
    assert rows(lab, Worker, job_id=endless.job.id)[0].steps_per_second > 0
    gate.open()
    a_cancelled_run_stops_alone(lab, endless)
    a_deleted_study_leaves_nothing(lab, endless)
