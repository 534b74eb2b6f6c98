"""From what a user gives (a preset, a mapping, `key=value` settings) to a checked spec."""

from collections.abc import Iterable, Mapping
from typing import Any

from mifi.core.errors import refuse, validated
from mifi.core.fields import lower
from mifi.core.registry import TASKS
from mifi.spec.kinds import KINDS, WrittenSpec
from mifi.spec.merging import SIMULATOR_FIELDS, is_users_own, merge, nest
from mifi.spec.presets import preset_values
from mifi.spec.text import read_text
from mifi.tasks import DEFAULT_TASK

_LISTS = (
    "algorithms",
    "lofi_percent",
    "seeds",
    "net_arch",
    "pi",
    "qf",
    "vf",
    "encoder_arch",
    "modes",
    "noise_offsets",
)
_TASK_LISTS = ("task.metrics", "task.wrappers")
WHOLE_KEYS = ("variants", "space")
"""Given whole, these replace a preset's, since otherwise none of its entries could be left out."""


def parse_spec(values: object, settings: Iterable[str] = (), changes: object = None) -> WrittenSpec:
    """Check `values`, laid over any `preset` that they name, with `changes` and `settings` on top.

    A setting is `key=value` with a dotted key and a YAML value. Raises `SpecError`.
    """
    given: dict[str, Any] = {}
    for layer in (values, {} if changes is None else changes):
        if not isinstance(layer, Mapping):
            raise refuse("", "a spec is a mapping of keys to values, such as `preset: demo`")
        given = merge(given, layer)
    replaced = set(WHOLE_KEYS) & set(given)
    for setting in settings:
        path, value = _read_setting(setting)
        if value is None and (section := path.rpartition(".")[0]) in WHOLE_KEYS:
            raise refuse(path, f"has no value; to leave it out, give `{section}` whole without it")
        if path in WHOLE_KEYS:
            given.pop(path, None)
            replaced.add(path)
        given = merge(given, nest(path, value))
    if given.get("eval_scenarios"):
        replaced.add("eval_episodes")  # which then follows the set
    preset = given.pop("preset", None)
    if preset is None:
        return _validate(given)
    base = {key: value for key, value in preset_values(preset).items() if key not in replaced}
    if _task_name(given) not in (None, _task_name(base) or DEFAULT_TASK.name):
        base = without_task(base)
    merged = merge(base, given)
    if _model(merged) is not _model(base):
        raise refuse("kind", f"is not that of the preset {preset}; leave one of the two out")
    if "variants" in base and "algorithms" in given:
        chosen = set(_validate(merged | {"variants": {}}).model_dump()["algorithms"])
        kept = {
            name: changes
            for name, changes in base["variants"].items()
            if chosen >= set(changes["algorithms"]) or name in given.get("variants", ())
        }
        merged = merge(base | {"variants": kept}, given)
    return _validate(merge(_validate(merged).derived_defaults(merged), merged))


def _task_name(values: dict[str, Any]) -> object:
    return lower(task.get("name")) if isinstance(task := values.get("task"), Mapping) else None


def without_task(values: dict[str, Any]) -> dict[str, Any]:
    """All that can hold for another task: not this one's settings, simulators, set or symmetry."""
    return {
        key: without_task(value) if isinstance(value, dict) and key not in WHOLE_KEYS else value
        for key, value in values.items()
        if key not in ("task", *SIMULATOR_FIELDS, "encoder", "encoder_arch", "mirror_samples")
    }


def _model(values: dict[str, Any]) -> type[WrittenSpec]:
    kind = lower(values.get("kind", "curriculum"))
    if kind == "evaluation":
        raise refuse("kind", "evaluation needs its model: mifi evaluate MODEL.zip --spec SPEC")
    if not isinstance(kind, str) or kind not in KINDS:
        *others, last = KINDS
        raise refuse("kind", f"should be {', '.join(others)} or {last} (got {kind!r:.60})")
    return KINDS[kind]


def _validate(values: dict[str, Any]) -> WrittenSpec:
    model = _model(values)
    return validated(model, values | _named_simulators(values))


def _named_simulators(values: dict[str, Any]) -> dict[str, Any]:
    """Parameters without a name are those of a built-in task's default simulator."""
    task = TASKS.get(str(_task_name(values) or DEFAULT_TASK.name))
    defaults = (task and task.default_simulators) or ()
    return {
        field: {"name": name, **values[field]}
        for field, name in zip(SIMULATOR_FIELDS, defaults, strict=False)
        if isinstance(values.get(field), Mapping)
    }


def _read_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise refuse("", f"a setting is key=value, such as total_steps=3e5 (got {setting!r:.60})")
    keys: tuple[str, ...] = ()
    for part in key.strip().split("."):
        keys = (*keys, part if is_users_own(keys) else part.lower())
    if (path := ".".join(keys)) == "name":
        return path, text
    is_list = keys[-1] in _LISTS and keys[0] != "space" and not is_users_own(keys)
    is_list |= path.endswith(_TASK_LISTS)
    return path, read_text(f"[{text}]" if is_list and "[" not in text else text)
