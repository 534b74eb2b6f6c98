"""Gains over pure HiFi, with intervals that are paired by seed and simultaneous."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mifi.analysis import inference
from mifi.analysis.inputs import Floats, StudyResults
from mifi.analysis.models import Gain
from mifi.analysis.summary import by_seed, interquartile_mean, known
from mifi.spec import Algorithm


@dataclass(frozen=True)
class _Contrast:
    """A split against pure HiFi, over the seeds that have both results."""

    algorithm: Algorithm
    lofi_percent: float
    difference: Floats
    reference: Floats
    """Pure HiFi's reward, signed so that its mean is positive."""
    gain: float
    reward_iqm: float
    residuals: Floats
    """Difference minus gain × reference for all the study's seeds, NaN for an unpaired one."""
    varies: bool


def gains(study: StudyResults) -> list[Gain]:
    """Each algorithm's intervals hold together over its splits."""
    contrasts, comparisons = _contrasts(study), len(study.splits) - 1
    return [
        gain
        for algorithm in study.algorithms
        for gain in _family([c for c in contrasts if c.algorithm == algorithm], comparisons)
    ]


def study_wide_gains(study: StudyResults) -> list[Gain]:
    """The intervals hold together over all algorithms and splits."""
    return _family(_contrasts(study), len(study.algorithms) * (len(study.splits) - 1))


def _contrasts(study: StudyResults) -> list[_Contrast]:
    splits = study.splits
    if 0 not in splits:
        return []
    grid = by_seed(study, lambda run: run.eval_reward)
    contrasts = []
    for algorithm, (pure, *mixed) in zip(study.algorithms, grid, strict=True):
        for percent, rewards in zip(splits[1:], mixed, strict=True):
            paired = np.isfinite(rewards - pure)
            total = pure[paired].sum()
            if total == 0:
                continue
            difference, reference = rewards - pure, pure * np.sign(total)
            gain = float(difference[paired].sum() / abs(total))
            residuals = difference - gain * reference
            varies = inference.varies(residuals[paired], np.abs(pure[paired]).max())
            contrasts.append(
                _Contrast(
                    algorithm,
                    percent,
                    difference[paired],
                    reference[paired],
                    gain,
                    interquartile_mean(known(rewards.tolist())),
                    residuals,
                    varies,
                )
            )
    return contrasts


def _family(contrasts: Sequence[_Contrast], comparisons: int) -> list[Gain]:
    """The bootstrap needs ten seeds in every contrast that can have an interval."""
    columns = [c.residuals for c in contrasts if c.varies]
    critical = None
    if columns and min(np.isfinite(columns).sum(axis=1)) >= inference.BOOTSTRAP_MIN_SEEDS:
        critical = inference.bootstrap_critical(np.stack(columns, axis=1))
    return [_gain(contrast, comparisons, critical) for contrast in contrasts]


def _gain(contrast: _Contrast, comparisons: int, bootstrap_critical: float | None) -> Gain:
    n = len(contrast.difference)
    interval = None
    if contrast.varies:
        critical = bootstrap_critical or inference.t_critical(n, comparisons)
        interval = inference.ratio_interval(contrast.difference, contrast.reference, critical)
    low, high = interval or (None, None)
    excludes_zero = interval is not None and not interval[0] <= 0 <= interval[1]
    return Gain(
        algorithm=contrast.algorithm,
        lofi_percent=contrast.lofi_percent,
        n=n,
        gain=contrast.gain,
        low=low,
        high=high,
        method="bootstrap" if bootstrap_critical else "t",
        comparisons=comparisons,
        significant=excludes_zero and n >= inference.MIN_SEEDS,
        probability_of_improvement=float((np.sign(contrast.difference).mean() + 1) / 2),
        eval_reward_iqm=contrast.reward_iqm,
    )
