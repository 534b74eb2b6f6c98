"""What a reader must be told beside a study's numbers, wherever they are shown."""

from mifi.analysis.course import WINDOW_EPISODES
from mifi.analysis.inputs import CellKey, StudyResults
from mifi.analysis.summary import awaits_evaluation, has_short_window, spread_of
from mifi.analysis.wording import cell_names, count, duration, listed, percent
from mifi.spec.splits import split_notes

WEAK_MARK = "‡"
CAUTION_MARGIN = 0.05
"""How far a share must lie above the first baseline's for its metric's caution to be given."""
SHORT_WINDOW_NOTE = (
    f"Some runs have fewer than {WINDOW_EPISODES} episodes on one side of the switch; "
    "their penalty and recovery use those there are."
)
BEST_POLICY_NOTE = (
    "Each run’s result is its policy with the best validation reward in HiFi. Its steps and time "
    "are those of its whole training, without validation’s."
)


def notes(study: StudyResults) -> list[str]:
    """What a reader must know before trusting any statistic."""
    found = []
    if unfinished := sum(run.active for run in study.runs if awaits_evaluation(run)):
        found.append(f"Partial: {unfinished:,} of {count(len(study.runs), 'run')} still to finish.")
    if lost := lost_runs(study):
        found.append(
            f"Partial: {lost} left out, with no evaluation. "
            "Leaving out a run that diverged flatters its cell."
        )
    found += step_notes(study)
    if any(map(has_short_window, study.runs)):
        found.append(SHORT_WINDOW_NOTE)
    if unpaired := sum(run.seed is None for run in study.runs):
        found.append(
            f"Tests pair runs by seed, and leave out {count(unpaired, 'run')} without one."
        )
    return found


def step_notes(study: StudyResults) -> list[str]:
    """Where its runs needed other HiFi steps than their splits say."""
    if study.spec is None:
        return []
    return [BEST_POLICY_NOTE] * (study.spec.final_policy == "best") + split_notes(study.spec)


def lost_runs(study: StudyResults) -> str:
    """Those that ended without an evaluation, such as "1 cancelled run"; empty if none did."""
    lost = [run.cancelled for run in study.runs if awaits_evaluation(run) and not run.active]
    amounts = {"cancelled run": sum(lost), "failed run": len(lost) - sum(lost)}
    return listed([count(amount, noun) for noun, amount in amounts.items() if amount] or [""])


def first_baseline_name(study: StudyResults) -> str:
    """As part of a sentence, such as "straight flight"."""
    labels = {first.label for name in study.variants if (first := study.first_baseline(name))}
    if len(labels) != 1:
        return "the first baseline"
    label = labels.pop()
    return label.lower() if label == label.capitalize() else label


def weak_note(study: StudyResults) -> str:
    """Give the footnote that explains the mark on cells that do not beat the first baseline."""
    return f"{WEAK_MARK} No better than {first_baseline_name(study)}."


def other_tasks_remark(study: StudyResults) -> str:
    """Of the variants whose rewards are not on the first one's scale; empty if there are none."""
    rivals = study.of_first_task().variants
    if not study.spec or not (others := [name for name in study.variants if name not in rivals]):
        return ""
    first, *tasks = (study.spec.variant(name).task for name in (rivals[0], *others))
    why = "another task" if first not in tasks else "another task, or another simulator to evaluate"
    return f"Left out for having {why}: {listed(others)}."


def weak_cautions(study: StudyResults) -> list[str]:
    """Give a caution that names the cells which do not beat the first baseline, if any."""
    if not study.weak_cells:
        return []
    return [
        f"No better than {first_baseline_name(study)}: {cell_names(study, study.weak_cells)}. "
        "A gain, a dip or a rank there is not that of a useful policy."
    ]


def conduct_cautions(study: StudyResults, key: CellKey) -> list[str]:
    """What the task's metrics say against the way in which a cell earns its reward."""
    if key in study.weak_cells:  # it has no score to owe
        return []
    found, baseline = [], study.first_baseline(key.variant)
    for name, metric in study.metrics.items():
        usual = baseline.metrics.get(name) if baseline and metric.caution else None
        own = spread_of(study.by_cell[key], name) if usual else None
        if own and usual and own.mean > usual.mean + CAUTION_MARGIN:
            found.append(
                f"{metric.caution}: in {percent(own.mean, 0)} of episodes, against "
                f"{percent(usual.mean, 0)} for {first_baseline_name(study)}."
            )
    return found


def window_remark(study: StudyResults) -> str:
    """How many episodes the penalties and recoveries rest on; empty if no run has a switch."""
    courses = {run.course for run in study.runs if run.switch}
    paired = {run.paired.after_episodes for run in study.runs if run.paired}
    if not (sizes := sorted(paired.union(*(course.windows for course in courses)))):
        return ""
    shortest = f"{sizes[0]:,} to " * (len(sizes) > 1)
    return f"A window is {shortest}{count(sizes[-1], 'episode')}."


def pairing_remark(study: StudyResults) -> str:
    """What the penalties are paired with, or why they are not."""
    if study.spec is None:
        return "Logs cannot be paired, as they do not say which scenarios were flown."
    if study.trained_elsewhere:
        return "Its model was trained elsewhere, so it has no switch to measure."
    have_pure = list(study.spec.pure_hifi_owners.values())
    if not study.is_paired and any(have_pure):
        return "Some variants have no pure HiFi to pair their runs with."
    if not study.is_paired and study.has_reference:
        return "This study has no pure HiFi, and was evaluated before penalties were paired."
    if not study.is_paired:
        return "This study has no pure HiFi to pair its runs with."
    reference = "pure HiFi" if any(have_pure) else "straight flight"
    if any(have_pure) and not all(have_pure):
        reference += " (with straight flight in a variant that has none)"
    if all(run.course.even for run in study.runs):
        return f"Each run is paired with {reference}."
    return f"Each run is paired with {reference} by episode, as far as that has as many."


def measured_time_remark(study: StudyResults) -> str:
    """What stands beside a modelled time."""
    so_far = " so far" * any(run.active for run in study.runs)
    return (
        f"Measured: the whole study took {duration(study.wall_seconds)} of wall time{so_far}, "
        "for all its runs and their evaluation."
    )
