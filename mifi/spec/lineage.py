"""Which runs have the same history, and for how long. Those are trained as one meanwhile."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mifi.spec.adaptive import watching
from mifi.spec.calibration import calibrates
from mifi.spec.stages import stages

if TYPE_CHECKING:
    from mifi.spec.study import RunSpec, StudySpec


class Lineage(NamedTuple):
    """The keys by which runs that are alike share their training."""

    trunk: tuple[str | float, ...]
    """Equal for runs that are alike for as long as both are wholly in low fidelity."""
    trunk_rounds: int
    branch: tuple[str | float, ...]
    """Equal for runs that are the very same training, as all schedules are at 0% LoFi."""


def lineage(study: StudySpec, run: RunSpec) -> Lineage:
    """Work out which part of its training a run can share with others, and until which round."""
    spec = study.variant(run.variant)
    lofi_rounds, handover = spec.lofi_rounds(run.lofi_percent), spec.handover(run.lofi_percent)
    fitted_to = spec.high_fidelity.label, spec.calibration_episodes
    trunk = (
        run.algorithm,
        study.learner_owner(run.algorithm, run.variant),
        run.seed,
        spec.simulators[0].label if lofi_rounds else "",
        *(fitted_to if calibrates(spec, run.lofi_percent) else ("", 0)),
    )
    phases = spec.phases(run)
    branch = (
        lofi_rounds,
        spec.schedule if handover else "",
        spec.high_fidelity.label if lofi_rounds < spec.rounds else "",
        spec.flush_round(run) is not None,
        spec.restart_round(run) is not None,
        spec.favoured_share(run),
        repr(
            [(s.label, rounds) for s, rounds in zip(spec.simulators, phases, strict=True) if rounds]
        ),
        repr(watching(spec, run.lofi_percent)) if spec.adapts(run.lofi_percent) else "",
    )
    return Lineage(trunk, phases[0] if spec.switches else handover.start, trunk + branch)


def learner_owners(variants: Mapping[str, StudySpec]) -> dict[tuple[str, str], str]:
    """By algorithm and variant, the first variant whose runs can train in lockstep with its own."""
    first: dict[object, str] = {}
    owners = {}
    for name, spec in variants.items():
        task = (spec.task.model_dump_json(), spec.description)
        shared = (task, spec.rounds, spec.n_envs, spec.precision, spec.init_from, *stages(spec))
        for algorithm in spec.algorithms:
            settings = spec.hyperparameters.of(algorithm).model_dump_json()
            learner = (algorithm, settings, spec.engine_of(algorithm), shared)
            owners[algorithm, name] = first.setdefault(learner, name)
    return owners


def pure_hifi_owners(study: StudySpec) -> dict[tuple[str, str], str | None]:
    """Find each algorithm and variant's pure HiFi: its own, or else the first that trains alike.

    None where the study has none such.
    """
    one_seed = [run for run in study.runs() if run.seed == study.seeds[0]]
    pure = [run for run in one_seed if run.lofi_percent == 0]
    first = {lineage(study, run).branch: run.variant for run in reversed(pure)}
    return {
        (run.algorithm, run.variant): (
            run.variant if run in pure else first.get(lineage(study, run).branch)
        )
        for run in dict.fromkeys(replace(run, lofi_percent=0) for run in one_seed)
    }


def trained_steps(study: StudySpec, runs: Sequence[RunSpec]) -> dict[str, int]:
    """Count each simulator's steps when `runs` train together. A shared history counts once."""
    steps: Counter[str] = Counter()
    trunks: dict[object, int] = defaultdict(int)
    branches = set()
    for run in runs:
        spec = study.variant(run.variant)
        trunk, trunk_rounds, branch = lineage(study, run)
        if spec.engine_of(run.algorithm) == "sb3":  # which trains each run alone
            trunks[trunk] = 0
        elif branch in branches:
            continue
        branches.add(branch)
        for simulator, rounds in zip(spec.simulators, spec.phases(run), strict=True):
            steps[simulator.label] += rounds * spec.round_steps
        steps[spec.simulators[0].label] -= min(trunks[trunk], trunk_rounds) * spec.round_steps
        trunks[trunk] = max(trunks[trunk], trunk_rounds)
    return dict(+steps)


def rounds_trained(study: StudySpec, rounds_done: Mapping[RunSpec, int]) -> int:
    """Rounds simulated so far for these runs of a cohort."""
    stretches: dict[object, int] = defaultdict(int)
    for run, rounds in rounds_done.items():
        trunk, trunk_rounds, branch = lineage(study, run)
        stretches[trunk] = max(stretches[trunk], min(rounds, trunk_rounds))
        stretches[branch] = max(stretches[branch], rounds - trunk_rounds)
    return sum(stretches.values())
