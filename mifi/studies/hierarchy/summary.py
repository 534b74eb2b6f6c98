"""A hierarchy study across its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mifi.analysis.inference import ALPHA, t_test
from mifi.analysis.models import Result, Spread
from mifi.analysis.summary import spread
from mifi.analysis.wording import count, number, p_value
from mifi.hierarchy.interface import Score, TeamEvaluation
from mifi.studies.hierarchy.metrics import MODE_NAMES, modelled_seconds
from mifi.studies.hierarchy.spec import MODES, HierarchySpec, Mode


@dataclass(frozen=True)
class TeamResult:
    """One run of a hierarchy study, with its evaluation once it has one."""

    run_id: int
    mode: Mode
    seed: int
    evaluation: TeamEvaluation | None = None


@dataclass(frozen=True)
class HierarchyResults:
    """What the analysis knows of a hierarchy study: its runs, and direct flight."""

    spec: HierarchySpec
    runs: Sequence[TeamResult]
    """All of them, evaluated or not."""
    direct: TeamEvaluation | None = None


class HierarchyCell(Result):
    """One mode at one level of noise. Spreads are across seeds, and null before any evaluation."""

    mode: Mode
    noise_offset: float | None
    """Null for no noise at all. An offset of 0 still has the N(0, 1) part."""
    run_ids: list[int]
    partial: bool
    performance: Spread | None
    violations: Spread | None
    delay: Spread | None
    unlanded: Spread | None
    hifi_calls: Spread | None
    lofi_calls: Spread | None
    clean_share: Spread | None
    measured_seconds: Spread | None = None
    """This and the next two fields are given only for the cell without noise."""
    modelled_seconds: Spread | None = None
    converged_generation: Spread | None = None
    """Over the runs that converged, which its `n` counts."""


class HierarchyAnswer(Result):
    """The hierarchy against HiFi only, without noise, over the seeds that both have finished."""

    n: int
    performance_gain: float
    """The hierarchy's performance minus that of HiFi only."""
    p: float | None
    """The p-value of a t-test paired by seed. Null with fewer than three seeds."""
    hifi_call_ratio: float | None
    """This and the next two fields divide HiFi only's figure by the hierarchy's."""
    measured_ratio: float | None
    modelled_ratio: float | None
    title: str
    sentence: str


def summarise(study: HierarchyResults) -> list[HierarchyCell]:
    """The cells without noise come first."""
    return [
        _cell(study, mode, offset)
        for offset in (None, *study.spec.noise_offsets)
        for mode in study.spec.modes
    ]


def _cell(study: HierarchyResults, mode: Mode, offset: float | None) -> HierarchyCell:
    runs = [run for run in study.runs if run.mode == mode]
    done = [run.evaluation for run in runs if run.evaluation]
    if offset is None:
        scores = [evaluation.score for evaluation in done]
        costs = {
            "measured_seconds": spread(evaluation.measured_seconds for evaluation in done),
            "modelled_seconds": spread(map(modelled_seconds, done), modelled=True),
            "converged_generation": spread(evaluation.converged_generation for evaluation in done),
        }
    else:
        at = study.spec.noise_offsets.index(offset)
        scores, costs = [evaluation.noisy[at] for evaluation in done], {}
    return HierarchyCell(
        mode=mode,
        noise_offset=offset,
        run_ids=[run.run_id for run in runs],
        partial=len(done) < len(runs),
        **{name: spread(getattr(score, name) for score in scores) for name in Score.model_fields},
        **costs,
    )


def answer(study: HierarchyResults) -> HierarchyAnswer | None:
    """None until some seed is evaluated in both modes."""
    measures = {
        (run.mode, run.seed): (
            e.score.performance,
            e.score.hifi_calls,
            e.measured_seconds,
            modelled_seconds(e),
        )
        for run in study.runs
        if (e := run.evaluation)
    }
    seeds = [seed for seed in study.spec.seeds if all((mode, seed) in measures for mode in MODES)]
    if not seeds:
        return None
    ours, theirs = (np.array([measures[mode, seed] for seed in seeds]) for mode in MODES)
    gains = ours[:, 0] - theirs[:, 0]
    p = t_test(gains, np.abs([ours[:, 0], theirs[:, 0]]).max())
    costs = zip(theirs.mean(axis=0)[1:], ours.mean(axis=0)[1:], strict=True)
    calls, measured, modelled = (high / low if low else None for high, low in costs)

    if p is None:
        title = "These seeds cannot tell the two modes apart"
    elif p >= ALPHA:
        title = "Neither mode ends clearly better"
    else:
        title = f"{MODE_NAMES['hierarchy' if gains.mean() > 0 else 'hifi_only']} ends better"
    test = "a test needs three seeds that differ" if p is None else f"paired t-test, {p_value(p)}"
    left_out = ""
    if lacking := len(study.spec.seeds) - len(seeds):
        left_out = f" Left out for lacking an evaluation in a mode: {count(lacking, 'seed')}."
    return HierarchyAnswer(
        n=len(seeds),
        performance_gain=gains.mean(),
        p=p,
        hifi_call_ratio=calls,
        measured_ratio=measured,
        modelled_ratio=modelled,
        title=title,
        sentence=f"The hierarchy's performance is {number(ours[:, 0].mean(), 0)} against "
        f"{number(theirs[:, 0].mean(), 0)} for HiFi only, over {count(len(seeds), 'seed')} "
        f"({test}).{left_out}",
    )
