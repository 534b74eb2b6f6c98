"""The launch page, and the check that keeps its form, YAML and command in step."""

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from mifi.spec import PRESETS, LaunchSpec, Problem, SpecError, parse_spec, read_text, write_text
from mifi.spec.kinds import StudyKind, essentials
from mifi.spec.merging import merge
from mifi.spec.presets import preset_values
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.form import FormField, apply_form, as_text, flatten, form_fields
from mifi_backend.pages.rendering import page, templates
from mifi_backend.results.search import study_of_trial
from mifi_backend.results.specs import preview
from mifi_backend.results.studies import launched_spec, read_study

MAX_NAME_LENGTH = 200

router = APIRouter()


class Edit(BaseModel):
    """The YAML, and the text of each field that was edited after it."""

    yaml: str = ""
    values: dict[str, str] = {}
    kind: StudyKind = "curriculum"
    """Whose fields the form has."""


@dataclass
class Draft:
    yaml: str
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


def _fill(draft: Draft, given: object) -> None:
    """Nested fields stay blank unless stated, so that they go on following the preset's rules."""
    if not isinstance(given, Mapping):
        return
    given = merge({}, given)
    stated = flatten(given)
    try:
        spec, as_typed = parse_spec(given), {}
    except SpecError:  # the form shows it all the same, so that it can be mended there
        spec = parse_spec({key: given[key] for key in ("preset", "kind") if key in given})
        as_typed = stated
    resolved = flatten(spec.model_dump(mode="json")) | as_typed
    draft.kind, draft.preset = spec.kind, as_text(given.get("preset")).strip().lower()
    if draft.preset:
        stated = stated | flatten(preset_values(draft.preset))
    draft.inherited = {path: as_text(value) for path, value in resolved.items()}
    draft.values = {
        path: "null" if resolved[path] is None else text
        for path, text in draft.inherited.items()
        if "." not in path or path in stated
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
        _fill(draft, given)
        spec = parse_spec(given)
        foreseen = preview(connection, request.app.state.store.settings, spec)
    except SpecError as error:
        draft.problems = list(error.problems)
        return draft
    draft.curl = _curl(request, spec)
    draft.estimate = templates.get_template("parts/estimate.html").render(preview=foreseen)
    return draft


@router.post("/launch/check")
def check_edit(request: Request, connection: Reader, edit: Edit) -> Response:
    draft = Draft(edit.yaml, kind=edit.kind)
    try:
        if edit.values:
            given = read_text(edit.yaml)
            with suppress(SpecError):  # after a reload, the form may be of another kind
                _fill(draft, given)
            draft.yaml = write_text(apply_form(given, edit.values, draft.kind))
        draft = _check(request, connection, draft.yaml)
    except SpecError as error:
        draft.problems = list(error.problems)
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
    _fill(start, given)
    named = {"preset": start.preset} if start.preset else {}
    yaml = write_text(apply_form(named, start.values or {}, start.kind))
    return page(
        request,
        "launch.html",
        draft=_check(request, connection, yaml),
        sections=_sections(start.kind),
        presets=PRESETS,
        original=original,
        trial=trial,
    )
