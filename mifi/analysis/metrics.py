"""The names of the metrics, each with the line that explains it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

SAFETY = ("conflict_free_share", "losses_per_hour", "closest_nm", "extra_distance_nm")
PAIRED = ("paired_penalty", "paired_recovery")
RAW = ("transfer_penalty", "recovery")
"""Like `PAIRED`, the penalty and the recovery."""
RECOVERIES = (PAIRED[1], RAW[1])
BASELINE_NAMES = {
    "straight": "Straight flight",
    "mvp": "MVP resolver",
    "planner": "Look-ahead planner",
}


@dataclass(frozen=True)
class Metric:
    label: str
    explanation: str
    modelled: bool = False
    """It is worked out from a model of costs, so it has no spread and a look of its own."""


METRICS = {
    "eval_reward": Metric(
        "Evaluation reward",
        "Mean episode reward of the final policy in BlueSky, on scenarios it never trained on. "
        "Closer to zero is better.",
    ),
    "paired_penalty": Metric(
        "Transfer penalty, paired",
        "The step in mean training reward across the switch, less the step that pure HiFi, or "
        "else straight flight, takes on the same scenarios. Negative is a dip.",
    ),
    "transfer_penalty": Metric(
        "Transfer penalty, raw",
        "Mean training reward in the window after the switch minus that in the window before, as "
        "in the paper. It includes the luck of their scenarios. Negative is a dip.",
    ),
    "train_seconds": Metric(
        "Modelled training time",
        "Not measured: a run's steps in each simulator times what a step there costs a run alone, "
        "which is timed once for all seeds.",
        modelled=True,
    ),
    "logged_seconds": Metric(
        "Training time, as logged", "Measured by the tool that wrote the log, on its own hardware."
    ),
    "fidelity_gap": Metric(
        "Fidelity gap",
        "Reward in HiFi minus reward in LoFi of the frozen policy that leaves LoFi, on the same "
        "scenarios. Negative means that it does worse in HiFi.",
    ),
    "paired_recovery": Metric(
        "Recovery, paired",
        "Episodes after the switch until a whole window of them has made up the paired penalty.",
    ),
    "recovery": Metric(
        "Recovery, raw",
        "Episodes after the switch until a whole window of them is back at the level before it, "
        "be it by learning or by easier scenarios.",
    ),
    "conflict_free_share": Metric(
        "Conflict-free episodes", "Share of evaluation episodes without any intrusion."
    ),
    "losses_per_hour": Metric(
        "Losses of separation per hour",
        "Times that an aircraft comes within the separation minimum, per hour flown in evaluation.",
    ),
    "closest_nm": Metric(
        "Closest approach (NM)",
        "Least distance to any other aircraft in an evaluation episode, averaged over episodes.",
    ),
    "extra_distance_nm": Metric(
        "Extra distance (NM)",
        "Distance flown in an evaluation episode beyond the progress made towards the goal.",
    ),
    "hifi_steps": Metric(
        "HiFi steps", "Training steps in the high-fidelity simulator; the same on any hardware."
    ),
    "gain": Metric(
        "Gain over pure HiFi",
        "Change in evaluation reward against the same algorithm at 0% LoFi, paired by seed.",
    ),
    "lofi_benefit": Metric(
        "Benefit of LoFi",
        "Evaluation reward at a split minus that of the same variant and seed at 0% LoFi.",
    ),
    "eval_reward_iqm": Metric(
        "Interquartile mean",
        "Mean evaluation reward without the best and the worst quarter of the seeds.",
    ),
    "probability_of_improvement": Metric(
        "Probability of improvement",
        "Share of seeds in which the split beats pure HiFi; a tie counts half.",
    ),
}


def conflict_free_share(intrusion_steps: ArrayLike) -> float:
    return float(np.mean(np.asarray(intrusion_steps) == 0))
