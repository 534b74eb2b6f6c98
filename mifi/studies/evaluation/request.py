"""From a model and what a user says of its task to the spec of its evaluation."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

from mifi.core.errors import refuse, validated
from mifi.formats.sb3_actor import read_actor
from mifi.formats.sb3_model import TRAINED_ON, SavedModel
from mifi.formats.sb3_normalization import used_vec_normalize
from mifi.formats.sources import FormatError
from mifi.spec import StudySpec, parse_spec, read_text
from mifi.spec.limits import MAX_SEED
from mifi.spec.merging import SIMULATOR_FIELDS
from mifi.studies.evaluation.fit import check_fit
from mifi.studies.evaluation.normalization import Normalization
from mifi.studies.evaluation.spec import JUDGED_BY, EvaluationSpec, Model

_MAX_STEPS = 2**53


def evaluation_spec(
    model: SavedModel, values: object = None, settings: Iterable[str] = ()
) -> EvaluationSpec:
    """`values` and `settings` are a curriculum's, as `parse_spec` takes them. Raises `SpecError`.

    Only what they say of the task and of evaluation is used. They may add `normalization`.
    """
    read_actor(model)
    model.tensor_file("policy")
    if not isinstance(values, Mapping | None):
        raise refuse("", "a spec is a mapping of keys to values, such as `preset: tuned`")
    given = {str(key).lower(): value for key, value in (values or {}).items()}
    if given.get("kind") == "evaluation":  # the resolved spec of an earlier one
        given = {key: value for key, value in given.items() if key not in ("kind", "model")}
    normalization, others = given.pop("normalization", None), []
    for setting in settings:
        key, _, text = setting.partition("=")
        if key.strip().lower() == "normalization":
            normalization = read_text(text)
        else:
            others.append(setting)
    is_named = "name" in given or any(each.lower().startswith("name=") for each in others)
    study = _curriculum(model, given, others)
    fields = study.model_dump(mode="json", include=set(JUDGED_BY)) | {
        "low_fidelity": study.rungs[-1],
        "name": study.name if is_named else PurePosixPath(model.name).stem.strip()[:200] or "Model",
        "model": _facts(model),
        "normalization": _normalization(model, normalization),
    }
    spec = validated(EvaluationSpec, fields)
    if not spec.evaluated_as.needs_plugins:
        check_fit(model, spec)
    return spec


def _curriculum(model: SavedModel, given: dict[str, Any], settings: list[str]) -> StudySpec:
    if "preset" not in given:
        given = {"algorithms": ["PPO"]} | given  # which takes any action space
    if not {"preset", "task", *SIMULATOR_FIELDS} & given.keys():
        given |= _trained_on(model)
    if not isinstance(study := parse_spec(given, settings), StudySpec):
        raise refuse("kind", f"should be curriculum: a {study.kind} cannot evaluate a model")
    return study


def _trained_on(model: SavedModel) -> dict[str, Any]:
    """The task and the simulators that MiFi Lab notes in its own models."""
    noted = model.settings.get(TRAINED_ON)
    if not (isinstance(noted, dict) and isinstance(noted.get("task"), dict)):
        return {}
    return {key: noted[key] for key in ("task", *SIMULATOR_FIELDS) if key in noted}


def _normalization(model: SavedModel, given: object) -> Normalization | str | None:
    if isinstance(given, Mapping):
        return validated(Normalization, given, under="normalization")
    if given is not None and str(given).lower() != "none":
        raise refuse("normalization", "should be none, or have a mean and a variance")
    if given is not None or _trained_on(model):
        return "none"
    if used := used_vec_normalize(model):
        raise FormatError(
            model.name,
            "was trained under VecNormalize, whose statistics are not in this file. Give them in "
            "the spec, as `normalization: {mean: [...], variance: [...]}`, or give "
            "`normalization: none` if only rewards were normalised",
        )
    return None if used is None else "none"


def _facts(model: SavedModel) -> Model:
    def whole(key: str, most: int) -> int | None:
        value = model.settings.get(key)
        return value if type(value) is int and 0 <= value <= most else None

    return Model(
        file=model.name,
        sha256=sha256(model.content).hexdigest(),
        size_bytes=len(model.content),
        algorithm=model.algorithm,
        seed=whole("seed", MAX_SEED),
        steps=whole("num_timesteps", _MAX_STEPS),
        sb3_version=model.sb3_version,
        task=_trained_on(model).get("task"),
    )
