"""The next trial of a search, from Optuna.

The store holds the trials, so each suggestion comes from a fresh Optuna study that is told them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mifi.studies.search.space import Dimension, Range, split_tag
from mifi.studies.search.spec import SearchSpec, Values

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_SIGNIFICANT_DIGITS = 4
"""Few enough to print in a paper, so that the printed value is the one that trained."""


@dataclass(frozen=True)
class Tried:
    """An earlier trial, as the sampler is told of it."""

    values: Values
    ended: bool
    score: float | None
    """A trial that ended without a score has failed, and the sampler steers away from it."""


def suggest(spec: SearchSpec, number: int, earlier: Sequence[Tried]) -> dict[str, Any]:
    """Ask Optuna for the values of trial `number`, given the earlier trials."""
    import optuna
    from optuna.trial import TrialState, create_trial

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = int(np.random.SeedSequence([spec.sampler_seed, number]).generate_state(1)[0])
    # The liar keeps workers that ask at about the same time from trying the same place.
    tpe = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
    sampler = tpe if spec.sampler == "tpe" else optuna.samplers.RandomSampler(seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {path: _distribution(dimension) for path, dimension in spec.space.items()}
    for tried in earlier:
        unscored = TrialState.PRUNED if tried.ended else TrialState.RUNNING
        trial = create_trial(
            state=unscored if tried.score is None else TrialState.COMPLETE,
            value=tried.score,
            params={path: _encode(spec.space[path], v) for path, v in tried.values.items()},
            distributions=distributions,
        )
        study.add_trial(trial)
    drawn = study.ask(distributions).params
    return {path: _decode(dimension, drawn[path]) for path, dimension in spec.space.items()}


def _distribution(dimension: Dimension) -> "BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if not isinstance(dimension, Range):
        return CategoricalDistribution(range(len(dimension)))
    if isinstance(dimension.low, int) and isinstance(dimension.high, int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return FloatDistribution(*dimension.bounds, log=dimension.log)


def _encode(dimension: Dimension, value: Any) -> Any:
    if not isinstance(dimension, Range):
        return dimension.index(value)
    return split_tag(value)[1] if dimension.tag else value


def _decode(dimension: Dimension, drawn: Any) -> Any:
    if not isinstance(dimension, Range):
        return dimension[drawn]
    if isinstance(drawn, int):
        return drawn
    low, high = dimension.bounds
    value = min(max(float(f"{drawn:.{_SIGNIFICANT_DIGITS}g}"), low), high)
    return f"{dimension.tag}{value}" if dimension.tag else value
