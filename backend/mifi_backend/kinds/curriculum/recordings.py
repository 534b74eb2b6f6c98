"""The replay page of a task that is not the sector: which episodes its address names."""

from collections.abc import Sequence
from typing import Any

from mifi.spec import StudySpec
from mifi_backend.kinds.curriculum.flights import Pairing, earlier_policies, run_name
from mifi_backend.results.models import Run


def simulator_choices(spec: StudySpec) -> dict[str, str]:
    """Each distinct simulator of one variant, by the name that a request gives it."""
    roles = {
        "evaluation": ("As evaluated", spec.evaluated_in),
        "high_fidelity": ("HiFi", spec.high_fidelity.label),
        "low_fidelity": ("LoFi", spec.low_fidelity.label),
    }
    first: dict[str, tuple[str, str]] = {}
    for name, (role, label) in roles.items():
        first.setdefault(label, (name, f"{role}: {label}"))
    return dict(first.values())


def pair_recordings(
    spec: StudySpec, run: Run, runs: Sequence[Run], simulator: str, beside: str, scenario: int
) -> Pairing:
    """A run's episode in the chosen simulator, and its companion."""
    simulators = simulator_choices(own := spec.variant(run.variant))
    simulator = simulator if simulator in simulators else "evaluation"
    first = {"run_id": run.id, "simulator": simulator, "scenario": scenario}
    companions: dict[str, tuple[str, dict[str, Any]]] = {
        name: (f"The same policy. {label}", {"simulator": name})
        for name, label in simulators.items()
        if name != simulator
    }
    companions |= earlier_policies(run)
    for other in runs:
        if (
            other.seed == run.seed
            and other is not run
            and spec.variant(other.variant).task == own.task
        ):
            companions[str(other.id)] = run_name(other), {"run_id": other.id}
    shown = [(run_name(run), {}), *([companions[beside]] if beside in companions else [])]
    return Pairing(
        beside,
        companions={"": "Nothing"} | {key: label for key, (label, _) in companions.items()},
        flights=[{"label": label, "request": first | changes} for label, changes in shown],
    )
