"""What a study and its runs have used, and what each run would use alone."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select
from sqlmodel import col

from mifi.analysis import CellKey, StudyResults
from mifi.analysis.summary import spread_of
from mifi.analysis.wording import cell_name
from mifi_backend.features.energy import amounts
from mifi_backend.features.energy.notes import energy_notes, run_notes
from mifi_backend.kinds.registry import kind_of
from mifi_backend.results.energy_models import AlonePower, CellEnergy, RunEnergy, StudyEnergy
from mifi_backend.results.rows import row_of
from mifi_backend.store.energy_tables import EnergyShare, EnergyUse
from mifi_backend.store.tables import Job, Run, State, StepCost, Study

_RUN_COLUMNS: list[Any] = [
    Run.id,
    Run.algorithm,
    Run.lofi_percent,
    Run.seed,
    Run.variant,
    Run.state,
]
# Building a statement takes longer than running it.
_OWN: dict[str, Any] = {"study_id": bindparam("id")}
_RUNS = select(*_RUN_COLUMNS).filter_by(**_OWN).order_by(col(Run.id))
_USES = select(EnergyUse).filter_by(**_OWN)
_SHARES = (
    select(col(EnergyShare.run_id), col(EnergyShare.attempt), col(EnergyShare.share))
    .join(Run)
    .filter_by(**_OWN)
)
_TIMED_DEVICE = select(col(StepCost.device)).filter_by(**_OWN).limit(1)
_ON_GPUS = select(col(Job.provenance)).filter_by(**_OWN).where(col(Job.gpu_memory_bytes) > 0)


def read_energy(connection: Connection, study_id: int) -> StudyEnergy:
    return Ledger(connection, row_of(connection, Study, study_id)).of_study()


class Ledger:
    """One study's records of energy, beside its modelled times."""

    def __init__(self, connection: Connection, study: Row[Any]) -> None:
        self._connection, self.study = connection, study
        self.kind = kind_of(self.study)
        own = {"id": study.id}
        self.runs, rows = connection.execute(_RUNS, own).all(), connection.execute(_USES, own)
        self._uses = {row.attempt: EnergyUse(**row._asdict()) for row in rows}
        self._parts: dict[int, list[tuple[EnergyUse, float]]] = defaultdict(list)
        for run_id, attempt, share in connection.execute(_SHARES, own).all() if self._uses else ():
            if use := self._uses.get(attempt):  # an archive may name any attempt
                self._parts[run_id].append((use, share))

    def of_run(self, run_id: int) -> RunEnergy:
        alone = amounts.drawn(self._power, self._modelled_seconds.get(run_id))
        energy = RunEnergy(
            used=amounts.used_by(self._parts[run_id]),
            alone=alone,
            factors=amounts.factors_of(use for use, _ in self._parts[run_id]),
            power=self._power if alone else None,
            notes=[],
        )
        return energy.model_copy(update={"notes": run_notes(energy)})

    def of_study(self) -> StudyEnergy:
        uses = self._uses.values()
        before = min((use.wall_seconds_before for use in uses), default=self.study.wall_seconds)
        energy = StudyEnergy(
            used=amounts.used_by([(use, 1) for use in uses]),
            unrecorded_wall_seconds=before,
            factors=amounts.factors_of(uses),
            power=self._power,
            cells=[self._cell(key, runs) for key, runs in self._cells.items()],
            notes=[],
        )
        notes = energy_notes(energy, ran_here=self.kind.launch is not None)
        return energy.model_copy(update={"notes": notes})

    @cached_property
    def _results(self) -> StudyResults | None:
        read = self.kind.policy_results
        return read(self._connection, self.study) if read else None

    @cached_property
    def _modelled_seconds(self) -> dict[int, float]:
        return {
            run.run_id: run.train_seconds
            for run in (self._results.runs if self._results else ())
            if run.is_modelled("train_seconds") and run.train_seconds is not None
        }

    @cached_property
    def _power(self) -> AlonePower | None:
        """Of the device on which the study's steps were timed."""
        if not self._modelled_seconds:
            return None
        own = {"id": self.study.id}
        device = self._connection.scalar(_TIMED_DEVICE, own)
        there = [use for use in self._uses.values() if use.trains and use.device == device]
        if power := amounts.mean_power(there):
            return power
        jobs = self._connection.scalars(_ON_GPUS, own)
        gpus = {attempt["device"] for attempts in jobs for attempt in attempts}
        return amounts.default_power(on_gpu=device in gpus)

    @property
    def _cells(self) -> dict[CellKey, dict[int, State]]:
        """The state of each cell's runs, by id."""
        states: dict[Any, dict[int, State]] = defaultdict(dict)
        for run_id, algorithm, lofi_percent, _, variant, state in self.runs:
            states[algorithm, lofi_percent, variant][run_id] = state
        cells = {CellKey.of(*labels): runs for labels, runs in states.items()}
        listed = self._results.by_cell if self._results else ()
        return {key: cells[key] for key in listed if key in cells} | cells

    def _cell(self, key: CellKey, runs: Mapping[int, State]) -> CellEnergy:
        algorithm, lofi_percent, variant = key.stated()
        finished = (self._parts[run] for run, state in runs.items() if state == State.FINISHED)
        pure = self._results.pure_hifi_of(key.series) if self._results else None
        seconds, pure_seconds = self._mean_seconds(key), self._mean_seconds(pure)
        saved = share = None
        if key != pure and pure_seconds and seconds is not None:
            saved = pure_seconds - seconds
            share = saved / pure_seconds
        if "lofi_percent" not in self.kind.labels:
            lofi_percent = None
        return CellEnergy(
            name=cell_name(algorithm, lofi_percent, variant),
            algorithm=algorithm,
            lofi_percent=lofi_percent,
            variant=variant,
            runs=len(runs),
            used=amounts.mean_used(finished),
            alone=amounts.drawn(self._power, seconds),
            saved=amounts.drawn(self._power, saved),
            saved_share=share,
        )

    def _mean_seconds(self, key: CellKey | None) -> float | None:
        if not (key and self._results and self._power):
            return None
        seconds = spread_of(self._results.by_cell.get(key, ()), "train_seconds")
        return seconds.mean if seconds else None
