"""What each variant changes: its differences from base, paired by seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mifi.analysis import inference
from mifi.analysis.differences import from_base, redefining_settings
from mifi.analysis.inputs import CellKey, Floats, Series, StudyResults
from mifi.analysis.metrics import PAIRED, RAW
from mifi.analysis.models import Ablation, Effect, EffectOutcome, VariantAnswer
from mifi.analysis.remarks import notes, weak_cautions
from mifi.analysis.summary import awaits_evaluation, by_seed
from mifi.analysis.wording import bounds, count, decimals_for, listed, number, split_name
from mifi.spec import BASE_VARIANT, RunSpec, StudySpec
from mifi.spec.lineage import lineage

Words = tuple[str, str, str]
"""A measure's subject, and what a positive and a negative difference make it."""
_OF_REWARD: Mapping[str, Words] = {
    "eval_reward": ("Evaluation reward", "higher", "lower"),
    "paired_penalty": ("The dip at the switch", "shallower", "deeper"),
    "transfer_penalty": ("The raw dip at the switch", "shallower", "deeper"),
    "lofi_benefit": ("The benefit of LoFi", "larger", "smaller"),
}
_PENALTIES = (PAIRED[0], RAW[0])
_NO_COMMON_SPLIT = "It has no split in common with base, so the two are not compared here."
_NEEDS: Mapping[str, str] = {
    **dict.fromkeys(
        _PENALTIES,
        "There is no transfer penalty to compare: that takes a single switch in both the variant "
        "and base.",
    ),
    "lofi_benefit": "The benefit of LoFi needs the 0% split and one other.",
}


@dataclass(frozen=True)
class _Pair:
    """A measure in a variant and in base, with NaN for a seed that lacks either."""

    key: CellKey
    measure: str
    words: Words
    base: Floats
    differences: Floats
    same: bool
    """The specs make the two the very same training, so there is nothing to test."""

    @cached_property
    def paired(self) -> Floats:
        return self.differences[np.isfinite(self.differences)]

    @cached_property
    def testable(self) -> bool:
        scale = np.fmax.reduce(np.abs(self.base), initial=0)
        return not self.same and inference.varies(self.paired, scale)


def effect_measures(study: StudyResults) -> list[str]:
    """Name the measures on which each variant is compared with `base`."""
    return [*_OF_REWARD, *study.metrics]


def compare_variants(study: StudyResults, only: str | None = None) -> Ablation:
    """Work out what each variant changes against `base`, paired by seed, in all measures or one."""
    grids = {m: _grid(study, m) for m in effect_measures(study) if only in (None, m)}
    return Ablation(
        partial=any(map(awaits_evaluation, study.runs)),
        confidence=1 - inference.ALPHA,
        notes=notes(study) + weak_cautions(study),
        answers=[
            _answer(study, study.spec, series, grids)
            for series in study.series
            if study.spec and series.variant != BASE_VARIANT
        ],
    )


def _grid(study: StudyResults, measure: str) -> Floats:
    if measure != "lofi_benefit":
        return by_seed(study, measure)
    rewards = by_seed(study, "eval_reward")
    return rewards - rewards[:, :1]


def shown_measures(study: StudyResults, variant: str) -> list[str]:
    """Reward says little of how another task is done, so there all its metrics count."""
    if study.spec and "high_fidelity" in redefining_settings(study.spec, variant, "eval_reward"):
        return ["eval_reward"]  # to say once that another simulator makes nothing comparable
    hidden = {*(() if study.is_paired else PAIRED)}
    if study.is_hifi_alone:
        hidden.update(_NEEDS)
    if study.task_owner(variant) == BASE_VARIANT:
        hidden.update(m.name for m in study.metrics.values() if m.shown != "with_reward")
    return [measure for measure in effect_measures(study) if measure not in hidden]


def _answer(
    study: StudyResults, spec: StudySpec, series: Series, grids: Mapping[str, Floats]
) -> VariantAnswer:
    rows = [study.series.index(each) for each in (Series(series.algorithm), series)]
    splits = set(study.splits_of(series)) & set(study.splits_of(Series(series.algorithm)))
    same = {split: _same_training(spec, series, split) for split in {0, *splits}}
    effects, sentences = [], {}
    for measure in grids:
        words = _OF_REWARD.get(measure) or (f"“{study.metrics[measure].title}”", "higher", "lower")
        if changed := redefining_settings(spec, series.variant, measure):
            subject = "Rewards are" if measure in _OF_REWARD else f"{words[0]} is"
            sentences[measure] = (
                f"{subject} not compared: with another {listed(changed)}, the same episode would "
                "score differently."
            )
            continue
        base, variant = grids[measure][rows]
        pairs = [
            _Pair(
                CellKey(series.algorithm, split, series.variant),
                measure,
                words,
                base[index],
                variant[index] - base[index],
                same[split] and (measure != "lofi_benefit" or same[0]),
            )
            for index, split in enumerate(study.splits)
            if split in splits and _applies(spec, series, measure, split)
        ]
        family = _family(pairs)
        effects += family
        if not splits:
            sentences[measure] = _NO_COMMON_SPLIT
        elif not pairs:
            sentences[measure] = _NEEDS[measure]
        elif all(pair.same for pair in pairs):
            sentences[measure] = f"{words[0]} cannot differ: the training is the same."
        else:
            sentences[measure] = _summary(words[0], family)
    measures = [measure for measure in shown_measures(study, series.variant) if measure in grids]
    leading = (m for m in measures if m not in _PENALTIES or m == study.penalty_metric)
    return VariantAnswer(
        algorithm=series.algorithm,
        variant=series.variant,
        changes=from_base(spec, series.variant, series.algorithm),
        sentences=sentences,
        measures=measures,
        findings=list(dict.fromkeys(sentences[measure] for measure in leading)),
        effects=effects,
    )


def _same_training(spec: StudySpec, series: Series, split: float) -> bool:
    algorithm = series.algorithm
    base, variant = (RunSpec(algorithm, split, 0, name) for name in (BASE_VARIANT, series.variant))
    return lineage(spec, base).branch == lineage(spec, variant).branch


def _applies(spec: StudySpec, series: Series, measure: str, split: float) -> bool:
    names = (BASE_VARIANT, series.variant)
    if measure in _PENALTIES:
        return all(spec.variant(name).switch_round(split) for name in names)
    have_pure = all(spec.pure_hifi_owners[series.algorithm, name] for name in names)
    return measure != "lofi_benefit" or (split > 0 and have_pure)


def _family(pairs: Sequence[_Pair]) -> list[Effect]:
    """The intervals hold together over the splits at which the variant trains differently."""
    comparisons = sum(not pair.same for pair in pairs)
    residuals = [pair.differences - pair.paired.mean() for pair in pairs if pair.testable]
    critical = inference.family_critical(residuals)
    return [_effect(pair, comparisons, critical) for pair in pairs if len(pair.paired)]


def _effect(pair: _Pair, comparisons: int, bootstrap_critical: float | None) -> Effect:
    n, difference = len(pair.paired), float(pair.paired.mean())
    base = float(pair.base[np.isfinite(pair.differences)].mean())
    interval = None
    if pair.testable:
        critical = bootstrap_critical or inference.t_critical(n, comparisons)
        interval = inference.mean_interval(difference, pair.paired.std(ddof=1), n, critical)
    outcome: EffectOutcome = "undetected"
    if pair.same:
        outcome = "same"
    elif interval is None or n < inference.MIN_SEEDS:
        outcome = "untested"
    elif not interval[0] <= 0 <= interval[1]:
        outcome = "higher" if difference > 0 else "lower"
    low, high = interval or (None, None)
    return Effect(
        **pair.key._asdict(),
        measure=pair.measure,
        n=n,
        base=base,
        value=base + difference,
        difference=difference,
        low=low,
        high=high,
        method="bootstrap" if bootstrap_critical else "t",
        comparisons=comparisons,
        outcome=outcome,
        sentence=_sentence(pair, outcome, interval),
    )


def _sentence(pair: _Pair, outcome: EffectOutcome, interval: tuple[float, float] | None) -> str:
    subject, higher, lower = pair.words
    place, seeds = split_name(pair.key.lofi_percent), count(len(pair.paired), "seed")
    difference = float(pair.paired.mean())
    scale = abs(float(np.nanmean(pair.base)))
    decimals = decimals_for(max(map(abs, interval or [difference])), scale)
    size = number(difference, decimals, signed=True)
    if outcome == "same":
        return f"At {place} the variant is the very same training as base."
    if outcome == "untested" or interval is None:
        return f"{subject} differs by {size} at {place}, which {seeds} cannot test."
    evidence = f"{size}, {1 - inference.ALPHA:.0%} interval {bounds(*interval, decimals)}, {seeds}"
    if outcome == "undetected":
        return f"No detectable effect on {_within(subject)} at {place} ({evidence})."
    return f"{subject} is {higher if outcome == 'higher' else lower} at {place} ({evidence})."


def _summary(subject: str, effects: Sequence[Effect]) -> str:
    """The answer over all splits: each effect that is found, and bounds on the rest."""
    if not (effects := [effect for effect in effects if effect.outcome != "same"]):
        return f"{subject} has no pair of results yet."
    sentences = [effect.sentence for effect in effects if effect.outcome in ("higher", "lower")]
    undetected = [effect for effect in effects if effect.outcome == "undetected"]
    if len(undetected) > 1:
        ends = [end for e in undetected for end in (e.low, e.high) if end is not None]
        scale = max(abs(effect.base) for effect in undetected)
        reach = bounds(min(ends), max(ends), decimals_for(max(map(abs, ends)), scale))
        seeds = count(min(effect.n for effect in undetected), "seed")
        sentences.append(
            f"No detectable effect on {_within(subject)} at {_places(undetected)}; "
            f"the intervals lie within {reach} ({seeds})."
        )
    else:
        sentences += [effect.sentence for effect in undetected]
    if untested := [effect for effect in effects if effect.outcome == "untested"]:
        sentences.append(
            f"{subject} is not tested at {_places(untested)}: that takes "
            f"{inference.MIN_SEEDS} paired seeds that vary."
        )
    return " ".join(sentences)


def _within(subject: str) -> str:
    return subject[0].lower() + subject[1:]


def _places(effects: Sequence[Effect]) -> str:
    return listed([f"{effect.lofi_percent:g}%" for effect in effects], "or") + " LoFi"
