"""The metrics of one evolved team."""

import numpy as np
from numpy.typing import ArrayLike

from mifi.analysis.metrics import Measure
from mifi.hierarchy.interface import TeamEvaluation
from mifi.studies.hierarchy.spec import Mode

SECONDS_PER_HIFI_CALL = 0.02
"""The paper's charge for one ADS-B message."""
CONVERGED_WITHIN = 1000.0
"""The tolerance on performance, which is the cost of one violation."""

MODE_NAMES: dict[Mode, str] = {"hierarchy": "Hierarchy", "hifi_only": "HiFi only"}
TEAM_METRICS = {
    "performance": Measure(
        "Performance",
        "Minus the delay, and minus 1,000 for each violation, in one rollout. 0 is the best.",
    ),
    "violations": Measure(
        "Violations", "Pairs of aircraft closer than the separation, once for each step."
    ),
    "delay": Measure(
        "Delay",
        "Steps beyond direct flight, over all aircraft. One that never lands counts the whole "
        "length of a rollout.",
    ),
    "unlanded": Measure("Not landed", "Aircraft still flying when a rollout ends."),
    "clean_share": Measure(
        "Clean rollouts", "Share of starts from which every aircraft lands with no violation."
    ),
    "hifi_calls": Measure(
        "HiFi calls", "Steps of one aircraft under a HiFi agent, in one rollout."
    ),
    "lofi_calls": Measure(
        "LoFi calls", "Steps of one aircraft under a LoFi agent, in one rollout."
    ),
    "measured_seconds": Measure("Measured time", "Processor time of one rollout."),
    "modelled_seconds": Measure(
        "Modelled time",
        "Measured time plus 0.02 s for each HiFi call, as the paper counts it.",
        modelled=True,
    ),
    "converged_generation": Measure(
        "Generations to converge",
        "Until performance, averaged over 1% of the generations, comes within one violation "
        "of its mean over the last 10%, and stays there. A run that is not there for all of the "
        "last 10% has not converged.",
    ),
}


def modelled_seconds(evaluation: TeamEvaluation) -> float:
    """Add the paper's cost of each HiFi call to a rollout's measured time."""
    return evaluation.measured_seconds + SECONDS_PER_HIFI_CALL * evaluation.score.hifi_calls


def converged_generation(performance: ArrayLike) -> int | None:
    """From the performance of every generation. It says when a run settled, not how well."""
    values = np.asarray(performance, float)
    window, last = max(len(values) // 100, 1), max(len(values) // 10, 1)
    averages = np.convolve(values, np.full(window, 1 / window), "valid")
    strays = np.flatnonzero(np.abs(averages - values[-last:].mean()) > CONVERGED_WITHIN)
    settled = int(strays.max(initial=-1)) + 1
    return settled + window if settled <= len(values) - last else None
