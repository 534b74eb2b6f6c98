"""Tests and intervals on arrays whose unit of evidence is the seed."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy  # which loads `stats` on first use

from mifi.analysis.inputs import Floats
from mifi.analysis.models import Spread
from mifi.analysis.remembering import remembered

ALPHA = 0.05
MIN_SEEDS = 3
BOOTSTRAP_MIN_SEEDS = 10
BOOTSTRAP_RESAMPLES = 2000
EXACT_ALGORITHMS = 9
"""The orders of more algorithms than that are too many to list, so a seeded sample stands in."""
SAMPLED_PERMUTATIONS = 20_000


@remembered
def varies(values: Floats, scale: float) -> bool:
    """Whether values differ by more than the rounding of numbers as large as `scale`."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-9 * scale)


@remembered
def t_test(values: Floats, scale: float) -> float | None:
    """Two-sided p of a zero mean, or None if the values are too few or do not vary."""
    if len(values) < MIN_SEEDS or not varies(values, scale):
        return None
    return float(scipy.stats.ttest_1samp(values, 0).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. A test that could not be made still counts in the family."""
    raw = np.array([1.0 if p is None else p for p in p_values])
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)).clip(max=1)
    return [None if p is None else float(q) for p, q in zip(p_values, adjusted, strict=True)]


def slopes(x: Floats, y: Floats) -> Floats:
    """Least-squares slope of each column of y (len(x), seeds) against x."""
    centred = x - x.mean()
    return np.asarray(centred @ y / (centred @ centred))


@remembered
def ranks(values: Floats) -> Floats:
    """Ranks along the first axis, 1 for the largest. Ties share their mean rank."""
    return scipy.stats.rankdata(-values, axis=0)


@remembered
def spearman(first: Floats, second: Floats) -> tuple[float, float] | None:
    """Spearman's ρ and its two-sided permutation p, or None if one side is all ties."""
    if not (np.ptp(first) and np.ptp(second)):
        return None
    # Centred ranks are multiples of a half, so equal products compare as equal. SciPy's own
    # two-sided p doubles the smaller tail, which differs from this where there are ties.
    a, b = (ranks(values) - (len(values) + 1) / 2 for values in (first, second))
    test = scipy.stats.permutation_test(
        (b,),
        lambda orders, axis: np.abs((a * orders).sum(axis)),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=math.factorial(len(b)) if len(b) <= EXACT_ALGORITHMS else SAMPLED_PERMUTATIONS,
        rng=np.random.default_rng(0),
    )
    return float(scipy.stats.spearmanr(first, second).statistic), float(test.pvalue)


@lru_cache(maxsize=256)
def t_critical(n: int, comparisons: int) -> float:
    """The two-sided quantile of Student's t for n seeds, with Bonferroni's correction."""
    return float(scipy.special.stdtrit(n - 1, 1 - ALPHA / (2 * comparisons)))


@remembered
def bootstrap_critical(residuals: Floats) -> float:
    """The bound that the largest |t| of all columns keeps in 95% of resamples of whole seeds.

    `residuals` is (seed, column), each column with mean zero, and NaN where a seed is missing.
    """
    weights = _resamples(len(residuals))
    values = np.nan_to_num(residuals)
    n, total, squares = weights @ np.isfinite(residuals), weights @ values, weights @ values**2
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(total) * np.sqrt((n - 1) / np.maximum(n * squares - total**2, 0))
    largest = np.where(np.isnan(t), np.inf, t).max(axis=1)
    return float(np.quantile(largest, 1 - ALPHA, method="higher"))


@lru_cache(maxsize=1)
def _resamples(seeds: int) -> Floats:
    """How often each resample draws each seed."""
    rng = np.random.default_rng(0)
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), BOOTSTRAP_RESAMPLES).astype(float)


def family_critical(residuals: Sequence[Floats]) -> float | None:
    """The bootstrap's bound for these columns, or None unless each has ten seeds."""
    if residuals and min(np.isfinite(residuals).sum(axis=1)) >= BOOTSTRAP_MIN_SEEDS:
        return bootstrap_critical(np.stack(residuals, axis=1))
    return None


def mean_interval(mean: float, std: float, n: int, critical: float) -> tuple[float, float] | None:
    """Give the mean ± `critical` standard errors, or None if that is not finite."""
    half_width = float(critical * std / math.sqrt(n))
    return (mean - half_width, mean + half_width) if math.isfinite(half_width) else None


def t_interval(spread: Spread) -> tuple[float, float] | None:
    """Give the interval of one mean, with no correction for other comparisons."""
    if spread.std is None:
        return None
    return mean_interval(spread.mean, spread.std, spread.n, t_critical(spread.n, 1))


@remembered
def ratio_interval(top: Floats, bottom: Floats, critical: float) -> tuple[float, float] | None:
    """Fieller's interval for mean(top) / mean(bottom), from paired values.

    It holds every g at which the t statistic of top − g × bottom is within ±critical. None if
    that set is unbounded, as it is when mean(bottom) cannot be told from zero.
    """
    if not math.isfinite(critical):
        return None
    pairs = np.stack([top, bottom])
    means = pairs.mean(axis=1)
    (c, b), (_, a) = np.outer(means, means) - critical**2 * np.cov(pairs) / len(top)
    if a <= 0:
        return None
    half_width = math.sqrt(max(b * b - a * c, 0))
    return float((b - half_width) / a), float((b + half_width) / a)
