import csv
import io
import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from mifi.analysis.paper.html_tables import tables_in
from mifi.learning.interface import SimulatorUse, Validation
from mifi.spec import parse_spec
from mifi_backend.features.energy.queries import Ledger, read_energy
from mifi_backend.features.publishing.methods import methods_text
from mifi_backend.features.studies.report import render_report
from mifi_backend.queue import control
from mifi_backend.queue.leases import claim
from mifi_backend.results.rows import row_of
from mifi_backend.store.energy_tables import EnergyUse
from mifi_backend.store.tables import Job, Run, State, StepCost, Study
from mifi_worker.energy import account
from mifi_worker.handlers.curriculum.training import TRAINER
from mifi_worker.runtime.attempt import Attempt
from tests.energy.counters import UUID
from tests.exchange.labs import export, import_path, save_archive
from tests.support.generated import STEP_SECONDS, generate_study
from tests.support.jobs import join, launch, round_report, rows
from tests.support.lab import TINY, invoke
from tests.support.servers import local_settings

KWH = 3.6e6
STEPS = 3000
SPEC = {"algorithms": ["SAC"], "lofi_percent": [0, 50], "seeds": [1, 2], "total_steps": STEPS}
SPEC |= {"n_envs": 2, "eval_episodes": 2}
SAVED_SECONDS = STEPS / 2 * (STEP_SECONDS["bluesky"] - STEP_SECONDS["lofi"])


class Silent:
    def take_log(self):
        return ""


def energy_of(store, study_id):
    with store.engine.connect() as connection:
        return read_energy(connection, study_id)


def begin(store, study_id, gpu=None):
    attempt = Attempt(claim(store, join(store, study_id=study_id)), Silent(), lambda: False)
    attempt.energy = account.Account(attempt.lease, "Card" if gpu else "CPU", gpu)
    return attempt


def test_lost_and_paused_attempts_all_count_with_the_factors_that_they_had(
    store, clock, driver, monkeypatch
):
    monkeypatch.setattr(account, "BOOKING_SECONDS", 0)
    study_id = launch(store, lofi_percent=[0, 50], seeds=[1])
    first = begin(store, study_id, UUID)
    pure, mixed = (run.id for run in rows(store, Run, job_id=first.lease.job.id))
    first.charge(pure, 3)
    first.charge(mixed, 1)
    clock.advance(10, own=10)
    driver.millijoules += 880_000
    for _ in range(2):
        first.write(lambda locked: None)
    first.lease.write(lambda locked: locked.lose_worker())

    clock.advance(3600, own=20)  # between attempts
    monkeypatch.setattr(account, "BOOKING_SECONDS", 3600)
    store.settings.core_watts, store.settings.pue, store.settings.grid_grams_per_kwh = 20, 1, 50
    second = begin(store, study_id)
    second.write(lambda locked: None)
    clock.advance(10, own=5)
    second.write(lambda locked: locked.end_attempt(State.QUEUED))

    with store.engine.connect() as connection:
        ledger = Ledger(connection, row_of(connection, Study, study_id))
        study, parts = ledger.of_study(), [ledger.of_run(id_).used for id_ in (pure, mixed)]
        run, methods = ledger.of_run(pure), methods_text(connection, ledger.study)
    used = study.used
    assert (used.source, used.core_seconds, used.gpu_seconds) == ("partly measured", 15, 10)
    assert [KWH * each for each in (used.kwh, used.nvml_kwh, used.estimated_kwh)] == pytest.approx(
        [1670 + 100, 880 * 1.67, 120 * 1.67 + 100]
    )
    assert KWH * used.co2_grams == pytest.approx(1670 * 475 + 100 * 50)
    assert [KWH * part.kwh for part in parts] == pytest.approx([1252.5 + 50, 417.5 + 50])
    assert study.unrecorded_wall_seconds == 0
    assert "83.0% measured by NVML and 17.0% estimated" in study.notes[0]
    assert "12 or 20 W for a busy core and 200 W for a GPU" in study.notes[1]
    assert methods.endswith(" ".join(study.notes[:2]))
    assert run.notes[0].startswith("The run used 0.362 Wh")
    assert (run.factors, run.notes[1]) == (study.factors, study.notes[1])
    for name in ("energy-csv", "run-energy-csv"):
        row = next(csv.DictReader(io.StringIO(export(store, study_id, name).decode())))
        assert (row["used_core_watts"], row["used_pue"]) == ("12 or 20", "1 or 1.67")

    with store.write() as session:  # as when an extension is cancelled
        session.delete(session.get_one(Job, first.lease.job.id))
    assert energy_of(store, study_id).used == used
    control.delete_study(store, study_id)
    assert not rows(store, EnergyUse)


def test_runs_divide_a_trunks_time_and_its_validation():
    def after(seconds, **changes):
        usage = (SimulatorUse("lofi", 1, 1, seconds), SimulatorUse("bluesky", 0, 0, None))
        return replace(round_report(parse_spec(TINY), 1, 0), usage=usage, **changes)

    validation = Validation(0, {}, 1, 1, seconds=3)
    assert TRAINER.run_seconds(after(10), after(16)) == 6
    assert TRAINER.run_seconds(after(10), after(16, shared_by=3, validation=validation)) == 3


def test_a_study_without_a_record_says_so_and_models_runs_by_the_defaults(sqlite_store):
    study_id = generate_study(sqlite_store, SPEC)
    with sqlite_store.write() as session:
        session.get_one(Study, study_id).wall_seconds = 90
    sqlite_store.settings.core_watts = 99
    study = energy_of(sqlite_store, study_id)
    pure, mixed = study.cells
    assert (study.used, mixed.used, pure.saved) == (None, None, None)
    assert KWH * mixed.saved.kwh == pytest.approx(SAVED_SECONDS * 12 * 1.67)
    assert mixed.saved.co2_grams == pytest.approx(475 * mixed.saved.kwh)
    assert "90.0 s before energy was recorded. What it used is not known." in study.notes[0]
    assert "12.0 W of CPU (estimated), with a PUE of 1.67 and 475 g" in study.notes[1]


def test_a_saving_takes_the_power_of_the_device_that_was_timed_into_every_output(
    sqlite_store, tmp_path
):
    store, shared = sqlite_store, {"threads": 1, "wall_seconds_before": 0, "core_seconds": 100}
    study_id = generate_study(store, SPEC)
    shared |= {"study_id": study_id, "core_watts": 12, "gpu_watts": 200}
    shared |= {"pue": 1.2, "grid_grams_per_kwh": 100}
    on_card = {"device": "Card", "rapl_joules": 800, "gpu_seconds": 50, "nvml_joules": 15_000}
    with store.write() as session:
        cost = {"algorithm": "SAC", "variant": "base", "step_seconds": STEP_SECONDS}
        session.add(StepCost(study_id=study_id, device="Card", **cost))
        session.add(EnergyUse(attempt="a", trains=True, **on_card, **shared))
        session.add(EnergyUse(attempt="b", trains=True, device="CPU", rapl_joules=9, **shared))
    study = energy_of(store, study_id)
    assert (study.power.cpu_watts, study.power.gpu_watts, study.used.source) == (8, 300, "measured")
    mixed = study.cells[1]
    assert KWH * mixed.saved.kwh == pytest.approx(SAVED_SECONDS * 308 * 1.2)
    assert mixed.saved_share == pytest.approx(SAVED_SECONDS / (STEPS * STEP_SECONDS["bluesky"]))

    cells, runs = (
        list(csv.DictReader(io.StringIO(export(store, study_id, name).decode())))
        for name in ("energy-csv", "run-energy-csv")
    )
    assert float(cells[1]["saved_kwh"]) == pytest.approx(mixed.saved.kwh)
    assert float(runs[-1]["alone_co2_grams"]) == pytest.approx(mixed.alone.co2_grams)
    power = [f"alone_{name}" for name in ("cpu_watts", "gpu_watts", "pue", "grid_grams_per_kwh")]
    for row in (cells[1], runs[-1]):
        assert [float(row[name]) for name in power] == pytest.approx([8, 300, 1.2, 100])
    with store.engine.connect() as connection:
        report = render_report(connection, study_id)
    assert "0.462 Wh</i>" in report
    printed = next(csv.reader(io.StringIO(tables_in(report)["energy"].csv)))
    assert len(set(printed)) == len(printed) == 6
    assert "≈ 0.462 Wh, 0.0462 g CO₂e (21.4%)" in invoke(store.settings, "status", study_id).stdout
    summary = json.loads(invoke(store.settings, "status", study_id, "--json").stdout)
    assert summary["energy"] == study.model_dump()

    path = save_archive(store, study_id, tmp_path / "study.zip")
    control.delete_study(store, study_id)
    assert energy_of(store, import_path(store, path).id) == study


@pytest.mark.parametrize("setting", [{"pue": 0.9}, {"core_watts": 0}, {"gpu_watts": "inf"}])
def test_an_impossible_factor_is_refused(tmp_path, setting):
    with pytest.raises(ValidationError, match=next(iter(setting))):
        local_settings(tmp_path, **setting)
