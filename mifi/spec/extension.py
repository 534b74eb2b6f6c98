"""The spec of a study that is trained on. Its switches stay where they were flown."""

from typing import Any

from mifi.core.errors import refuse, validated
from mifi.core.fields import SpecModel
from mifi.spec.limits import MAX_TOTAL_STEPS
from mifi.spec.settings import Budget
from mifi.spec.stages import steps_to_update
from mifi.spec.study import StudySpec

_MOST_DECIMALS = 10


class Extension(SpecModel):
    """What a user asks for."""

    steps: Budget
    """To add to each run."""


def read_steps(given: object) -> int:
    """From a number, or its text. Raises `SpecError`."""
    return validated(Extension, {"steps": given}).steps


def extended(spec: StudySpec, steps: int) -> StudySpec:
    """With `steps` more for each run, and each split named by its share of the new budget.

    A variant with another budget grows by the same factor, so that a split is one share in all.
    Raises `SpecError`.
    """
    factor = 1 + spec.rounds_in(steps) / spec.rounds
    variants = {name: spec.variant(name) for name in spec.variant_names}
    rounds = {name: int(own.rounds * factor + 0.5) for name, own in variants.items()}
    budgets: dict[str, dict[str, Any]] = {}
    for name, own in variants.items():
        _check_length(own, range(own.rounds, rounds[name]), spec.budget_steps)
        budgets[name] = {
            "total_steps": rounds[name] * own.round_steps,
            "extended_at": [*own.extended_at, own.budget_steps],
        }
    usual = budgets[spec.variant_names[0]]
    changes = {
        name: given | budgets[name] if budgets[name] != usual or usual.keys() & given else given
        for name, given in spec.variants.items()
    }
    flown: dict[float, list[tuple[int, int]]] = {}
    for name, own in variants.items():
        for percent in own.lofi_percent:
            flown.setdefault(percent, []).append((own.lofi_rounds(percent), rounds[name]))

    def renamed(own: StudySpec) -> dict[str, Any]:
        return {"lofi_percent": [_share(flown[p]) if p < 100 else p for p in own.lofi_percent]}

    for name, given in changes.items():
        if "lofi_percent" in given:
            changes[name] = given | renamed(variants[name])
    return spec.changed(usual | renamed(spec) | {"variants": changes})


def _check_length(spec: StudySpec, added: range, base_steps: int) -> None:
    """`spec` is a variant's, and the steps that a refusal asks for are those of base."""
    if added.stop * spec.round_steps > MAX_TOTAL_STEPS:
        raise refuse("steps", f"would take a run over the limit of {MAX_TOTAL_STEPS:,} steps")
    needed = {name: steps_to_update(spec, name, added) for name in spec.algorithms}
    slowest = max(needed, key=needed.__getitem__)
    if len(added) < (least := -(-needed[slowest] // spec.round_steps)):
        raise refuse(
            "steps",
            f"should be at least {-(-least * base_steps // spec.rounds):,}, or {slowest} would "
            "end before it has gathered the experience for its first update",
        )


def _share(flown: list[tuple[int, int]]) -> float:
    """The shortest percentage that rounds to each variant's LoFi rounds, of its new rounds."""
    low = max((lofi - 0.5) / rounds for lofi, rounds in flown)
    high = min((lofi + 0.5) / rounds for lofi, rounds in flown)
    for decimals in range(1, _MOST_DECIMALS):
        percent = round(50 * (low + high), decimals)
        if all(int(rounds * percent / 100 + 0.5) == lofi for lofi, rounds in flown):
            return percent
    raise refuse(
        "steps",
        "would give a split different LoFi shares in variants whose budgets are rounded "
        "differently; a whole multiple of the study's budget keeps them equal",
    )
