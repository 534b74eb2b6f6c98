"""The measures of every study, each with the line that explains it. Tasks add their metrics."""

from collections.abc import Iterable
from dataclasses import dataclass

from mifi.core.metrics import Metric

PAIRED = ("paired_penalty", "paired_recovery")
RAW = ("transfer_penalty", "recovery")
"""Like `PAIRED`, the penalty and the recovery."""
RECOVERIES = (PAIRED[1], RAW[1])


@dataclass(frozen=True)
class Measure:
    """The label and the explanation under which a result is shown."""

    label: str
    explanation: str
    modelled: bool = False
    """It is worked out from a model of costs, so it has no spread and a look of its own."""

    @classmethod
    def of(cls, metric: Metric) -> "Measure":
        """A task's metric, as a mean over an evaluation."""
        better = f"{metric.better.capitalize()} is better." if metric.better else ""
        sentences = (metric.explanation, "Averaged over the evaluation's episodes.", better)
        label = metric.title if metric.form == "share" else metric.heading
        return cls(label, " ".join(filter(None, sentences)))


def eval_reward_in(simulator: str) -> Measure:
    """Describe the evaluation reward, naming the simulator that measures it."""
    return Measure(
        "Evaluation reward",
        f"Mean episode reward of the final policy in {simulator}, on episodes that it never "
        "trained on. Higher is better.",
    )


METRICS = {
    "eval_reward": eval_reward_in("the simulator that evaluates"),
    "paired_penalty": Measure(
        "Transfer penalty, paired",
        "The step in mean training reward across the switch, less the step that a reference "
        "such as pure HiFi takes on the same episodes. Negative is a dip.",
    ),
    "transfer_penalty": Measure(
        "Transfer penalty, raw",
        "Mean training reward in the window after the switch minus that in the window before, as "
        "in the paper. It includes the luck of their episodes. Negative is a dip.",
    ),
    "train_seconds": Measure(
        "Modelled training time",
        "Not measured: a run's steps in each simulator times what a step there costs a run alone, "
        "which is timed once for all seeds.",
        modelled=True,
    ),
    "clock_seconds": Measure(
        "Measured training time",
        "A run's share of its cohort's time on the clock, so it depends on how jobs were packed. "
        "Seeds that train together share one timing, so the mean has no spread.",
    ),
    "logged_seconds": Measure(
        "Training time, as logged", "Measured by the tool that wrote the log, on its own hardware."
    ),
    "fidelity_gap": Measure(
        "Fidelity gap",
        "Reward in HiFi minus reward in LoFi of the frozen policy that leaves LoFi, on the same "
        "episodes. Negative means that it does worse in HiFi.",
    ),
    "paired_recovery": Measure(
        "Recovery, paired",
        "Episodes after the switch until a whole window of them has made up the paired penalty.",
    ),
    "recovery": Measure(
        "Recovery, raw",
        "Episodes after the switch until a whole window of them is back at the level before it, "
        "be it by learning or by easier episodes.",
    ),
    "hifi_steps": Measure(
        "HiFi steps", "Training steps in the high-fidelity simulator; the same on any hardware."
    ),
    "gain": Measure(
        "Gain over pure HiFi",
        "Change in evaluation reward against the same algorithm at 0% LoFi, paired by seed.",
    ),
    "lofi_benefit": Measure(
        "Benefit of LoFi",
        "Evaluation reward at a split minus that of the same variant and seed at 0% LoFi.",
    ),
    "eval_reward_iqm": Measure(
        "Interquartile mean",
        "Mean evaluation reward without the best and the worst quarter of the seeds.",
    ),
    "probability_of_improvement": Measure(
        "Probability of improvement",
        "Share of seeds in which the split beats pure HiFi; a tie counts half.",
    ),
}


def averaged(metrics: Iterable[Metric]) -> dict[str, Metric]:
    """By name, those that are shown as means: those beside the reward first, training's last."""

    def rank(metric: Metric) -> int:
        return 0 if metric.shown == "with_reward" else 1 + metric.in_training

    found: dict[str, Metric] = {}
    for metric in sorted(metrics, key=rank):
        if metric.shown != "by_episode":
            found.setdefault(metric.name, metric)
    return found
