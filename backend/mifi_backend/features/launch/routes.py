"""Specs before launch."""

from typing import Any

from fastapi import APIRouter

from mifi.spec.kinds import KINDS, KindName
from mifi_backend.features.launch import queries
from mifi_backend.queue.initial_weights import find_sources
from mifi_backend.results.models import Preset, Preview
from mifi_backend.web.bodies import SpecBody
from mifi_backend.web.dependencies import Reader, TheStore
from mifi_backend.web.openapi import SPEC_BODY, with_preset

router = APIRouter(tags=["specs"])


@router.get("/presets")
def get_presets() -> list[Preset]:
    return queries.list_presets()


@router.get("/spec-schema")
def get_spec_schema(kind: KindName = "curriculum") -> dict[str, Any]:
    """The JSON Schema of a spec, which an editor can use to complete and check one."""
    return with_preset(KINDS[kind].model_json_schema())


@router.post("/studies/preview", openapi_extra=SPEC_BODY)
def preview_study(store: TheStore, connection: Reader, spec: SpecBody) -> Preview:
    """Check a spec, and say what it would run and cost. Nothing is queued."""
    find_sources(store, spec)
    return queries.preview(connection, store.settings, spec)
