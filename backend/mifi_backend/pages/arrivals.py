"""The replay page of a hierarchy study: which rollout its address names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mifi.analysis.hierarchy.metrics import MODE_NAMES
from mifi.analysis.wording import number
from mifi_backend.results.hierarchy_models import TeamRun

DIRECT_FLIGHT = 0
"""In the place of a run's id."""


@dataclass(frozen=True)
class RolloutChoice:
    run: TeamRun | None
    """None for direct flight."""
    start: int
    teams: dict[int, str]
    flights: list[dict[str, Any]]


def choose_rollout(runs: Sequence[TeamRun], run_id: int | None, start: int | None) -> RolloutChoice:
    """Of evaluated `runs`, the one asked for, or else the best hierarchy."""
    names = {run.id: f"{MODE_NAMES[run.mode]}, seed {run.seed}" for run in runs}
    teams = {r.id: f"{names[r.id]} (performance {number(r.performance or 0, 0)})" for r in runs}
    run = max(runs, key=lambda run: (run.id == run_id, run.mode == "hierarchy", run.performance))
    direct = run_id == DIRECT_FLIGHT
    pilot: dict[str, Any] = {"baseline": "direct"} if direct else {"run_id": run.id}
    flight = {
        "label": "Direct flight" if direct else names[run.id],
        "request": pilot | {"scenario": start or 0},
    }
    teams[DIRECT_FLIGHT] = "Direct flight"
    return RolloutChoice(None if direct else run, start or 0, teams, [flight])
