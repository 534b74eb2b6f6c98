"""Verdicts on the paper's four hypotheses."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mifi.analysis import inference
from mifi.analysis.inference import ALPHA, MIN_SEEDS
from mifi.analysis.inputs import UNKNOWN_SPLIT, Floats, StudyResults, key_of
from mifi.analysis.models import Finding, Gain, Outcome, RankRow, Ranks, Verdict
from mifi.analysis.remarks import first_baseline_name, pairing_remark
from mifi.analysis.summary import by_seed
from mifi.analysis.wording import cell_names, count, decimals_for, number, p_value

MIN_RHO = 0.6
SLOPE_PERCENT_POINTS = 10
SLOPE_TEST = (
    "Two-sided t-test on per-seed slopes against LoFi share, Holm-corrected over algorithms"
)


@dataclass(frozen=True)
class _Hypothesis:
    name: Literal["H1", "H2", "H3", "H4"]
    title: str
    claim: str
    test: str
    effect_label: str
    direction: int
    """The sign of the effect that the claim predicts."""
    needs: str


H1 = _Hypothesis(
    "H1",
    "Performance degradation",
    "Evaluation reward falls as the LoFi share grows.",
    SLOPE_TEST,
    "Reward per 10 points of LoFi share",
    -1,
    "evaluated runs at two or more splits",
)
H2 = _Hypothesis(
    "H2",
    "Transfer penalty",
    "The dip at the switch grows with the LoFi share.",
    SLOPE_TEST,
    "Dip per 10 points of LoFi share",
    1,
    "runs of one seed past a single switch, at two or more splits",
)
H3 = _Hypothesis(
    "H3",
    "Algorithm robustness",
    "Off-policy algorithms dip less at the switch than on-policy ones.",
    "Two-sided t-test on each seed's mean off-policy dip minus its mean on-policy dip",
    "Off-policy dip minus on-policy dip",
    -1,
    "on-policy and off-policy runs of one seed past a single switch",
)
H4 = _Hypothesis(
    "H4",
    "Predictive validity",
    "Algorithms rank alike after pure LoFi and pure HiFi training (ρ > 0.6).",
    "Spearman's ρ of mean ranks, with a two-sided permutation test",
    "Spearman's ρ",
    1,
    "two or more algorithms, all evaluated at both 0% and 100% LoFi",
)


@dataclass(frozen=True)
class _Sample:
    """An effect in each seed."""

    effects: Floats
    scale: float = 0
    """Size of the numbers that the effects were computed from."""
    complete: bool = True
    """No split had to be left out."""


def verdicts(study: StudyResults, gains: Sequence[Gain]) -> list[Verdict]:
    """Of a study with one variant."""
    penalty = study.penalty_metric
    which = (
        f". Dips are {'paired' if study.is_paired else 'raw'} penalties. {pairing_remark(study)}"
    )
    h2, h3 = (replace(h, test=h.test + which) for h in (H2, H3))
    switched = _switching_splits(study)
    return [
        _judged(partial(_degradation, gains), study, study.splits),
        _judged(partial(_growing_dip, h2, penalty), study, switched),
        _judged(partial(_robustness, h3, penalty), study, switched, whole_algorithms=True),
        _judged(_rank_verdict, study, [0, 100], whole_algorithms=True),
    ]


def _judged(
    test: Callable[[StudyResults], Verdict],
    study: StudyResults,
    splits: Collection[float],
    whole_algorithms: bool = False,
) -> Verdict:
    """A verdict from these splits, which adds what it is without the cells that have not learnt.

    A test that sets algorithms against each other needs them all at the same splits, so it loses
    the whole of an algorithm that has such a cell.
    """
    verdict = test(study)
    weak = [key for key in study.weak_cells if key.lofi_percent in splits]
    if not weak or not any(finding.n for finding in verdict.findings):
        return verdict
    sound = {key.algorithm for key in study.by_cell.keys() - weak if key.lofi_percent in splits}
    if whole_algorithms:
        sound -= {key.algorithm for key in weak}
    weak = [key for key in study.by_cell if key in weak or key.algorithm not in sound]
    outcome: Outcome = "inconclusive"
    sentence = "Nothing is left to test."
    if sound:
        without = test(study.where(lambda run: run.key not in weak))
        outcome, sentence = without.outcome, without.sentence
    note = (
        f" Without {cell_names(study, weak)}, where results are no better than "
        f"{first_baseline_name(study)}, the verdict is {outcome}. {sentence}"
    )
    return _noted(verdict, note).model_copy(update={"outcome_without_weak_cells": outcome})


def _switching_splits(study: StudyResults) -> list[float]:
    switched = {run.key.lofi_percent for run in study.runs if run.course.switch}
    return sorted(switched - {UNKNOWN_SPLIT})


def _dips(study: StudyResults, penalty: str) -> Floats:
    """As (algorithm, split that switches, seed)."""
    return -by_seed(study, penalty)[:, np.isin(study.splits, _switching_splits(study))]


def _degradation(gains: Sequence[Gain], study: StudyResults) -> Verdict:
    samples = [_slopes(np.array(study.splits), own) for own in by_seed(study, "eval_reward")]
    own_gains = [gain for gain in gains if key_of(gain) in study.by_cell]
    return _with_exceptions(_t_verdict(H1, study.algorithms, samples), own_gains)


def _growing_dip(hypothesis: _Hypothesis, penalty: str, study: StudyResults) -> Verdict:
    splits = np.array(_switching_splits(study))
    samples = [_slopes(splits, dips) for dips in _dips(study, penalty)]
    return _t_verdict(hypothesis, study.algorithms, samples)


def _robustness(hypothesis: _Hypothesis, penalty: str, study: StudyResults) -> Verdict:
    classes = list(map(study.is_off_policy, study.algorithms))
    classed = np.array([each is not None for each in classes], bool)
    off_policy = np.array(classes, bool)[classed]
    sample = _class_difference(_dips(study, penalty)[classed], off_policy)
    return _t_verdict(hypothesis, [None], [sample])


def rank_table(study: StudyResults) -> Ranks | None:
    """Over the seeds in which every algorithm is evaluated at both 0% and 100% LoFi."""
    algorithms = study.algorithms
    if len(algorithms) < 2 or not {0, 100} <= set(study.splits):
        return None
    rewards = by_seed(study, "eval_reward")[:, [-1, 0]]
    rewards = rewards[..., np.isfinite(rewards).all(axis=(0, 1))]
    if rewards.size == 0:
        return None
    lofi, hifi = inference.ranks(rewards).mean(axis=2).T
    rho, p = inference.spearman(lofi, hifi) or (None, None)
    rows = [
        RankRow(algorithm=algorithm, lofi_rank=low, hifi_rank=high)
        for algorithm, low, high in zip(algorithms, lofi, hifi, strict=True)
    ]
    rows.sort(key=lambda row: row.lofi_rank)
    return Ranks(rows=rows, n=rewards.shape[2], rho=rho, p=p, note=_rank_note(len(algorithms)))


def _rank_note(algorithms: int) -> str:
    if algorithms < 5:
        return f"With {algorithms} algorithms no ranking can reach p < 0.05; that takes five."
    if algorithms == 5:
        return "With five algorithms, p < 0.05 needs identical rankings, ties aside."
    if algorithms <= inference.EXACT_ALGORITHMS:
        return f"The test counts every order of the {algorithms} algorithms."
    orders = f"{inference.SAMPLED_PERMUTATIONS:,} random orders"
    return f"With {algorithms} algorithms, p is not exact, but estimated from {orders}."


def _balanced(values: Floats) -> tuple[Floats, list[int]]:
    """The part of (algorithm, split, seed) that has no gaps, and the indices of its splits.

    Every seed must be measured at the same splits, or their effects would mean different things.
    A split that few seeds have reached is left out, so that it does not cost the others theirs.
    """
    seeds = np.isfinite(values.sum(axis=0)).sum(axis=1)
    kept = np.flatnonzero(seeds >= np.clip(seeds.max(initial=0), 1, MIN_SEEDS))
    values = values[:, kept]
    return values[:, :, np.isfinite(values.sum(axis=(0, 1)))], kept.tolist()


def _slopes(splits: Floats, values: Floats) -> _Sample:
    (balanced,), kept = _balanced(values[None])
    if len(kept) < 2 or balanced.size == 0:
        return _Sample(np.empty(0))
    effects = inference.slopes(splits[kept] / SLOPE_PERCENT_POINTS, balanced)
    return _Sample(effects, np.abs(balanced).max(), len(kept) == len(splits))


def _class_difference(dips: Floats, off_policy: NDArray[np.bool_]) -> _Sample:
    balanced, kept = _balanced(dips)
    if balanced.size == 0 or off_policy.all() or not off_policy.any():
        return _Sample(np.empty(0))
    effects = balanced[off_policy].mean(axis=(0, 1)) - balanced[~off_policy].mean(axis=(0, 1))
    return _Sample(effects, np.abs(balanced).max(), len(kept) == dips.shape[1])


def _t_verdict(
    hypothesis: _Hypothesis, algorithms: Sequence[str | None], samples: Sequence[_Sample]
) -> Verdict:
    p_values = inference.holm([inference.t_test(s.effects, s.scale) for s in samples])
    findings = []
    for algorithm, sample, p in zip(algorithms, samples, p_values, strict=True):
        n = len(sample.effects)
        effect = float(sample.effects.mean()) if n else None
        findings.append(_finding(hypothesis, algorithm, effect, p, n))
    complete = all(sample.complete for sample in samples)
    note = "" if complete else " Splits that lack results are left out."
    return _noted(_verdict(hypothesis, findings), note)


def _with_exceptions(degradation: Verdict, gains: Sequence[Gain]) -> Verdict:
    """A reward that peaks midway and collapses at 100% LoFi has a falling slope too."""
    improved = {gain.algorithm for gain in gains if gain.significant and gain.gain > 0}
    falling = [f.algorithm for f in degradation.findings if f.outcome == "supported"]
    if names := ", ".join(algorithm for algorithm in falling if algorithm in improved):
        return _noted(
            degradation, f" The fall is not steady: for {names}, a split beats pure HiFi."
        )
    return degradation


def _noted(verdict: Verdict, note: str) -> Verdict:
    return verdict.model_copy(update={"sentence": verdict.sentence + note})


def _rank_verdict(study: StudyResults) -> Verdict:
    if (ranks := rank_table(study)) is None:
        return _verdict(H4, [_finding(H4, None, None, None, 0)])
    return _noted(_verdict(H4, [_finding(H4, None, ranks.rho, ranks.p, ranks.n)]), f" {ranks.note}")


def _finding(
    hypothesis: _Hypothesis,
    algorithm: str | None,
    effect: float | None,
    p: float | None,
    n: int,
) -> Finding:
    outcome: Outcome = "inconclusive"
    if n == 0:
        sentence = f"It needs {hypothesis.needs}."
    elif n < MIN_SEEDS:
        sentence = f"A verdict needs {MIN_SEEDS} seeds, and there {'is' if n == 1 else 'are'} {n}."
    elif effect is None or p is None:
        sentence = "The results do not vary, so there is nothing to test."
    else:
        if p < ALPHA and effect * hypothesis.direction < 0:
            outcome = "contradicted"
        elif p < ALPHA and (hypothesis is not H4 or effect > MIN_RHO):
            outcome = "supported"
        size = number(effect, decimals_for(effect), signed=True)
        doubt = ", which chance could explain" if p >= ALPHA else ""
        sentence = f"{hypothesis.effect_label} is {size} ({p_value(p)}, {count(n, 'seed')}){doubt}."
    return Finding(algorithm=algorithm, outcome=outcome, effect=effect, p=p, n=n, sentence=sentence)


def _verdict(hypothesis: _Hypothesis, findings: list[Finding]) -> Verdict:
    groups: dict[Outcome, list[str]] = {}
    for finding in sorted(findings, key=lambda finding: finding.outcome == "inconclusive"):
        groups.setdefault(finding.outcome, []).append(finding.algorithm or "")
    if len({finding.sentence for finding in findings}) == 1:
        sentence = findings[0].sentence
    else:
        sentence = " ".join(
            f"{outcome.capitalize()} for {', '.join(names)}." for outcome, names in groups.items()
        )
    return Verdict(
        hypothesis=hypothesis.name,
        title=hypothesis.title,
        claim=hypothesis.claim,
        test=hypothesis.test,
        effect_label=hypothesis.effect_label,
        outcome=findings[0].outcome if len(groups) == 1 else "inconclusive",
        sentence=sentence,
        findings=findings,
    )
