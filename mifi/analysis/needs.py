"""The HiFi steps that a cell's result needed outside its HiFi episodes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mifi.analysis.inputs import RunResult, StudyResults
from mifi.analysis.summary import awaits_evaluation
from mifi.spec.adaptive import WATCHING, watched_episodes
from mifi.spec.validation import validation_episodes

CHOOSING = "choosing its policy"
"""It is in no record, as the run would have trained alike without it."""
STARTING = "its initial weights"
"""It is in the record of the run that `init_from` names."""


def starting_steps(study: StudyResults, variant: str) -> int | None:
    """The HiFi steps behind its initial weights. None if those were trained elsewhere."""
    start = study.head_starts.get(variant)
    return start.hifi_steps if start else 0


def unrecorded_steps(study: StudyResults, run: RunResult) -> dict[str, int]:
    """By purpose, the HiFi steps that its result is known to have needed, and its record lacks."""
    starting = starting_steps(study, run.key.variant) or 0
    return {CHOOSING: choosing_steps(study, run), STARTING: starting}


def choosing_steps(study: StudyResults, run: RunResult) -> int:
    """Those of the validations that picked its `best` policy, and that its record lacks."""
    if not (study.spec and (played := study.choosing_validation_steps.get(run.run_id))):
        return 0
    if not (watched := _recorded(run).get(WATCHING)):
        return played
    # An adaptive schedule has paid for the first episodes of some of them.
    episodes = watched_episodes(study.spec.variant(run.key.variant), run.key.lofi_percent)
    return played - round(watched * min(validation_episodes(study.spec) / episodes, 1))


def extra_steps_of(study: StudyResults, runs: Sequence[RunResult]) -> dict[str, int]:
    """By purpose, the means over the runs that are behind the cell's reward."""
    counted = [run for run in runs if not awaits_evaluation(run)]
    totals = defaultdict[str, int](int)
    for run in counted:
        for purpose, steps in (*_recorded(run).items(), *unrecorded_steps(study, run).items()):
            totals[purpose] += steps
    return {purpose: round(steps / len(counted)) for purpose, steps in totals.items() if steps}


def _recorded(run: RunResult) -> Mapping[str, int]:
    usage = run.course.record.usage
    return usage[-1].extra_steps if usage else {}
