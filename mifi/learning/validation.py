"""A policy's deterministic score in high fidelity, taken between two rounds of its training."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from mifi.core.metrics import measured_means
from mifi.core.simulator import Simulator
from mifi.core.spaces import Singles, Spaces
from mifi.core.streams import Stream
from mifi.learning.interface import Best, Validation
from mifi.learning.policy import load_policy
from mifi.learning.sb3.models import export_policy, export_run
from mifi.spec import RunSpec, StudySpec
from mifi.spec.validation import VALIDATION_SEED, validation_episodes


class _NoActionError(Exception):
    """A policy's output has overflowed. Training finds such a run, and fails it alone."""


class Validator:
    """Validates a job's runs, and keeps the `best` policy of each if the study asks for that."""

    def __init__(self, study: StudySpec, best: dict[int, Best]) -> None:
        self._study, self._episodes = study, validation_episodes(study)
        self.best = best

    def validate(
        self,
        runs: Mapping[int, RunSpec],
        build_model: Callable[[], BaseAlgorithm],
        spaces: Spaces,
        step: int,
    ) -> dict[int, Validation]:
        """`runs` are one member. Its policy is played once in each of their HiFi simulators."""
        began, first = perf_counter(), next(iter(runs.values()))
        spec = self._study.variant(first.variant)
        judges = {i: self._study.variant(run.variant).high_fidelity for i, run in runs.items()}
        with _global_generators_kept(), np.errstate(all="ignore"):
            model = build_model()
            weights = export_policy(model, spec, spaces)
            try:
                played = {
                    each: self._play(weights, spec, each, spaces) for each in {*judges.values()}
                }
            except _NoActionError:
                return {}
            results = {run_id: played[judge] for run_id, judge in judges.items()}
            if improved := [i for i, result in results.items() if self._improves(i, result)]:
                trained = export_run(model, spec, first, spaces, step)
                self.best |= {i: Best(results[i].reward, trained) for i in improved}
        share = (perf_counter() - began) / len(runs)
        return {run_id: replace(result, seconds=share) for run_id, result in results.items()}

    def _improves(self, run_id: int, result: Validation) -> bool:
        """Of equals, the later has had more training."""
        best = self.best.get(run_id)
        return self._study.final_policy == "best" and (not best or result.reward >= best.reward)

    def _play(
        self, weights: bytes, spec: StudySpec, simulator: Simulator, spaces: Spaces
    ) -> Validation:
        policy, asked = load_policy(weights, spaces), 0

        def watched(observations: Singles) -> Singles:
            nonlocal asked
            asked += len(observations)
            if np.isnan(actions := policy(observations)).any():
                raise _NoActionError
            return actions

        which = (Stream.VALIDATION, VALIDATION_SEED, range(self._episodes))
        means = measured_means(spec.task.evaluate(watched, simulator, *which))
        length = spec.description.episode_steps
        steps = self._episodes * length if length else asked // spaces.agents
        return Validation(means.pop("reward"), means, self._episodes, steps)


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """SB3 trains from them, while building a model reseeds them and a simulator may draw."""
    python, numpy = random.getstate(), np.random.get_state(legacy=False)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
