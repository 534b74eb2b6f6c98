"""The baselines, and what the shield does for trained policies, on the evaluation scenarios."""

import argparse
from pathlib import Path
from time import process_time

from mifi.learning.policy import load_policy
from mifi.sector.flights import FlightResults, Pilot, fly
from mifi.sector.scenarios import Stream
from mifi.sector.task import BASELINES
from mifi.spec import Task

TASK = Task()


def measure(name: str, pilot: Pilot, episodes: int, shield: bool = False) -> FlightResults:
    """Fly, and print the row."""
    fly(pilot, TASK, "bluesky", Stream.VALIDATION, 0, 1, shield=shield)  # compiles and imports
    start = process_time()
    results = fly(pilot, TASK, "bluesky", Stream.EVALUATION, 0, episodes, shield=shield)
    print(
        f"| {name} | {results.reward.mean():.2f} | {results.intrusion_steps.mean():.2f} "
        f"| {(results.intrusion_steps == 0).mean():.1%} "
        f"| {results.losses_of_separation.mean() / TASK.episode_hours:.2f} "
        f"| {results.closest_approach_nm.mean():.2f} | {results.extra_distance_nm.mean():.1f} "
        f"| {results.shield_steps.mean() / TASK.episode_steps:.1%} | {process_time() - start:.1f} |"
    )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "weights", nargs="*", type=Path, help="safetensors of policies trained on the default task"
    )
    parser.add_argument("--episodes", type=int, default=1000)
    arguments = parser.parse_args()
    episodes = arguments.episodes

    print(
        "| Pilot | Reward | Intrusion steps | Conflict-free | Losses per hour "
        "| Closest approach (NM) | Extra distance (NM) | Shielded steps | CPU seconds |"
    )
    print("|---" + "|--:" * 8 + "|")
    baselines = {name: measure(name, name, episodes) for name in BASELINES}
    planner = baselines["planner"].intrusion_steps.mean()
    verdicts = []
    for number, path in enumerate(arguments.weights, 1):
        policy = load_policy(path.read_bytes())
        bare = measure(f"policy {number}", policy, episodes).intrusion_steps.mean()
        shielded = measure(f"policy {number}, shielded", policy, episodes, shield=True)
        share = (bare - shielded.intrusion_steps.mean()) / (bare - planner)
        verdicts.append(f"Policy {number}, {path}: the shield removes {share:.0%} of the gap.")
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
