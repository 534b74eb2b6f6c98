"""The flights that a replay page can show, alone or side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mifi.analysis.wording import cell_name, number
from mifi.sector.task import BASELINE_LABELS, BASELINES
from mifi.spec import BASE_VARIANT, StudySpec
from mifi_backend.results.models import Run

BASELINE_NAMES: dict[str, str] = dict(zip(BASELINES, BASELINE_LABELS, strict=True))
NO_WIND_IN_LOFI = (
    "Wind cannot be added to LoFi, so its flight is left out until you clear the wind."
)


@dataclass(frozen=True)
class Flight:
    label: str
    request: dict[str, Any]
    """The part of a replay request that says who flies."""


@dataclass(frozen=True)
class Pairing:
    beside: str
    companions: dict[str, str]
    flights: list[dict[str, Any]]
    """The label and the whole request of each flight to show."""
    why_alone: str = "The flight that was chosen to be beside it does not go with this one."
    """For when `beside` is none of the companions."""


def run_name(run: Run) -> str:
    seed = "" if run.seed is None else f", seed {run.seed}"
    return cell_name(run.algorithm, run.lofi_percent, run.variant) + seed


def run_options(runs: Sequence[Run]) -> dict[str, str]:
    return {
        str(run.id): f"{run_name(run)} (reward {number(run.eval_reward or 0, 2)})" for run in runs
    }


def earlier_policies(run: Run) -> dict[str, tuple[str, dict[str, Any]]]:
    """By their value of `beside`, the label of each and its part of a request."""
    stages: dict[str, tuple[str, str | int]] = {}
    if run.has_switch_policy:
        stages["switch"] = "Before fine-tuning", "switch"
    stages |= {f"at-{n}": (f"Before the extension, at {n:,} steps", n) for n in run.extended_at}
    return {key: (label, {"stage": stage}) for key, (label, stage) in stages.items()}


def chosen_run(runs: Sequence[Run], run_id: object) -> Run:
    """The one asked for, or else the best on the study's own task."""
    return max(
        runs, key=lambda run: (run.id == run_id, run.variant == BASE_VARIANT, run.eval_reward)
    )


def pair_up(
    spec: StudySpec,
    pilot: Run | str,
    runs: Sequence[Run],
    beside: str,
    shield: bool,
    where: dict[str, Any],
) -> Pairing:
    """A run's or a baseline's flight and its companion. `where` is the rest of both requests."""
    if isinstance(pilot, str):
        variant, first = BASE_VARIANT, Flight(BASELINE_NAMES[pilot], {"baseline": pilot})
    else:
        variant = pilot.variant
        first = Flight(f"{run_name(pilot)}, in BlueSky", {"run_id": pilot.id})
    opposite = "Without the shield" if shield else "With the shield"
    companions = {"shield": Flight(opposite, first.request | {"shield": not shield})}
    has_wind = bool(where.get("conditions", {}).get("wind_kt"))
    if isinstance(pilot, Run):
        for key, flight in _policies_beside(spec, pilot, runs, has_wind).items():
            companions[key] = _shielded(flight, shield)
    for name, label in BASELINE_NAMES.items():
        companions[name] = Flight(label, {"baseline": name, "variant": variant})
    flights = [_shielded(first, shield), *([companions[beside]] if beside in companions else [])]
    return Pairing(
        beside,
        companions={"": "Nothing"} | {key: flight.label for key, flight in companions.items()},
        flights=[{"label": flight.label, "request": flight.request | where} for flight in flights],
        why_alone=NO_WIND_IN_LOFI if has_wind and beside == "lofi" else Pairing.why_alone,
    )


def _policies_beside(
    spec: StudySpec, run: Run, runs: Sequence[Run], has_wind: bool
) -> dict[str, Flight]:
    flights = {}
    if not has_wind:  # which cannot be added to LoFi
        lofi = {"run_id": run.id, "simulator": "low_fidelity"}
        hands_over = spec.variant(run.variant).schedule == "on_conflict"
        where = ", handed to HiFi on conflict" if hands_over else " in LoFi"
        flights["lofi"] = Flight(f"The same policy{where}", lofi)
    for key, (label, stage) in earlier_policies(run).items():
        flights[key] = Flight(label, {"run_id": run.id} | stage)
    task = spec.variant(run.variant).task
    for other in runs:
        if other.seed == run.seed and other is not run and spec.variant(other.variant).task == task:
            flights[str(other.id)] = Flight(run_name(other), {"run_id": other.id})
    return flights


def _shielded(flight: Flight, shield: bool) -> Flight:
    if not shield:
        return flight
    return Flight(f"{flight.label}, with the shield", flight.request | {"shield": True})
