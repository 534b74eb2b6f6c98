"""The methods of a study with cells, in sentences. Counts come from its runs, not from its plan."""

import json
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from mifi.analysis.differences import from_base, variant_cautions
from mifi.analysis.gains import gains
from mifi.analysis.inference import ALPHA
from mifi.analysis.inputs import UNKNOWN_SPLIT, RunResult, StudyResults
from mifi.analysis.remarks import notes, pairing_remark, window_remark
from mifi.analysis.wording import count, listed, series_name
from mifi.core.task import BaseTask
from mifi.spec import BASE_VARIANT, StudySpec
from mifi.spec.adaptive import WATCHING, watched_episodes
from mifi.spec.validation import validation_episodes

_SCHEDULES = {
    "switch": "A run spent its LoFi share first, and then switched once to HiFi.",
    "interleave": "Each episode's simulator was drawn at random, with a chance of LoFi that fell "
    "over a hand-over around the split.",
    "blend": "A run's environments moved from LoFi to HiFi one by one, around the split.",
    "adaptive": "A run left a LoFi simulator after {patience} in a row there without a gain of "
    "more than {spec.min_gain:g}, or at the end of its share at the latest.",
    "on_conflict": "During a run's LoFi share, aircraft were handed to HiFi while they were within "
    "{spec.conflict_distance_nm:g} NM of each other, or would be in "
    "{spec.conflict_look_ahead_seconds:g} s.",
}


def curriculum_methods(study: StudyResults) -> Iterator[str]:
    """Of a study that the lab trained."""
    assert study.spec
    spec, mixes = study.spec.variant(BASE_VARIANT), not study.is_hifi_alone
    shares = f", with {_splits(study)} of the steps in low fidelity (LoFi)" * mixes
    yield (
        f"We trained {listed(study.algorithms)} on {task_words(spec.task)}{shares}, from "
        f"{seed_words(spec.seeds)}: {count(len(study.runs), 'run')} in all."
    )
    lofi = ", then ".join(rung.label for rung in spec.rungs)
    yield f"LoFi was {lofi}, and high fidelity (HiFi)" if mixes else "High fidelity (HiFi)"
    yield f"was {spec.high_fidelity.label}."
    yield from _training(study, spec)
    yield from _variants(study)
    yield from _evaluation(study, spec)
    if any(gain.low is not None for gain in gains(study)):
        yield (
            f"Gains over pure HiFi are paired by seed, with {1 - ALPHA:.0%} intervals that hold at "
            "once over an algorithm's splits."
        )
    yield from _cautions(study)


def logged_methods(study: StudyResults, formats: Sequence[str]) -> Iterator[str]:
    """Of a study that was read from logs of these formats."""
    algorithms = listed([series_name(name, BASE_VARIANT) for name in study.algorithms])
    episodes = span([run.episodes for run in study.runs])
    yield (
        f"We read {count(len(study.runs), 'run')} ({algorithms}) from {listed(formats)} logs, "
        f"with {episodes} training episodes each."
    )
    if known := sum(run.key.lofi_percent != UNKNOWN_SPLIT for run in study.runs):
        who = "They" if known == len(study.runs) else f"The {count(known, 'run')} of known split"
        yield f"{who} spent {_splits(study)} of training in low fidelity (LoFi)."
    yield "They were trained elsewhere, and we did not evaluate their policies."
    yield "Results are means and standard deviations across runs."
    yield from _cautions(study)


def task_words(task: BaseTask) -> str:
    """Its name, with the settings that are not its defaults."""
    changed = settings_words(task.model_dump(mode="json", exclude_defaults=True, exclude={"name"}))
    return f"the {task.name} task" + f" ({changed})" * bool(changed)


def seed_words(seeds: Sequence[int]) -> str:
    """Such as `5 seeds (42 to 46)`."""
    is_range = len(seeds) > 2 and sorted(seeds) == list(range(min(seeds), max(seeds) + 1))
    named = f"{min(seeds)} to {max(seeds)}" if is_range else listed(list(map(str, seeds)))
    return f"{count(len(seeds), 'seed')} ({named})"


def spread_words(seeds: Sequence[int]) -> str:
    """One seed has no deviation."""
    if len(seeds) == 1:
        return "Each result is that of one seed."
    return "Results are means and sample standard deviations across seeds."


def by_path(values: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested settings under names such as `policy_kwargs.net_arch`."""
    flat: dict[str, object] = {}
    for name, value in values.items():
        path = prefix + name
        flat |= by_path(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return flat


def settings_words(values: Mapping[str, object]) -> str:
    """Such as `gamma 0.99, policy_kwargs.net_arch [64, 64]`, as a spec names and writes them."""
    return ", ".join(f"{path} {value_words(value)}" for path, value in by_path(values).items())


def value_words(value: object) -> str:
    """As a spec has it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def evaluation_words(spec: StudySpec, study: StudyResults) -> str:
    """Where and on what its policies were judged."""
    episodes = count(spec.eval_episodes, "episode")
    of_set = f" of the scenario set {spec.eval_scenarios.name}" if spec.eval_scenarios else ""
    labels = [baseline.label for baseline in study.baselines_of(BASE_VARIANT).values()]
    baselines = f", as were the baselines ({listed(labels)})" if labels else ""
    of_task = " for each task" * any(own.task != spec.task for own in _variant_specs(study))
    return f"in {study.evaluated_in} on the same {episodes}{of_set}{of_task}{baselines}"


def span(values: Sequence[float]) -> str:
    """One number, or the least and the most."""
    return " to ".join(dict.fromkeys(f"{value:,.0f}" for value in (min(values), max(values))))


def _splits(study: StudyResults) -> str:
    return listed([f"{split:g}%" for split in study.splits if split != UNKNOWN_SPLIT], "or")


def _variant_specs(study: StudyResults) -> list[StudySpec]:
    return list(map(study.spec.variant, study.spec.variant_names)) if study.spec else []


def _training(study: StudyResults, spec: StudySpec) -> Iterator[str]:
    begun = [run for run in study.runs if run.course.record.steps]
    sizes = [own.n_envs for own in _variant_specs(study)]
    environments = f"{span(sizes)} environment" + "s" * (max(sizes) > 1)
    budget = span([own.budget_steps for own in _variant_specs(study)])
    if begun:
        steps = span([run.course.record.steps for run in begun])
        of_budget = f" of a budget of {budget}" * (steps != budget)
        yield f"Runs took {steps} steps{of_budget}, in {environments} each."
        if waiting := len(study.runs) - len(begun):
            yield f"That leaves out {count(waiting, 'run')} that had not begun."
    else:
        yield f"No run has begun its {budget} steps."
    if spec.extended_at:
        ends = listed([f"{steps:,}" for steps in spec.extended_at])
        yield f"Training had ended at {ends} steps, and was taken up again from the saved models."
        if any(map(spec.is_off_policy, spec.algorithms)):
            yield "Replay buffers then began empty."
    if spec.train_scenarios:
        yield f"They trained on the scenario set {spec.train_scenarios.name}."
    yield from _schedule(spec)
    yield from _overrun(begun)
    yield from _extra_steps(begun)
    for algorithm in spec.algorithms:
        chosen = spec.hyperparameters.of(algorithm).model_dump(mode="json", exclude_none=True)
        settings = settings_words(chosen) or "its defaults"
        engine = {"sb3": "Stable-Baselines3", "cohort": "MiFi Lab's cohort engine"}
        yield f"{algorithm} ran in {engine[spec.engine_of(algorithm)]}, with {settings}."


def _schedule(spec: StudySpec) -> Iterator[str]:
    """Only what applies to some run: one at 0% or 100% has no switch."""
    if len(spec.rungs) > 1 and any(spec.lofi_percent):
        shares = listed([f"{share:g}%" for share in spec.rung_percent] or ["equal parts"])
        steps = "LoFi steps" + " before any extension" * bool(spec.extended_at)
        took = "were allowed" if spec.schedule == "adaptive" else "took"
        yield f"The LoFi simulators {took} {shares} of a run's {steps}, in their order."
    mixes = any(0 < spec.lofi_rounds(split) < spec.rounds for split in spec.lofi_percent)
    if mixes or (spec.schedule == "on_conflict" and any(spec.lofi_percent)):
        patience = count(spec.patience, "validation")
        yield _SCHEDULES[spec.schedule].format(spec=spec, patience=patience)
    if adapted := list(filter(spec.adapts, spec.lofi_percent)):
        episodes = span([watched_episodes(spec, split) for split in adapted])
        yield f"The number of episodes in each validation that it watched was {episodes}."
    if spec.schedule == "on_conflict" and any(spec.lofi_percent):
        if spec.description.agents == 1:
            yield "Only the pairs that included the agent's own aircraft counted."
        if mixes:
            yield "After its LoFi share, a run flew in HiFi alone."
    runs = spec.runs()
    if any(spec.switch_of(run) and spec.is_off_policy(run.algorithm) for run in runs):
        yield f"Replay buffers were {'kept' if spec.keep_buffer else 'emptied'} at the switch."
    if share := max(map(spec.favoured_share, runs), default=0):
        yield f"At least {100 * share:g}% of a replay batch came from HiFi, once there was any."
    if any(map(spec.restart_round, runs)):
        yield "A falling learning rate began again at the switch."


def _overrun(runs: Sequence[RunResult]) -> Iterator[str]:
    """Where episodes differ in length, a split is only the least that a switch leaves to LoFi."""
    added = [
        sum(use.steps for use in course.record.usage[:-1]) - course.plan.lofi_steps
        for course in (run.course for run in runs)
        if course.plan and not course.plan.handover
    ]
    if (most := max(added, default=0)) > 0:
        yield (
            "Episodes that were under way at the switch ended in LoFi, so a run took up to "
            f"{count(most, 'more step')} in LoFi than its share."
        )


def _extra_steps(runs: Sequence[RunResult]) -> Iterator[str]:
    spent: dict[str, list[int]] = {}
    for use in (use for run in runs for use in run.course.record.usage):
        for purpose, steps in use.extra_steps.items():
            spent.setdefault(purpose, []).append(steps)
    for purpose, own in spent.items():
        what = "the validations that the schedule watched" if purpose == WATCHING else purpose
        yield (
            f"In {count(len(own), 'run')}, {what} took {fmean(own):,.0f} further HiFi steps on "
            "average, which are counted with the others."
        )


def _variants(study: StudyResults) -> Iterator[str]:
    assert study.spec
    base = study.spec.variant(BASE_VARIANT)
    described, of_base = [], set(_schedule(base))
    names_by_sentence: dict[str, list[str]] = {}
    for name in study.spec.variants:
        own = study.spec.variant(name)
        changes = {
            f"{change.field} {change.values[1]}": None
            for algorithm in own.algorithms
            for change in from_base(study.spec, name, algorithm)
        }
        only = [f"only {listed(own.algorithms)}"] * (len(own.algorithms) < len(base.algorithms))
        described.append(f"{name} ({', '.join([*only, *changes]) or 'no change'})")
        for sentence in _schedule(own):
            if sentence not in of_base:
                names_by_sentence.setdefault(sentence, []).append(name)
    if described:
        yield f"Those are the base's settings. The variants changed them: {'; '.join(described)}."
    for sentence, names in names_by_sentence.items():
        yield f"In {listed(names)}, {sentence[0].lower()}{sentence[1:]}"


def _evaluation(study: StudyResults, spec: StudySpec) -> Iterator[str]:
    assert study.spec
    if study.is_validated:
        episodes = count(validation_episodes(study.spec), "episode")
        every = "after each tenth of the budget"
        if spec.eval_every:  # at the end of a round
            every = f"about every {max(spec.eval_every, spec.round_steps):,} steps and at the end"
        elif spec.extended_at:
            every = "after each tenth of the first budget and of each extension"
        yield f"Policies were validated in HiFi {every}, on {episodes}."
    if evaluated := sum(run.eval_reward is not None for run in study.runs):
        which = "every run" if evaluated == len(study.runs) else count(evaluated, "run")
        yield (
            f"The {spec.final_policy} policy of {which} was evaluated deterministically "
            f"{evaluation_words(spec, study)}."
        )
        yield spread_words(spec.seeds)
        yield "Modelled training times are those of a run alone, from timings of a step."


def _cautions(study: StudyResults) -> Iterator[str]:
    if windows := window_remark(study):
        yield "A transfer penalty is the step in training reward between the windows on either side"
        yield f"of the switch. {windows} {pairing_remark(study)}"
    yield from notes(study)
    yield from variant_cautions(study)
