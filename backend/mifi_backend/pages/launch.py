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

from mifi.spec import PRESETS, Problem, SpecError, StudySpec, parse_spec, read_text, write_text
from mifi.spec.presets import preset_values
from mifi_backend.api.dependencies import Reader
from mifi_backend.pages.form import as_text, flatten, form_fields, read_form
from mifi_backend.pages.rendering import page, templates
from mifi_backend.results.specs import preview
from mifi_backend.results.studies import read_study

MAX_NAME_LENGTH = 200

router = APIRouter()


class Edit(BaseModel):
    """The form's text by field, unless the YAML was edited last."""

    values: dict[str, str] = {}
    yaml: str | None = None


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


def _fill(draft: Draft, spec: StudySpec, given: Mapping[str, Any]) -> None:
    """Nested fields stay blank unless stated, so that they go on following the preset's rules."""
    stated = {path.lower(): value for path, value in flatten(given).items()}
    draft.preset = as_text(stated.get("preset")).strip().lower()
    if draft.preset:
        stated |= dict.fromkeys(map(str.lower, flatten(preset_values(draft.preset))))
    resolved = flatten(spec.model_dump(mode="json"))
    draft.inherited = {path: as_text(value) for path, value in resolved.items()}
    draft.values = {
        path: text or "null"
        for path, text in draft.inherited.items()
        if "." not in path or path.lower() in stated
    }


def _curl(request: Request, spec: StudySpec) -> str:
    body = json.dumps(spec.model_dump(mode="json", exclude_defaults=True))
    lines = [shlex.join(["curl", f"{request.base_url}api/studies"])]
    if request.app.state.access.token is not None:
        lines.append('-H "Authorization: Bearer $MIFI_TOKEN"')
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
    yaml = write_text(read_form(edit.values)) if edit.yaml is None else edit.yaml
    # As ASCII: a draft repeats what was typed, which may be half a surrogate pair.
    draft = json.dumps(asdict(_check(request, connection, yaml)))
    return Response(draft, media_type="application/json")


@router.get("/launch")
def launch_page(
    request: Request, connection: Reader, preset: str = "demo", clone: int | None = None
) -> HTMLResponse:
    original = None if clone is None else read_study(connection, clone)
    given: dict[str, Any] = {"preset": preset}
    if original:
        given = original.spec.model_dump(mode="json", exclude_defaults=True)
        given["name"] = f"Copy of {original.name}"[:MAX_NAME_LENGTH]
    start = Draft("")
    _fill(start, parse_spec(given), given)
    yaml = write_text(read_form({"preset": start.preset, **(start.values or {})}))
    sections = defaultdict(list)
    for member in form_fields():
        sections[member.section].append(member)
    return page(
        request,
        "launch.html",
        draft=_check(request, connection, yaml),
        sections=sections,
        presets=PRESETS,
        original=original,
    )
