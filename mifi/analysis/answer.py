"""A study's statistics, led by the answer: which split is best, by how much, at what cost."""

from collections.abc import Sequence

from mifi.analysis.gains import gains, study_wide_gains
from mifi.analysis.hypotheses import rank_table, verdicts
from mifi.analysis.inference import ALPHA, MIN_SEEDS
from mifi.analysis.inputs import StudyResults
from mifi.analysis.metrics import WINDOW_EPISODES
from mifi.analysis.models import Cell, Gain, Headline, Spread, Statistics
from mifi.analysis.summary import known, summarise
from mifi.analysis.wording import count, decimals_for, duration, number, percent, split_name

SHORT_WINDOW_NOTE = (
    f"Some runs have fewer than {WINDOW_EPISODES} episodes on one side of the switch; "
    "their penalty and recovery use those there are."
)


def analyse(study: StudyResults) -> Statistics:
    cells, ranks, split_gains = summarise(study), rank_table(study), gains(study)
    return Statistics(
        partial=any(cell.partial for cell in cells),
        runs=len(study.runs),
        evaluated_runs=len(known(run.eval_reward for run in study.runs)),
        confidence=1 - ALPHA,
        notes=_notes(study, cells),
        headline=_headline(study, cells, split_gains),
        gains=split_gains,
        ranks=ranks,
        verdicts=verdicts(study, ranks, split_gains),
    )


def _notes(study: StudyResults, cells: Sequence[Cell]) -> list[str]:
    lacking = [run.active for run in study.runs if not known([run.eval_reward])]
    notes = []
    if unfinished := sum(lacking):
        notes.append(f"Partial: {unfinished:,} of {count(len(study.runs), 'run')} still to finish.")
    if lost := len(lacking) - unfinished:
        notes.append(
            f"Partial: {count(lost, 'run')} failed or cancelled, with no evaluation. "
            "Leaving out a run that diverged flatters its cell."
        )
    if any(cell.short_window for cell in cells):
        notes.append(SHORT_WINDOW_NOTE)
    return notes


def _headline(
    study: StudyResults, cells: Sequence[Cell], split_gains: Sequence[Gain]
) -> Headline | None:
    evaluated = [(cell, cell.eval_reward) for cell in cells if cell.eval_reward]
    if not evaluated:
        return None
    # A cell's one lucky seed must not outrank cells that have enough seeds to be judged.
    enough = min(MIN_SEEDS, max(reward.n for _, reward in evaluated))
    best, reward = max(
        ((cell, reward) for cell, reward in evaluated if reward.n >= enough),
        key=lambda pair: (pair[1].mean, -pair[0].hifi_steps),
    )
    key = best.algorithm, best.lofi_percent
    gain = next((g for g in study_wide_gains(study) if (g.algorithm, g.lofi_percent) == key), None)
    pure = next((c for c in cells if (c.algorithm, c.lofi_percent) == (best.algorithm, 0)), None)
    saved_seconds = saved_share = None
    if pure and pure.train_seconds and pure.train_seconds.mean and best.train_seconds:
        saved_seconds = pure.train_seconds.mean - best.train_seconds.mean
        saved_share = saved_seconds / pure.train_seconds.mean
    saved_steps = study.spec.budget_steps - best.hifi_steps

    sentences = [_reward_sentence(reward)]
    if best is pure:
        sentences.append(_runner_up_sentence(best, split_gains))
    else:
        sentences.append(_gain_sentence(gain, has_pure=pure is not None))
        sentences.append(_cost_sentence(saved_steps, saved_seconds, saved_share))
    partial = any(cell.partial for cell in cells)
    setting = "pure HiFi" if best is pure else split_name(best.lofi_percent)
    return Headline(
        algorithm=best.algorithm,
        lofi_percent=best.lofi_percent,
        eval_reward=reward,
        gain=gain,
        time_saved_seconds=saved_seconds,
        time_saved_share=saved_share,
        hifi_steps_saved=saved_steps,
        hifi_steps_saved_share=saved_steps / study.spec.budget_steps,
        partial=partial,
        title=f"{best.algorithm} with {setting} scores best{' so far' if partial else ''}",
        sentence=" ".join(filter(None, sentences)),
    )


def _reward_sentence(reward: Spread) -> str:
    decimals = decimals_for(reward.mean)
    std = "" if reward.std is None else f" ± {number(reward.std, decimals)}"
    seeds = count(reward.n, "seed")
    return f"Its evaluation reward is {number(reward.mean, decimals)}{std} over {seeds}."


def _gain_sentence(gain: Gain | None, has_pure: bool) -> str:
    if not has_pure:
        return "The study has no 0% LoFi split to measure a gain against."
    if gain is None:
        return "There is no pure HiFi result to measure a gain against."
    return f"Its gain over pure HiFi is {_qualified(gain)}."


def _runner_up_sentence(best: Cell, split_gains: Sequence[Gain]) -> str:
    rivals = [gain for gain in split_gains if gain.algorithm == best.algorithm]
    if not rivals:
        return ""
    rival = max(rivals, key=lambda gain: gain.gain)
    return f"Its best other split, {split_name(rival.lofi_percent)}, gains {_qualified(rival)}."


def _qualified(gain: Gain) -> str:
    """A gain, and how sure it is."""
    size = percent(gain.gain, signed=True)
    if gain.low is None or gain.high is None:
        return f"{size}, but {count(gain.n, 'paired seed')} cannot bound it with an interval"
    bounds = f"{percent(gain.low, signed=True)} to {percent(gain.high, signed=True)}"
    family = f", allowing for {gain.comparisons} comparisons" if gain.comparisons > 1 else ""
    if gain.n < MIN_SEEDS:
        reading = f"but {gain.n} seeds are too few to conclude from"
    else:
        reading = f"which chance {'is unlikely to' if gain.significant else 'could'} explain"
    return f"{size} ({1 - ALPHA:.0%} interval {bounds}{family}), {reading}"


def _cost_sentence(steps: int, seconds: float | None, share: float | None) -> str:
    sentence = f"It saves {count(steps, 'HiFi step')}"
    if seconds is None or share is None:
        return f"{sentence}."
    time = f"{duration(abs(seconds))} ({percent(abs(share), 0)})"
    if seconds < 0:
        return f"{sentence}, but takes {time} longer to train, if run alone."
    return f"{sentence} and {time} of training time, if run alone."
