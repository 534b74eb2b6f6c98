"""Several studies side by side, and what keeps their results from being compared."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mifi.analysis.answer import analyse
from mifi.analysis.inputs import StudyResults
from mifi.analysis.models import ComparedStudy, Comparison, Difference

CAUTIONS = {
    "n_envs": "A window spans fewer updates as n_envs grows, so transfer penalty and recovery "
    "are not comparable.",
    "total_steps": "The budgets differ, so rewards and costs are not like for like.",
    "task": "The tasks differ, so rewards are not on one scale.",
    "eval_episodes": "Evaluation rewards are means over different sets of scenarios.",
    "low_fidelity": "The switch is between different simulators, so a split means something else.",
    "high_fidelity": "The HiFi simulators differ in cost, so training times are not like for like.",
}


def compare_studies(studies: Sequence[StudyResults]) -> Comparison:
    return Comparison(
        studies=[ComparedStudy(id=s.id, name=s.spec.name, statistics=analyse(s)) for s in studies],
        differences=differences(studies),
    )


def differences(studies: Sequence[StudyResults]) -> list[Difference]:
    """The settings in which the studies differ, those that call for caution first."""
    used = {algorithm for study in studies for algorithm in study.algorithms}
    settings = []
    for study in studies:
        spec = study.spec.model_dump(mode="json", exclude={"name"})
        spec["total_steps"] = study.spec.budget_steps
        spec["algorithms"], spec["seeds"] = study.algorithms, sorted(study.spec.seeds)
        spec["hyperparameters"] = {a: h for a, h in spec["hyperparameters"].items() if a in used}
        settings.append(dict(_flatten(spec)))
    found = []
    for field in settings[0] if settings else ():
        values = [setting[field] for setting in settings]
        if any(value != values[0] for value in values):
            caution = CAUTIONS.get(field.partition(".")[0])
            found.append(Difference(field=field, values=list(map(_text, values)), caution=caution))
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
    return f"{value:.12g}" if isinstance(value, float) else str(value)
