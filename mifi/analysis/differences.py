"""The settings in which studies or variants differ, and which results that keeps apart."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from mifi.analysis.inputs import UNKNOWN_SPLIT, StudyResults
from mifi.analysis.models import Difference
from mifi.spec import BASE_VARIANT, StudySpec

CAUTIONS = {
    "n_envs": "A window spans fewer updates as n_envs grows, so transfer penalty and recovery "
    "are not comparable.",
    "total_steps": "The budgets differ, so rewards and costs are not like for like.",
    "task": "The tasks differ, so rewards are not on one scale.",
    "eval_episodes": "Evaluation rewards are means over different sets of scenarios.",
    "low_fidelity": "The switch is between different simulators, so a split means something else.",
    "high_fidelity": "The HiFi simulators differ in cost, so training times are not like for like.",
}
LOGS_CAUTION = (
    "Imported logs do not state their task, n_envs or hardware, so their numbers may not be on "
    "one scale with any others."
)


def between_studies(studies: Sequence[StudyResults]) -> list[Difference]:
    used = {algorithm for study in studies for algorithm in study.algorithms}
    settings = []
    for study in studies:
        splits = [split for split in study.splits if split != UNKNOWN_SPLIT]
        own: dict[str, Any] = (
            _settings(study.spec, used) if study.spec else {"lofi_percent": splits}
        )
        own |= {"algorithms": study.algorithms, "variants": study.variants}
        if study.spec:
            own.update(_flatten(study.spec.variants, "variants."))
        settings.append(own)
    found = _differences(settings)
    if any(study.spec is None for study in studies):
        kinds = [study.spec.kind if study.spec else "imported" for study in studies]
        found.insert(0, Difference(field="kind", values=kinds, caution=LOGS_CAUTION))
    return found


def from_base(spec: StudySpec, variant: str, algorithm: str) -> list[Difference]:
    """What a variant changes for one of its algorithms. Base's value comes first."""
    pair = (_settings(spec.variant(name), [algorithm]) for name in (BASE_VARIANT, variant))
    return _differences([settings | {"algorithms": algorithm} for settings in pair])


def variant_cautions(study: StudyResults) -> list[str]:
    """What keeps the results of a study's variants from being compared with its first one's."""
    if len(study.variants) < 2:
        return []
    if study.spec is None:
        return [LOGS_CAUTION]
    first, *others = study.variants
    specs = {name: study.spec.variant(name) for name in study.variants}
    cautions = []
    for field, caution in CAUTIONS.items():
        attribute = "budget_steps" if field == "total_steps" else field
        usual = getattr(specs[first], attribute)
        if names := [name for name in others if getattr(specs[name], attribute) != usual]:
            cautions.append(f"{field} differs between {first} and {', '.join(names)}. {caution}")
    return cautions


def _settings(spec: StudySpec, algorithms: Collection[str]) -> dict[str, Any]:
    values = spec.model_dump(mode="json", exclude={"name", "variants"})
    values |= {"total_steps": spec.budget_steps, "seeds": sorted(spec.seeds)}
    chosen = values["hyperparameters"].items()
    values["hyperparameters"] = {name: own for name, own in chosen if name in algorithms}
    return dict(_flatten(values))


def _differences(settings: Sequence[Mapping[str, Any]]) -> list[Difference]:
    """Those that call for caution first. A setting counts only where it is stated."""
    found = []
    for field in dict.fromkeys(field for own in settings for field in own):
        stated = [own[field] for own in settings if field in own]
        if any(value != stated[0] for value in stated):
            values = [_text(own.get(field, "–")) for own in settings]
            caution = CAUTIONS.get(field.partition(".")[0])
            found.append(Difference(field=field, values=values, caution=caution))
    return sorted(found, key=lambda difference: difference.caution is None)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
