"""From what a user gives (a preset, a mapping, `key=value` settings) to a checked spec."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from mifi.spec.errors import explain, refuse
from mifi.spec.fields import OFF_POLICY, fold_keys, lower
from mifi.spec.hyperparameters import MAX_BUFFER_SIZE
from mifi.spec.kinds import KINDS, AnySpec
from mifi.spec.presets import preset_values
from mifi.spec.study import StudySpec
from mifi.spec.text import MAX_NESTING, read_text

_LISTS = ("algorithms", "lofi_percent", "seeds", "net_arch", "modes", "noise_offsets")


def parse_spec(values: object, settings: Iterable[str] = ()) -> AnySpec:
    """Check `values`, laid over their `preset` if they name one, with `settings` on top.

    A setting is `key=value` with a dotted key and a YAML value. Raises `SpecError`.
    """
    if not isinstance(values, Mapping):
        raise refuse("", "a spec is a mapping of keys to values, such as `preset: demo`")
    merged = _merge({}, values)
    for setting in settings:
        merged = _merge(merged, _read_setting(setting))
    preset = merged.pop("preset", None)
    if preset is None:
        return _validate(merged)
    base = preset_values(preset)
    merged = _merge(base, merged)
    if _model(merged) is not _model(base):
        raise refuse("kind", f"is not that of the preset {preset}; leave one of the two out")
    spec = _validate(merged)
    if not isinstance(spec, StudySpec):
        return spec
    # A third of the budget, as in the paper, so that LoFi experience ages out alike.
    buffer = {"buffer_size": min(max(spec.budget_steps // 3, 1), MAX_BUFFER_SIZE)}
    return _validate(_merge({"hyperparameters": dict.fromkeys(OFF_POLICY, buffer)}, merged))


def _model(values: dict[str, Any]) -> type[AnySpec]:
    kind = lower(values.get("kind", "curriculum"))
    if not isinstance(kind, str) or kind not in KINDS:
        raise refuse("kind", f"should be {' or '.join(KINDS)} (got {kind!r:.60})")
    return KINDS[kind]


def _validate(values: dict[str, Any]) -> AnySpec:
    model = _model(values)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise explain(error, model) from None


def _merge(base: Mapping[str, Any], over: Mapping[Any, Any], depth: int = 1) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise refuse("", f"the spec is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        folded = fold_keys(over)
    except ValueError as error:
        raise refuse("", str(error)) from None
    merged = dict(base)
    for key, value in folded.items():
        below = merged.get(key)
        if isinstance(value, Mapping):
            merged[key] = _merge(below if isinstance(below, Mapping) else {}, value, depth + 1)
        elif value is not None or not isinstance(below, Mapping):
            merged[key] = value
    return merged


def _read_setting(setting: str) -> Any:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise refuse("", f"a setting is key=value, such as total_steps=3e5 (got {setting!r:.60})")
    path = key.strip().lower().split(".")
    if path == ["name"]:
        return {"name": text}
    is_list = path[-1] in _LISTS
    value = read_text(f"[{text}]" if is_list and "[" not in text else text)
    for part in reversed(path):
        value = {part: value}
    return value
