"""The part of a study's check that tries a plug-in's algorithm or feature extractor."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mifi.core.errors import SpecError, refuse
from mifi.core.spaces import Singles
from mifi.learning.engines import train
from mifi.learning.interface import Directive, RoundReport, TrainingJob
from mifi.learning.memory import MemoryFiles, Recorder
from mifi.learning.policy import load_policy
from mifi.learning.probes import probe_of, real_observations
from mifi.learning.sb3.defaults import with_defaults
from mifi.learning.sb3.models import build_model
from mifi.learning.sb3.state import check_state_is_whole
from mifi.spec import ALGORITHMS, Algorithm, RunSpec, StudySpec

_ROUND_LENGTH = 8
_Path = tuple[str, ...]


def inspect_learner(spec: StudySpec, algorithm: Algorithm) -> dict[str, Any]:
    """Its hyperparameters in full, once it has trained, resumed and acted. Raises `SpecError`."""
    given = spec.hyperparameters.of(algorithm).model_dump(mode="json")
    seen = real_observations(spec)  # a plug-in's network may not cope with made-up ones
    try:
        return _tried(spec, algorithm, given, seen)
    except SpecError:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        # The class does not say which value it cannot take, so see which one it can do without.
        stated = spec.hyperparameters.of(algorithm).model_dump(mode="json", exclude_defaults=True)
        for path in _paths(stated):
            with suppress(Exception, SystemExit):
                _tried(spec, algorithm, _without(given, path), seen)
                break
        else:
            raise refuse("algorithms", f"{algorithm} fails on this task with {cause}") from error
        field = ".".join(["hyperparameters", algorithm, *path])
        raise refuse(field, f"makes {algorithm} fail with {cause}") from error


class _StopsOnce(Recorder):
    def on_round(self, reports: Sequence[RoundReport]) -> Directive:
        return Directive(checkpoint=True, stop=not self.checkpoints)

    def on_failed(self, run_id: int, reason: str) -> None:
        raise ArithmeticError("its weights or losses are not finite after its first updates")


def _tried(
    spec: StudySpec, algorithm: Algorithm, values: dict[str, Any], seen: Singles
) -> dict[str, Any]:
    spaces, run = spec.task.spaces(spec.high_fidelity), RunSpec(algorithm, 0, 0)
    with warnings.catch_warnings(action="ignore"):  # such as of a rollout shorter than a batch
        if algorithm not in ALGORITHMS:
            values = with_defaults(algorithm, values, spaces)
        brief = values | {"train_freq" if "buffer_size" in values else "n_steps": _ROUND_LENGTH}
        brief |= {"gradient_steps": 1} if "gradient_steps" in values else {}
        probe = probe_of(spec, algorithm, brief, (2, _ROUND_LENGTH, min(spec.n_envs, 2)), seen)
        check_state_is_whole(build_model(probe, run, spaces))
        job, results = TrainingJob(probe, {0: run}, MemoryFiles()), _StopsOnce()
        train(job, results)
        train(replace(job, resume=results.checkpoints[0]), results)
        load_policy(results.trained[0].weights, spaces)(seen[:, 0])
    return values


def _paths(values: Mapping[str, Any]) -> Iterator[_Path]:
    """Of its values, with those within a mapping ahead of what stands beside that."""
    for key in sorted(values, key=lambda key: not isinstance(values[key], Mapping)):
        if isinstance(values[key], Mapping):
            yield from ((key, *inner) for inner in _paths(values[key]))
        else:
            yield (key,)


def _without(values: Mapping[str, Any], path: _Path) -> dict[str, Any]:
    key, *inner = path
    if inner:
        return {**values, key: _without(values[key], tuple(inner))}
    gone = (key, "features_extractor_kwargs") if key == "features_extractor_class" else (key,)
    return {name: value for name, value in values.items() if name not in gone}
