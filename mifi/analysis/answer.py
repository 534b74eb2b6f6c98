"""A study's statistics, led by the answer: which split is best, by how much, at what cost."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from mifi.analysis.differences import variant_cautions
from mifi.analysis.gains import gains, study_wide_gains
from mifi.analysis.hypotheses import rank_table, verdicts
from mifi.analysis.inference import ALPHA, MIN_SEEDS
from mifi.analysis.inputs import CellKey, StudyResults, key_of, known
from mifi.analysis.models import Gain, Headline, Spread, Statistics
from mifi.analysis.needs import CHOOSING, extra_steps_of, starting_steps
from mifi.analysis.remarks import (
    conduct_cautions,
    first_baseline_name,
    lost_runs,
    notes,
    other_tasks_remark,
    weak_cautions,
)
from mifi.analysis.summary import awaits_evaluation, hifi_steps_of, spread_of
from mifi.analysis.wording import (
    cell_names,
    count,
    decimals_for,
    duration,
    number,
    percent,
    series_name,
    size_of,
    split_name,
)


def analyse(study: StudyResults, *, brief: bool = False) -> Statistics:
    """Work out a study's headline, gains, ranks and verdicts, and those of each variant.

    If `brief`, a study without variants gets no ranks or verdicts.
    """
    return _analyse(study, study.by_cell, brief)


def _analyse(study: StudyResults, trained: Collection[CellKey], brief: bool = False) -> Statistics:
    """A variant's shared pure HiFi is not among the `trained` cells: it is only a reference."""
    variants = {}
    if len(study.variants) > 1:
        variants = {name: _analyse(study.of_variant(name), trained) for name in study.variants}
        first = variants[study.variants[0]]
        split_gains = [gain for own in variants.values() for gain in own.gains]
        ranks, findings = first.ranks, first.verdicts
    elif brief:
        ranks, split_gains, findings = None, gains(study), []
    else:
        ranks, split_gains = rank_table(study), gains(study)
        findings = verdicts(study, split_gains)
    return Statistics(
        partial=any(map(awaits_evaluation, study.runs)),
        runs=len(study.runs),
        evaluated_runs=len(known(run.eval_reward for run in study.runs)),
        confidence=1 - ALPHA,
        notes=notes(study),
        cautions=weak_cautions(study) + variant_cautions(study),
        headline=_model_headline(study)
        if study.trained_elsewhere
        else _headline(study, trained, split_gains),
        gains=split_gains,
        ranks=ranks,
        verdicts=findings,
        variants=variants,
    )


def _headline(
    whole: StudyResults, trained: Collection[CellKey], split_gains: Sequence[Gain]
) -> Headline | None:
    study = whole.of_first_task()
    cells = study.by_cell
    scored = {key: r for key, runs in cells.items() if (r := spread_of(runs, "eval_reward"))}
    if not (rewards := {key: reward for key, reward in scored.items() if key in trained}):
        return None
    # A cell's one lucky seed must not outrank cells that have enough seeds to be judged.
    enough = min(MIN_SEEDS, max(reward.n for reward in rewards.values()))
    hifi_steps = {key: hifi_steps_of(cells[key]) or 0 for key in rewards}
    starting = {key: starting_steps(study, key.variant) for key in rewards}
    best = max(
        (key for key, reward in rewards.items() if reward.n >= enough),
        key=lambda key: (rewards[key].mean, -hifi_steps[key] - (starting[key] or 0)),
    )
    gain = next((gain for gain in study_wide_gains(study) if key_of(gain) == best), None)
    pure = study.pure_hifi_of(best.series) or best._replace(lofi_percent=0)
    pure_time, time = (spread_of(cells.get(key, ()), "train_seconds") for key in (pure, best))
    saved_seconds = saved_share = None
    if pure_time and pure_time.mean and time:
        saved_seconds = pure_time.mean - time.mean
        saved_share = saved_seconds / pure_time.mean
    # An adaptive run ends before its budget, which pure HiFi would fly.
    own_steps = cells[best][0].course.steps
    budget_steps = study.spec.variant(best.variant).budget_steps if study.spec else own_steps
    saved_steps, behind = budget_steps - hifi_steps[best], starting[best]

    cautions = conduct_cautions(study, best)
    sentences = [_reward_sentence(rewards[best]), _weak_sentence(study, best), *cautions]
    if best == pure:
        sentences.append(_runner_up_sentence(best, split_gains))
    else:
        sentences.append(_gain_sentence(gain, has_pure=pure in cells))
        sentences.append(_cost_sentence(saved_steps, saved_seconds, saved_share))
        if start := study.head_starts.get(best.variant):
            cautions.append(
                "The savings are against pure HiFi from the same weights, which had already taken "
                f"{start.cost}. The share of time leaves that training out."
            )
            sentences.append(cautions[-1])
        if choosing := extra_steps_of(study, cells[best]).get(CHOOSING):
            sentences.append(
                f"Its policy was chosen with a further {count(choosing, 'HiFi step')}."
            )
    outscoring = {key: r for key, r in rewards.items() if r.mean > rewards[best].mean}
    left_out = _left_out(whole, study, outscoring, enough)
    scope = f" among the cells with at least {enough} seeds" * bool(outscoring)
    shared = max((r.mean for key, r in scored.items() if key not in trained), default=-math.inf)
    if shared > rewards[best].mean:
        scope = f" in its variant{scope}"
        score = number(shared, decimals_for(shared))
        left_out.append(f"The pure HiFi that it shares scores higher ({score}).")
    so_far = " so far" * any(run.active for run in study.runs)
    setting = "pure HiFi" if best == pure else split_name(best.lofi_percent)
    title = f"{series_name(*best.series)} with {setting} scores best{so_far}{scope}"
    if len(cells) == 1 and study.is_hifi_alone:  # nothing was chosen
        title = _score_title(study, best, rewards[best]) + so_far
    return Headline(
        **best._asdict(),
        eval_reward=rewards[best],
        gain=gain,
        time_saved_seconds=saved_seconds,
        time_saved_share=saved_share,
        hifi_steps_saved=saved_steps,
        hifi_steps_saved_share=None if behind is None else saved_steps / (budget_steps + behind),
        partial=any(map(awaits_evaluation, study.runs)),
        left_out=left_out,
        cautions=cautions,
        title=title,
        sentence=" ".join(filter(None, sentences + left_out)),
    )


def _model_headline(study: StudyResults) -> Headline | None:
    """Nothing is known of its training, so nothing is said of gains or savings."""
    ((key, runs),) = study.by_cell.items()
    if not (study.spec and (reward := spread_of(runs, "eval_reward"))):
        return None
    episodes, cautions = count(study.spec.eval_episodes, "episode"), conduct_cautions(study, key)
    sentences = [f"That is the mean reward over {episodes} of a model that was trained elsewhere."]
    return Headline(
        **dict(zip(key._fields, key.stated(), strict=True)),
        **dict.fromkeys(["gain", "time_saved_seconds", "time_saved_share"]),
        **dict.fromkeys(["hifi_steps_saved", "hifi_steps_saved_share"]),
        eval_reward=reward,
        partial=False,
        left_out=[],
        cautions=cautions,
        title=_score_title(study, key, reward),
        sentence=" ".join(filter(None, [*sentences, _weak_sentence(study, key), *cautions])),
    )


def _score_title(study: StudyResults, key: CellKey, reward: Spread) -> str:
    score = number(reward.mean, decimals_for(reward.mean))
    return f"{series_name(*key.series)} scores {score} in {study.evaluated_in}"


def _weak_sentence(study: StudyResults, key: CellKey) -> str:
    return f"That is no better than {first_baseline_name(study)}." * (key in study.weak_cells)


def _left_out(
    whole: StudyResults, rivals: StudyResults, outscoring: Mapping[CellKey, Spread], enough: int
) -> list[str]:
    sentences = []
    if outscoring:
        highest = max(reward.mean for reward in outscoring.values())
        sentences.append(
            f"Left out for having fewer than {enough} evaluated seeds, in spite of a higher mean "
            f"({'up to ' * (len(outscoring) > 1)}{number(highest, decimals_for(highest))}): "
            f"{cell_names(rivals, outscoring)}."
        )
    if lost := lost_runs(rivals):
        sentences.append(f"Left out for having no evaluation: {lost}.")
    if other_tasks := other_tasks_remark(whole):
        sentences.append(other_tasks)
    return sentences


def _reward_sentence(reward: Spread) -> str:
    decimals = decimals_for(size_of(reward.mean, reward.std))
    std = "" if reward.std is None else f" ± {number(reward.std, decimals)}"
    seeds = count(reward.n, "seed")
    return f"Its evaluation reward is {number(reward.mean, decimals)}{std} over {seeds}."


def _gain_sentence(gain: Gain | None, has_pure: bool) -> str:
    if not has_pure:
        return "There is no 0% LoFi split with the same settings to measure a gain against."
    if gain is None:
        return "There is no pure HiFi result to measure a gain against."
    return f"Its gain over pure HiFi is {_qualified(gain)}."


def _runner_up_sentence(best: CellKey, split_gains: Sequence[Gain]) -> str:
    rivals = [gain for gain in split_gains if key_of(gain).series == best.series]
    if not rivals:
        return ""
    rival = max(rivals, key=lambda gain: gain.gain)
    lead = f"Its best other split, {split_name(rival.lofi_percent)}, scores"
    return f"{lead} {_qualified(rival, _against)}."


def _against(share: float) -> str:
    return f"{percent(abs(share))} {'lower' if share < 0 else 'higher'}"


def _signed(share: float) -> str:
    return percent(share, signed=True)


def _qualified(gain: Gain, in_words: Callable[[float], str] = _signed) -> str:
    """A gain, and how sure it is."""
    size = in_words(gain.gain)
    if gain.low is None or gain.high is None:
        return f"{size}, but {count(gain.n, 'paired seed')} cannot bound it with an interval"
    bounds = f"{in_words(gain.low)} to {in_words(gain.high)}"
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
        return f"{sentence}, but its modelled training time is {time} longer."
    return f"{sentence} and {time} of modelled training time."
