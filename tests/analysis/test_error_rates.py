"""On simulated studies, verdicts and intervals are wrong no more often than their level."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from mifi.analysis import analyse, compare_variants
from mifi.analysis.gains import gains
from mifi.spec import ALGORITHMS, StudySpec
from tests.analysis.studies import study_of

SPLITS = [0, 20, 40, 60, 80, 100]


def most_errors(trials):
    """More than this would refute an error rate of 5%, at one chance in a hundred."""
    return stats.binom.ppf(0.99, trials, 0.05)


def null_values(rng, seeds, missing):
    """No effect of anything. A seed's runs are alike in their scenarios, and all of an
    algorithm's splits but pure HiFi in their trunk."""
    shape = len(ALGORITHMS), len(SPLITS), seeds
    values = rng.normal(-20, 2, seeds) + rng.normal(size=shape)
    values[:, 1:] += rng.normal(0, 2, (shape[0], 1, seeds))
    values = np.where(rng.random(shape) < missing, None, values)
    return {
        (algorithm, percent): values[row, column].tolist()
        for row, algorithm in enumerate(ALGORITHMS)
        for column, percent in enumerate(SPLITS)
    }


@pytest.mark.parametrize(("seeds", "missing"), [(3, 0), (7, 0.02)])
def test_false_verdicts(seeds, missing):
    rng, trials, errors = np.random.default_rng(0), 400, Counter()
    for _ in range(trials):
        study = study_of(null_values(rng, seeds, missing), null_values(rng, seeds, missing))
        statistics = analyse(study)
        for verdict in statistics.verdicts:
            errors[verdict.hypothesis] += any(f.outcome != "inconclusive" for f in verdict.findings)
        errors["headline"] += bool(
            statistics.headline.gain and statistics.headline.gain.significant
        )
    assert max(errors.values()) <= most_errors(trials), errors
    assert min(errors[name] for name in ("H1", "H2", "H3", "H4")) > 0, "a test that never rejects"


@pytest.mark.parametrize(("seeds", "method"), [(3, "t"), (7, "t"), (12, "bootstrap")])
@pytest.mark.parametrize("gain", [0, 0.4])
def test_intervals_hold_together_although_pure_hifi_is_random(seeds, method, gain):
    rng, trials, misses, bounded = np.random.default_rng(1), 600, 0, 0
    means = np.array([-10] + [-10 * (1 - gain)] * 5)[:, None]
    for _ in range(trials):
        # Most of the noise is a seed's own, and cancels in a difference but not in a ratio.
        rewards = means + rng.normal(0, 1, seeds) + rng.normal(0, 0.2, (6, seeds))
        found = gains(study_of({("SAC", p): row for p, row in zip(SPLITS, rewards, strict=True)}))
        misses += any(g.low is not None and not g.low <= gain <= g.high for g in found)
        bounded += found[0].low is not None
    assert found[0].method == method
    assert 0 < misses <= most_errors(trials)
    assert bounded > 0.9 * trials


@pytest.mark.parametrize(("seeds", "method"), [(3, "t"), (5, "t"), (10, "bootstrap")])
def test_false_effects_of_a_variant(seeds, method):
    splits = [0, 20, 60, 100]
    variants = {"other": {"hyperparameters": {"SAC": {"tau": 0.1}}}}
    spec = StudySpec(algorithms=["SAC"], lofi_percent=splits, variants=variants)
    cells = [("SAC", split, name) for name in spec.variant_names for split in splits]
    rng, trials, errors = np.random.default_rng(2), 400, Counter()
    for _ in range(trials):
        # LoFi has an effect, which the variant leaves alone. A variant's splits share a trunk.
        rewards, dips = np.tile([-9, -7, -6, -12], 2)[:, None] + rng.normal(size=(2, 8, seeds))
        rewards += rng.normal(0, 2, seeds) + rng.normal(size=(2, seeds)).repeat(4, axis=0)
        study = study_of(*(dict(zip(cells, v, strict=True)) for v in (rewards, dips)), spec)
        (answer,) = compare_variants(study).answers
        errors.update({e.measure for e in answer.effects if e.outcome != "undetected"})
    assert {effect.method for effect in answer.effects} == {method}
    assert set(errors) == {e.measure for e in answer.effects}, "a test that never rejects"
    assert max(errors.values()) <= most_errors(trials), errors
