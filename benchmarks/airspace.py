"""The airspace task's speed, and its agreement with files from the competition's environment.

Speed is in aircraft-steps of 10 s on one core, over whole episodes under the `route` baseline.
Drawing the scenarios, their routes, observations, rewards and scores are all timed.
"""

import argparse
import gzip
import json
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import numpy as np

from mifi.core.compiled import Floats
from mifi.core.streams import Stream
from mifi.sector.aircraft import DEG_PER_NM, NM_M
from mifi.tasks.airspace.episodes import Episodes, FlightScores
from mifi.tasks.airspace.flights import fly
from mifi.tasks.airspace.generation import generate
from mifi.tasks.airspace.packing import Scenarios
from mifi.tasks.airspace.rules import SCORE_NAMES, SCORES
from mifi.tasks.airspace.scenario import Scenario
from mifi.tasks.airspace.task import AirspaceTask

TASK = AirspaceTask()
FAITHFUL = ("twin", "bluesky")


def speed(simulator: str, scenarios: int, seed: int) -> float:
    """Aircraft-steps in a second of processor time."""
    began = process_time()
    scores = fly("route", TASK, simulator, generate(TASK, Stream.TRAINING, seed, range(scenarios)))
    return float(
        np.ceil(scores["flight_time"] / TASK.step_seconds).sum() / (process_time() - began)
    )


def report_speed(rounds: int, scenarios: int) -> None:
    print(f"Median of {rounds} rounds of {scenarios} scenarios at once.\n")
    print("| Simulator | Aircraft-steps/s | Range over rounds |\n|---|--:|--:|")
    for simulator in ("lofi", *FAITHFUL):
        speed(simulator, 1, 0)  # compiles and imports
        rates = [speed(simulator, scenarios, seed) for seed in range(rounds)]
        print(f"| `{simulator}` | {median(rates):,.0f} | {min(rates):,.0f}–{max(rates):,.0f} |")


def table_of(scores: FlightScores) -> Floats:
    """(scenarios, aircraft, 8)"""
    return np.stack([scores[name] for name in SCORE_NAMES], 2)


def report_straight_flight(scenarios: list[Scenario], path: Path, drawn: int) -> None:
    rows = np.genfromtxt(path, delimiter=",", names=True)
    theirs = np.column_stack([rows[name] for name in SCORE_NAMES]).reshape(len(scenarios), -1, 8)
    print("\n| Simulator | Flights | With all eight scores equal | Seconds |\n|---|--:|--:|--:|")
    for simulator in FAITHFUL:
        began, scores = process_time(), fly("straight", TASK, simulator, scenarios)
        seconds, by_arrival = process_time() - began, scores["flight_time"].argsort(kind="stable")
        same = (np.take_along_axis(table_of(scores), by_arrival[..., None], 1) == theirs).all(2)
        print(f"| `{simulator}` | {same.size:,} | {same.sum():,} | {seconds:.0f} |")

    ours = table_of(
        fly("straight", TASK, "twin", generate(TASK, Stream.VALIDATION, 0, range(drawn)))
    )
    print(f"\n| Mean ± standard error | The file's | {drawn:,} drawn scenarios |\n|---|--:|--:|")
    for at, score in enumerate(SCORES):
        means = (table[..., at].mean(1) * score.factor for table in (theirs, ours))
        cells = (f"{each.mean():.3f} ± {each.std() / len(each) ** 0.5:.3f}" for each in means)
        print(f"| {score.heading} | {' | '.join(cells)} |")


def follow(reference: dict[str, Any], scenario: Scenario, simulator: str) -> tuple[float, int]:
    """The farthest in metres that scripted flights stray, and how many have the same scores."""
    episodes, rows = Episodes.begun(TASK, simulator, Scenarios.of([scenario]))
    callsigns, farthest_m = scenario.callsigns, 0.0
    for actions, states in zip(reference["actions"], reference["states"], strict=True):
        episodes.step(rows, [[actions.get(agent, (0, 0)) for agent in callsigns]])
        for agent, (latitude, longitude, *_) in states.items():
            x_deg, y_deg = episodes.world.state[:2, callsigns.index(agent)] * DEG_PER_NM
            off_deg = np.hypot((x_deg - longitude) * np.cos(np.radians(latitude)), y_deg - latitude)
            farthest_m = max(farthest_m, off_deg / DEG_PER_NM * NM_M)
    theirs = [[reference["metrics"][agent][name] for name in SCORE_NAMES] for agent in callsigns]
    return farthest_m, int((table_of(episodes.scores(rows))[0] == theirs).all(1).sum())


def report_scripted_flights(scenarios: list[Scenario], references: list[dict[str, Any]]) -> None:
    flights = sum(len(reference["metrics"]) for reference in references)
    print("\n| Simulator | Scripted flights | With all eight scores equal | Farthest apart (m) |")
    print("|---|--:|--:|--:|")
    for simulator in FAITHFUL:
        followed = [follow(each, scenarios[each["scenario"]], simulator) for each in references]
        distances_m, same = zip(*followed, strict=True)
        print(f"| `{simulator}` | {flights} | {sum(same)} | {max(distances_m):.3f} |")


def read_json(path: Path) -> Any:
    content = path.read_bytes()
    return json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short round, to see that it runs")
    parser.add_argument("--scenarios", type=Path, help="a JSON list of the competition's scenarios")
    parser.add_argument("--straight", type=Path, help="its CSV of them under actions of zero")
    parser.add_argument(
        "--scripted",
        type=Path,
        help="a JSON list of flights, each with the number of its `scenario`, every step's "
        "`actions` and `states` by callsign, and the final `metrics`",
    )
    given = parser.parse_args()
    if bool(given.scenarios) != bool(given.straight or given.scripted):
        parser.error("--scenarios goes with --straight, --scripted or both")
    report_speed(*((1, 10) if given.quick else (3, 250)))
    if given.scenarios:
        scenarios = [Scenario.model_validate(each) for each in read_json(given.scenarios)]
        if given.straight:
            report_straight_flight(scenarios, given.straight, 100 if given.quick else 5000)
        if given.scripted:
            report_scripted_flights(scenarios, read_json(given.scripted))


if __name__ == "__main__":
    main()
