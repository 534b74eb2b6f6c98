"""The launch page, and the check that keeps its form, YAML and command in step."""

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from mifi.spec import PRESETS, LaunchSpec, Problem, SpecError, parse_spec, read_text, write_text
from mifi.spec.kinds import StudyKind, essentials
from mifi.spec.presets import preset_values
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.form import FormField, as_text, flatten, form_fields, read_form
from mifi_backend.pages.rendering import page, templates
from mifi_backend.results.search import study_of_trial
from mifi_backend.results.specs import preview
from mifi_backend.results.studies import launched_spec, read_study

MAX_NAME_LENGTH = 200

router = APIRouter()


class Edit(BaseModel):
    """The form's text by field, unless the YAML was edited last."""

    values: dict[str, str] = {}
    yaml: str | None = None
    kind: StudyKind = "curriculum"
    """Whose fields the form has."""


@dataclass
class Draft:
    yaml: str | None
    """Null if the form's text cannot be put as YAML."""
    problems: list[Problem] = field(default_factory=list)
    preset: str = ""
    values: dict[str, str] | None = None
    """The form's text, if the spec could be read."""
    inherited: dict[str, str] | None = None
    """What each field resolves to, which a blank one shows."""
    curl: str = "# The command appears when the spec is valid."
    estimate: str = '<p class="muted">The estimate appears when the spec is valid.</p>'
    """HTML."""
    kind: StudyKind = "curriculum"
    fields: str | None = None
    """HTML for the form, if the YAML has changed the kind of study."""


def _fill(draft: Draft, spec: LaunchSpec, given: Mapping[str, Any]) -> None:
    """Nested fields stay blank unless stated, so that they go on following the preset's rules."""
    draft.kind = spec.kind
    stated = {path.lower(): value for path, value in flatten(given).items()}
    draft.preset = as_text(stated.get("preset")).strip().lower()
    if draft.preset:
        stated |= dict.fromkeys(map(str.lower, flatten(preset_values(draft.preset))))
    resolved = flatten(spec.model_dump(mode="json"))
    draft.inherited = {path: as_text(value) for path, value in resolved.items()}
    draft.values = {
        path: "null" if resolved[path] is None else text
        for path, text in draft.inherited.items()
        if "." not in path or path.lower() in stated
    }


def _curl(request: Request, spec: LaunchSpec) -> str:
    body = json.dumps(essentials(spec))
    lines = [shlex.join(["curl", f"{request.base_url}api/studies"])]
    # curl hides this option's value from the list of processes, which it does not do for `-H`.
    lines.append('--oauth2-bearer "$MIFI_TOKEN"')
    lines += ["-H 'Content-Type: application/json'", shlex.join(["--data-raw", body])]
    return " \\\n  ".join(lines)


def _check(request: Request, connection: Connection, yaml: str) -> Draft:
    draft = Draft(yaml)
    try:
        given = read_text(yaml)
        spec = parse_spec(given)
        _fill(draft, spec, given)
        foreseen = preview(connection, request.app.state.store.settings, spec)
    except SpecError as error:
        draft.problems = list(error.problems)
        return draft
    draft.curl = _curl(request, spec)
    draft.estimate = templates.get_template("parts/estimate.html").render(preview=foreseen)
    return draft


@router.post("/launch/check")
def check_edit(request: Request, connection: Reader, edit: Edit) -> Response:
    try:
        yaml = write_text(read_form(edit.values, edit.kind)) if edit.yaml is None else edit.yaml
        draft = _check(request, connection, yaml)
    except SpecError as error:
        draft = Draft(None, list(error.problems))
    if draft.values and draft.kind != edit.kind:
        fields = templates.get_template("parts/fields.html")
        draft.fields = fields.render(draft=draft, sections=_sections(draft.kind))
    # As ASCII: a draft repeats what was typed, which may be half a surrogate pair.
    return Response(json.dumps(asdict(draft)), media_type="application/json")


def _sections(kind: StudyKind) -> dict[str, list[FormField]]:
    sections = defaultdict(list)
    for member in form_fields(kind):
        sections[member.section].append(member)
    return sections


@router.get("/launch")
def launch_page(
    request: Request,
    connection: Reader,
    preset: str = "demo",
    clone: int | None = None,
    trial: int | None = None,
) -> HTMLResponse:
    original = None if clone is None else read_study(connection, clone)
    given: dict[str, Any] = {"preset": preset}
    if original and trial is not None:
        given = essentials(study_of_trial(connection, original.id, trial))
    elif original:
        given = essentials(launched_spec(connection, original.id))
        given["name"] = f"Copy of {original.name}"[:MAX_NAME_LENGTH]
    start = Draft("")
    _fill(start, parse_spec(given), given)
    yaml = write_text(read_form({"preset": start.preset, **(start.values or {})}, start.kind))
    return page(
        request,
        "launch.html",
        draft=_check(request, connection, yaml),
        sections=_sections(start.kind),
        presets=PRESETS,
        original=original,
        trial=trial,
    )
