"""What a worker calls in its child to fly. Imports are inside: only the child loads them."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from mifi.hierarchy.interface import TeamEvaluation
from mifi.sector.comparison import ComparisonRequest
from mifi.sector.conditions import NOMINAL, Conditions
from mifi.sector.own_traffic import OwnTraffic
from mifi.sector.task import BaselineName
from mifi.spec import HierarchySpec, SimulatorName, Task
from mifi_worker.link import Link

EVALUATION_SEED = 0


@dataclass(frozen=True)
class Flight:
    pilot: bytes | BaselineName
    """A policy's weights, or a baseline."""
    task: Task
    simulator: SimulatorName = "bluesky"
    conditions: Conditions = NOMINAL
    shield: bool = False

    def start(self) -> tuple[Any, Task, SimulatorName]:
        from mifi.learning.policy import load_policy

        pilot = load_policy(self.pilot) if isinstance(self.pilot, bytes) else self.pilot
        return pilot, self.task, self.simulator


def evaluate(link: Link, flight: Flight, scenarios: range) -> dict[str, NDArray[Any]]:
    """The fields of a stored evaluation."""
    from mifi.sector.flights import fly
    from mifi.sector.scenarios import Stream

    which = (Stream.EVALUATION, EVALUATION_SEED, scenarios)
    flown = fly(*flight.start(), *which, conditions=flight.conditions, shield=flight.shield)
    return {
        "reward": flown.reward,
        "intrusion_steps": flown.intrusion_steps,
        "mean_drift_rad": flown.mean_drift_rad,
        "losses": flown.losses_of_separation,
        "losses_per_hour": flown.losses_of_separation / flight.task.episode_hours,
        "closest_nm": flown.closest_approach_nm,
        "extra_distance_nm": flown.extra_distance_nm,
        "shield_steps": flown.shield_steps,
    }


def rewards_in_both(
    link: Link, flight: Flight, high: SimulatorName, episodes: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """By scenario, in the flight's own simulator and in `high`."""
    from mifi.sector.fidelity import paired_gap
    from mifi.sector.scenarios import Stream

    paired = paired_gap(*flight.start(), high, Stream.EVALUATION, EVALUATION_SEED, episodes)
    return paired.low_reward, paired.high_reward


def straight_in_training(
    link: Link, task: Task, simulator: SimulatorName, seed: int, episodes: range
) -> NDArray[Any]:
    """Straight flight's rewards on the scenarios of a seed's training episodes."""
    from mifi.sector.flights import fly
    from mifi.sector.scenarios import Stream

    # Where nothing turns or changes speed, the twin flies as BlueSky does on any task.
    quickest = "twin" if simulator == "bluesky" else simulator
    return fly("straight", task, quickest, Stream.TRAINING, seed, episodes).reward


def replay(link: Link, flight: Flight, scenario: int | OwnTraffic) -> bytes:
    from mifi.sector.flights import record, record_traffic
    from mifi.sector.scenarios import Stream

    if isinstance(scenario, OwnTraffic):
        flown = record_traffic(*flight.start(), scenario, shield=flight.shield)
    else:
        which = (Stream.EVALUATION, EVALUATION_SEED, scenario)
        flown = record(*flight.start(), *which, conditions=flight.conditions, shield=flight.shield)
    return flown.model_dump_json().encode()


def compare_simulators(link: Link, request: ComparisonRequest) -> bytes:
    from mifi.sector.fidelity import compare

    return compare(request).model_dump_json().encode()


def evaluate_team(link: Link, spec: HierarchySpec, weights: bytes | None) -> TeamEvaluation:
    """Without weights, of direct flight."""
    from mifi.hierarchy.evaluation import evaluate
    from mifi.hierarchy.teams import load_team

    return evaluate(spec, load_team(weights) if weights else None)


def replay_team(link: Link, spec: HierarchySpec, weights: bytes | None, start: int) -> bytes:
    from mifi.hierarchy.evaluation import record
    from mifi.hierarchy.teams import load_team

    return record(spec, load_team(weights) if weights else None, start).model_dump_json().encode()
