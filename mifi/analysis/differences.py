"""The settings in which studies or variants differ, and which results that keeps apart."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mifi.analysis.inputs import UNKNOWN_SPLIT, StudyResults, algorithm_order
from mifi.analysis.models import Difference
from mifi.analysis.wording import listed
from mifi.core.scenario_sets import ScenarioSet
from mifi.core.simulator import Simulator
from mifi.spec import BASE_VARIANT, StudySpec

ABSENT = "–"
CAUTIONS = {
    "n_envs": "A window spans fewer updates as n_envs grows, so transfer penalty and recovery "
    "are not comparable.",
    "total_steps": "The budgets differ, so rewards and costs are not like for like.",
    "init_from": "The runs start from different weights, so their rewards and their own steps and "
    "times are not like for like.",
    "task": "The tasks differ, so rewards may not be on one scale.",
    "eval_episodes": "Evaluation rewards are means over different sets of episodes.",
    "eval_scenarios": "The policies were evaluated on different scenarios, so their rewards and "
    "scores are not comparable.",
    "train_scenarios": "The runs trained on different scenarios, so their learning curves and "
    "transfer penalties are not comparable.",
    "final_policy": "One study’s results are its runs’ best policies, and another’s their last.",
    "low_fidelity": "The switch is between different simulators, so a split means something else.",
    "high_fidelity": "The HiFi simulators differ in cost, so training times are not like for like. "
    "Nor are rewards, where the HiFi also evaluates.",
}
LOGS_CAUTION = (
    "Imported logs do not state their task, n_envs or hardware, so their numbers may not be on "
    "one scale with any others."
)
MODELS_CAUTION = (
    "A model that was trained elsewhere is one policy, and no mean over seeds. The lab does not "
    "know in which simulators, or on which scenarios, it trained."
)
_OF_EVALUATION = ("task", "eval_episodes", "eval_scenarios")
_SET_FIELDS = ("eval_scenarios", "train_scenarios")


@dataclass(frozen=True, eq=False)
class _ByContent:
    """A scenario set, which is the same under any name."""

    given: ScenarioSet | None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByContent) and self._digest == other._digest

    def __str__(self) -> str:
        return str(self.given or "drawn by the task")

    @property
    def _digest(self) -> str | None:
        return self.given.digest if self.given else None


def between_studies(studies: Sequence[StudyResults]) -> list[Difference]:
    """Resolved specs are compared, so it does not matter how a setting came by its value."""
    used = {algorithm for study in studies for algorithm in study.algorithms}
    judges = {study.spec.evaluated_in for study in studies if study.spec}
    settings = []
    for study in studies:
        splits = [split for split in study.splits if split != UNKNOWN_SPLIT]
        own: dict[str, Any] = (
            _settings(study.spec, used) if study.spec else {"lofi_percent": splits}
        )
        if study.spec and study.trained_elsewhere:
            judge = ["high_fidelity"] * (len(judges) > 1 or not study.spec.description.evaluated_in)
            own = {field: own[field] for field in (*_OF_EVALUATION, *judge)}
        settings.append(own | {"algorithms": study.algorithms, "variants": study.variants})
    found = of_base = _differences(settings)
    specs = [study.spec for study in studies]
    for name in dict.fromkeys(name for spec in specs if spec for name in spec.variants):
        found = found + _of_variant(name, specs, of_base)
    found.sort(key=lambda difference: difference.caution is None)
    kinds = list(map(_kind, studies))
    cautions = {"imported": LOGS_CAUTION, "evaluation": MODELS_CAUTION}
    if caution := " ".join(text for kind, text in cautions.items() if kind in kinds):
        found.insert(0, Difference(field="kind", values=kinds, caution=caution))
    return found


def _kind(study: StudyResults) -> str:
    if study.spec is None:
        return "imported"
    return "evaluation" if study.trained_elsewhere else study.spec.kind


def _of_variant(
    name: str, specs: Sequence[StudySpec | None], of_base: Sequence[Difference]
) -> list[Difference]:
    """How the variants of one name differ, where that is not just as their studies do."""
    resolved = [spec.variant(name) if spec and name in spec.variants else None for spec in specs]
    used = {algorithm for spec in resolved if spec for algorithm in spec.algorithms}
    inherited = {difference.field: difference.values for difference in of_base}
    return [
        difference.model_copy(update={"field": f"variants.{name}.{difference.field}"})
        for difference in _differences([_settings(s, used) if s else {} for s in resolved])
        if not all(
            own in (ABSENT, usual)
            for own, usual in zip(
                difference.values, inherited.get(difference.field, [None] * len(specs)), strict=True
            )
        )
    ]


def redefining_settings(spec: StudySpec, variant: str, measure: str) -> list[str]:
    """Those that give the measure another meaning in the variant. Most measures are rewards."""
    base, own = spec.variant(BASE_VARIANT), spec.variant(variant)
    of_metrics = {metric.name: metric.defined_by for metric in base.description.metrics}
    defining = of_metrics.get(measure, base.description.reward_defined_by)
    unlike = () if base.task == own.task else (base.task, own.task)
    changed = [
        f"task.{path}"
        for path, _ in _unequal([task.model_dump() for task in unlike])
        if defining is None or path.partition(".")[0] in ("name", *defining)
    ]
    return changed + ["high_fidelity"] * (base.evaluated_in != own.evaluated_in)


def from_base(spec: StudySpec, variant: str, algorithm: str) -> list[Difference]:
    """What a variant changes for one of its algorithms. Base's value comes first."""
    pair = (_settings(spec.variant(name), [algorithm]) for name in (BASE_VARIANT, variant))
    return _differences([settings | {"algorithms": algorithm} for settings in pair])


def variant_cautions(study: StudyResults) -> list[str]:
    """What a reader must know of the way its variants trained, before comparing their results."""
    return head_start_cautions(study) + _unlike_cautions(study)


def head_start_cautions(study: StudyResults) -> list[str]:
    """Say which runs started from trained weights, and where the steps of those count."""
    by_variant = {name: start for name in study.variants if (start := study.head_starts.get(name))}
    cautions = []
    for start in dict.fromkeys(by_variant.values()):
        names = [name for name, own in by_variant.items() if own == start]
        who = "Every run" if names == study.variants else f"Every run of {listed(names)}"
        ranked = ", but the ranking against pure HiFi counts the HiFi ones" * bool(start.hifi_steps)
        cautions.append(
            f"{who} started from the weights of run {start.run_id} ({start.name}), which took "
            f"{start.cost}. A run's own steps and times do not include those{ranked}."
        )
    return cautions


def _unlike_cautions(study: StudyResults) -> list[str]:
    """What keeps the results of a study's variants from being compared with its first one's."""
    if len(study.variants) < 2:
        return []
    if study.spec is None:
        return [LOGS_CAUTION]
    first, *others = study.variants
    specs = {name: study.spec.variant(name) for name in study.variants}
    cautions = []
    for field, caution in CAUTIONS.items():
        usual = _cautioned_value(specs[first], field)
        if names := [name for name in others if _cautioned_value(specs[name], field) != usual]:
            cautions.append(f"{field} differs between {first} and {', '.join(names)}. {caution}")
    return cautions


def _cautioned_value(spec: StudySpec, field: str) -> object:
    if field == "low_fidelity":
        return _plain_lofi(spec.rungs)
    if field == "task":
        return spec.task.model_dump(exclude={"metrics"})
    return getattr(spec, "budget_steps" if field == "total_steps" else field)


def _plain_lofi(rungs: Sequence[Simulator]) -> Simulator:
    """Ranges and further rungs are methods of using one LoFi, which a study is there to compare."""
    return rungs[0].with_values({})


def _settings(spec: StudySpec, algorithms: Collection[str]) -> dict[str, Any]:
    values = spec.model_dump(mode="json", exclude={"name", "variants"})
    values |= {"total_steps": spec.budget_steps, "seeds": sorted(spec.seeds)}
    values |= {field: _ByContent(getattr(spec, field)) for field in _SET_FIELDS}
    # Each as a whole, since a parameter that only one of two simulators states is a difference too.
    values |= {"low_fidelity": list(spec.rungs), "high_fidelity": spec.high_fidelity}
    values["algorithms"] = sorted(spec.algorithms, key=algorithm_order)
    chosen = values["hyperparameters"].items()
    values["hyperparameters"] = {name: own for name, own in chosen if name in algorithms}
    return values


def _differences(settings: Sequence[Mapping[str, Any]]) -> list[Difference]:
    """Those that call for caution first."""
    lofis = {_plain_lofi(own["low_fidelity"]) for own in settings if "low_fidelity" in own}
    cautions = CAUTIONS | ({} if len(lofis) > 1 else {"low_fidelity": None})
    cautions |= {"task.metrics": None}  # what is measured besides does not change a reward
    found = [
        Difference(field=path, values=values, caution=caution)
        for path, values in _unequal(settings)
        for caution in [cautions.get(path, cautions.get(path.partition(".")[0]))]
    ]
    return sorted(found, key=lambda difference: difference.caution is None)


def _unequal(
    settings: Sequence[Mapping[str, Any]], prefix: str = ""
) -> Iterator[tuple[str, list[str]]]:
    """Each path, with its values as text. A setting counts only where it is stated."""
    for field in dict.fromkeys(field for own in settings for field in own):
        stated = [own[field] for own in settings if field in own]
        is_whole = field == "features_extractor_kwargs"  # whose defaults no spec states
        if all(isinstance(value, Mapping) for value in stated) and not is_whole:
            yield from _unequal([own.get(field, {}) for own in settings], f"{prefix}{field}.")
        elif any(value != stated[0] for value in stated):
            yield prefix + field, [_text(own.get(field, ABSENT)) for own in settings]


def _text(value: object) -> str:
    if isinstance(value, Mapping) and not value:
        return ABSENT
    if isinstance(value, Mapping) and "name" in value:
        details = [
            f"{field} {_text(own)}"
            for field, own in value.items()
            if field != "name" and own not in (None, "", {})
        ]
        return str(value["name"]) + f" ({', '.join(details)})" * bool(details)
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
