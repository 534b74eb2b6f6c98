"""Gains over pure HiFi, with intervals that are paired by seed and simultaneous."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mifi.analysis import inference
from mifi.analysis.inputs import CellKey, Floats, Series, StudyResults, known
from mifi.analysis.models import Gain
from mifi.analysis.summary import by_seed, interquartile_mean


@dataclass(frozen=True)
class _Contrast:
    """A split against pure HiFi, over the seeds that have both results."""

    series: Series
    lofi_percent: float
    difference: Floats
    reference: Floats
    """Pure HiFi's reward, signed so that its mean is positive."""
    gain: float
    reward_iqm: float
    beats_baseline: bool | None
    residuals: Floats
    """Difference minus gain × reference for all the study's seeds, NaN for an unpaired one."""
    varies: bool


def gains(study: StudyResults) -> list[Gain]:
    """The intervals of each algorithm and variant hold together over its splits."""
    contrasts = _contrasts(study)
    return [
        gain
        for series in study.series
        for comparisons in [sum(map(bool, study.splits_of(series)))]
        for gain in _family([c for c in contrasts if c.series == series], comparisons)
    ]


def study_wide_gains(study: StudyResults) -> list[Gain]:
    """The intervals hold together over all algorithms, variants and splits."""
    mixed = [key for key in study.by_cell if key.lofi_percent and study.pure_hifi_of(key.series)]
    return _family(_contrasts(study), len(mixed))


def _contrasts(study: StudyResults) -> list[_Contrast]:
    splits = study.splits
    if splits[:1] != [0]:
        return []
    grid = by_seed(study, "eval_reward")
    contrasts = []
    for series, (pure, *mixed) in zip(study.series, grid, strict=True):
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
                    series,
                    percent,
                    difference[paired],
                    reference[paired],
                    gain,
                    interquartile_mean(known(rewards.tolist())),
                    study.beats_baseline.get(CellKey(series.algorithm, percent, series.variant)),
                    residuals,
                    varies,
                )
            )
    return contrasts


def _family(contrasts: Sequence[_Contrast], comparisons: int) -> list[Gain]:
    critical = inference.family_critical([c.residuals for c in contrasts if c.varies])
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
        algorithm=contrast.series.algorithm,
        variant=contrast.series.variant,
        lofi_percent=contrast.lofi_percent,
        n=n,
        gain=contrast.gain,
        low=low,
        high=high,
        method="bootstrap" if bootstrap_critical else "t",
        comparisons=comparisons,
        significant=excludes_zero and n >= inference.MIN_SEEDS,
        beats_baseline=contrast.beats_baseline,
        probability_of_improvement=float((np.sign(contrast.difference).mean() + 1) / 2),
        eval_reward_iqm=contrast.reward_iqm,
    )
